package keeper

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/internal/proc"
)

// killByRecord ends a task's processes without the help of a keeper. It is left
// to a keeper to confirm that they are gone.
func killByRecord(dir string, id driver.TaskID) {
	data, _ := os.ReadFile(filepath.Join(dir, tasksDir, taskName(id)+recordSuffix))
	rec := parseRecord(data)
	if boot, _ := proc.BootID(); rec.BootID != boot || rec.Process.PID == 0 || !rec.FinishedAt.IsZero() {
		return
	}
	session := 0
	if rec.Process.Alive() {
		session = rec.Process.PID
	}
	_ = rec.Process.Signal(unix.SIGKILL)
	_, _ = rec.Fence.Clear(session)
}
