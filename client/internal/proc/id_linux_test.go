package proc

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"
)

func TestID(t *testing.T) {
	awkward := filepath.Join(t.TempDir(), "a) Z (b")
	must.NoError(t, os.Symlink("/bin/sh", awkward))
	cmd := exec.CommandContext(t.Context(), awkward)
	_, err := cmd.StdinPipe()
	must.NoError(t, err)
	must.NoError(t, cmd.Start())
	id, err := Identify(cmd.Process.Pid)
	must.NoError(t, err)

	earlier := ID{PID: id.PID, Start: id.Start - 1}
	for _, gone := range []ID{earlier, {}} {
		must.False(t, gone.Alive())
		must.NoError(t, gone.Signal(unix.SIGKILL))
		must.NoError(t, gone.Wait(t.Context()))
	}

	must.True(t, id.Alive())
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	must.ErrorIs(t, id.Wait(cancelled), context.Canceled)

	must.NoError(t, id.Signal(unix.SIGTERM))
	must.NoError(t, id.Wait(t.Context()))
	must.False(t, id.Alive(), must.Sprint("a zombie is dead"))
	must.ErrorContains(t, cmd.Wait(), "terminated")
}
