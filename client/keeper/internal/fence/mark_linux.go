package fence

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/internal/proc"
)

// A mark is a huge random value of the soft limit on file locks. Linux has not
// enforced that limit since 2.4, yet passes it on through fork, exec and
// setsid. Unlike a parent, a session or an environment variable, it is
// something that daemons do not shed.
const markLimit = unix.RLIMIT_LOCKS

func newMark() uint64 {
	// Below the "unlimited" of a 32-bit kernel too.
	const floor = 1 << (strconv.IntSize - 2)
	return floor + rand.Uint64N(floor)
}

// setMark marks this process until undo. If the hard limit is too low for
// that, the task is tracked by its session alone.
func setMark(mark uint64) (undo func() error) {
	var before unix.Rlimit
	if unix.Getrlimit(markLimit, &before) != nil || unix.Setrlimit(markLimit, &unix.Rlimit{Cur: mark, Max: before.Max}) != nil {
		return func() error { return nil }
	}
	return func() error { return unix.Setrlimit(markLimit, &before) }
}

// clearMarked looks twice, because one pass misses the child of a process that
// forks and exits while it is under way.
func clearMarked(mark uint64, session int) (empty bool) {
	for range 2 {
		if found, err := killMarked(mark, session); found || err != nil {
			return false
		}
	}
	return true
}

// KillSession ends the processes of a session that has no fence of its own.
func KillSession(session int) { _, _ = killMarked(0, session) }

// marked returns the other processes that have the mark or are in the session.
func marked(mark uint64, session int) ([]int, error) {
	pids, err := proc.List()
	self := os.Getpid()
	return slices.DeleteFunc(pids, func(pid int) bool {
		return pid == self || !inSession(pid, session) && (mark == 0 || !hasMark(pid, mark))
	}), err
}

func killMarked(mark uint64, session int) (found bool, err error) {
	pids, err := marked(mark, session)
	for _, pid := range pids {
		if id, err := proc.Identify(pid); err == nil && id.Alive() {
			found = true
			_ = id.Signal(unix.SIGKILL)
		}
	}
	return found, err
}

func inSession(pid, session int) bool {
	sid, err := unix.Getsid(pid)
	return err == nil && session != 0 && sid == session
}

func hasMark(pid int, mark uint64) bool {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, markLimit, nil, &limit)
	if errors.Is(err, unix.EPERM) && os.Geteuid() == 0 {
		// Root in a container may kill other users' processes but not ask them.
		return proc.HasLimit(pid, mark)
	}
	return err == nil && limit.Cur == mark
}
