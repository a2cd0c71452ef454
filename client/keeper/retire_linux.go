package keeper

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/internal/retry"
)

// A keeper of an earlier release cannot give a task this release's guards. Killing it would lose exit codes, so it
// is retired: it gives up the directory to a new keeper, stays the parent of its tasks, and leaves with the last.

// retiredGrace is how long a retired keeper may take to record the end of a task.
const retiredGrace = 30 * time.Second

// retire makes way for a new keeper. The old one must be starting no task.
func retire(dir string, keeper proc.ID) error {
	records, err := loadRecords(filepath.Join(dir, tasksDir))
	if err != nil {
		return err
	}
	for name, rec := range records {
		if rec.FinishedAt.IsZero() && !rec.Retired.Alive() {
			if err := appendRecord(filepath.Join(dir, tasksDir, name+recordSuffix), record{Retired: keeper}); err != nil {
				return err
			}
		}
	}
	if holder := lockHolder(dir); holder != keeper.PID {
		return nil
	}
	// The lock goes first: a keeper that holds it and has no socket counts as stuck.
	return errors.Join(removeIfPresent(filepath.Join(dir, lockFile)), removeIfPresent(filepath.Join(dir, socketFile)))
}

// follow watches a task whose parent is a retired keeper. That one copies its output, clears up
// after it and records its end. If that keeper dies first, the task is adopted.
func (t *task) follow() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_ = t.Retired.Wait(ctx)
		cancel()
	}()
	if !t.Retired.Alive() {
		cancel()
	}
	defer t.answer()
	if ctx.Err() != nil || !t.Process.Alive() {
		// Finish before answering, so that the agent does not see an ended task as running.
		defer time.AfterFunc(time.Second, t.answer).Stop()
	} else {
		t.answer()
		defer context.AfterFunc(t.wanted, func() { t.warn("killing it", t.Process.Signal(unix.SIGKILL)) })()
		_ = t.Process.Wait(ctx)
	}
	stuck := time.AfterFunc(retiredGrace, func() {
		recordZombies(t.server.dir)
		t.warn("killing its retired keeper", t.Retired.Signal(unix.SIGKILL))
	})
	defer stuck.Stop()
	backoff := retry.Backoff{First: time.Millisecond, Max: 200 * time.Millisecond}
	for attempt := 0; ; attempt++ {
		gone := ctx.Err() != nil
		data, err := os.ReadFile(t.path(recordSuffix))
		rec := parseRecord(data)
		if errors.Is(err, os.ErrNotExist) {
			rec.FinishedAt, rec.Exit = time.Now().UTC(), lostExit
		}
		if !rec.FinishedAt.IsZero() {
			t.orphan.Close()
			// The retired keeper knows no cpuset. The session's ID may have been reused.
			t.clearFence(0)
			t.FinishedAt, t.Exit = rec.FinishedAt, rec.Exit
			t.server.markEnded(t)
			return
		}
		if gone {
			stuck.Stop()
			t.Unreaped = rec.Unreaped
			t.takeOver()
			return
		}
		retry.Sleep(ctx, backoff.Delay(attempt))
	}
}
