package keeper

import (
	"os"
	"path/filepath"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/internal/proc"
)

// A task whose keeper dies falls to init, which takes its exit code. This file has the ways to learn it anyway.

// pinsRoot is emptied by a reboot, and keeps mounts out of the data directory.
const pinsRoot = "/run"

var lostExit = driver.Exit{Unknown: true}

func (t *task) pinPath() string { return filepath.Join(t.server.pins, t.name) }

// pin lets a later keeper ask the kernel how the task ended, however late it comes.
// Where that fails, the later keeper has the other ways.
func (t *task) pin(process proc.Handle) {
	if os.Geteuid() == 0 && os.MkdirAll(t.server.pins, 0o700) == nil {
		_ = process.Pin(t.pinPath())
	}
}

// orphanExit is the exit of a main process that has ended, and that an earlier keeper started.
func (t *task) orphanExit() driver.Exit {
	defer t.orphan.Close()
	defer t.watch.Close()
	if t.askExecutor(); t.Unreaped != nil {
		return *t.Unreaped
	}
	if t.watch != nil {
		if status, known := t.watch.Exit(); known {
			return proc.ExitOf(status)
		}
	}
	if status, known := t.orphan.Exit(); known {
		return proc.ExitOf(status)
	}
	return lostExit
}

// recordZombies saves the exits that a stuck keeper has not collected, which its death would hand to init.
func recordZombies(dir string) {
	boot, _ := proc.BootID()
	records, _ := loadRecords(filepath.Join(dir, tasksDir))
	for name, rec := range records {
		if status, known := rec.Process.ZombieExit(); known && rec.BootID == boot {
			_ = appendRecord(filepath.Join(dir, tasksDir, name+recordSuffix), record{Unreaped: new(proc.ExitOf(status))})
		}
	}
}
