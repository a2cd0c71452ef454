package keeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/client/keeper/internal/fence"
	"github.com/drover/drover/client/keeper/internal/foreign"
)

// A foreign task is one that upstream started. The keeper writes the record that it would have written, and then
// treats the task like one of an earlier keeper. This file has what differs.

// foreignRecord is the part of a record that only a foreign task has.
type foreignRecord struct {
	// Executor is the task's parent, which listens at Socket, for as long as only that can tell how the task ended.
	Executor proc.ID `json:",omitzero"`
	Socket   string  `json:",omitzero"`
	Logmon   proc.ID `json:",omitzero"`
	// Discarded are the pipes through which the executor dropped output that is not logged, and Logmon's stderr.
	Discarded []string `json:",omitempty"`
	// Monitor is set for a relay, which copies what that process writes and has no process of its own.
	Monitor proc.ID `json:",omitzero"`
}

// roomyPipe takes up a task's output between upstream's last read and our first.
const roomyPipe, usualPipe = 256 << 10, 64 << 10

// admit takes a foreign task to its end.
func (t *task) admit(spec Spec) {
	run := spec.Foreign
	t.Foreign, t.StartedAt, t.env = &foreignRecord{}, run.StartedAt.UTC(), spec.Env
	if run.Executor.PID > 0 {
		t.Foreign.Executor, _ = proc.Identify(run.Executor.PID)
		t.Foreign.Socket = run.Executor.Socket
	}
	var members []int
	if run.Monitor != 0 {
		t.Foreign.Monitor, _ = proc.Identify(run.Monitor)
	} else {
		t.Fence = t.server.fences.Adopt(t.name, handover.CgroupNames(t.ID.AllocID, t.ID.Task), run.PID)
		members = t.enclose(run)
	}
	t.Setting = settingOf(spec)
	if j := t.Setting.Jail; j != nil {
		j.Copied, j.Capabilities = true, foreign.Capabilities(t.Process.PID, spec.User == nil || spec.User.UID == 0)
	}
	t.Foreign.Discarded = foreign.PipesTo(t.Foreign.Executor.PID, members)
	// Logmon may die of a warning that nobody reads, before it has written out what it holds.
	if stderr, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/2", run.Executor.Logmon)); strings.HasPrefix(stderr, "pipe:") {
		t.Foreign.Discarded = append(t.Foreign.Discarded, stderr)
		t.Foreign.Logmon, _ = proc.Identify(run.Executor.Logmon)
	}
	if err := appendRecord(t.path(recordSuffix), t.record); err != nil {
		t.startErr = errors.Join(fmt.Errorf("recording the task: %w", err), removeIfPresent(t.path(recordSuffix)))
		t.answer()
		t.server.markEnded(t)
		return
	}
	t.orphan = t.Process.Open()
	t.server.cores.add(t)
	t.server.cores.apply(t.name, t.server.warn)
	t.takeOver()
}

// enclose finds the task's processes, and sets Process if the main one is among them. Its PID may have been reused.
func (t *task) enclose(run *ForeignRun) (members []int) {
	main, _ := proc.Identify(run.PID)
	stat, _ := proc.ReadStat(run.PID)
	executor := t.Foreign.Executor.PID
	if executor != 0 && stat.Parent == executor || t.Fence.Mark != 0 && foreign.StartedJustBefore(main, run.StartedAt) {
		t.Process = main
	}
	members = t.Fence.Members()
	// Marked processes pass the mark on, so this ends.
	for found := t.Fence.Mark != 0; found; {
		found = false
		for _, pid := range t.relatives() {
			if !slices.Contains(members, pid) {
				found, members = true, append(members, pid)
				if err := t.Fence.MarkProcess(pid); !errors.Is(err, unix.ESRCH) {
					t.warn("marking a process", err)
				}
			}
		}
		members = append(members, t.Fence.Members()...)
	}
	if executor == 0 && slices.Contains(members, run.PID) && !slices.Contains(members, stat.Parent) {
		t.Process = main
	}
	return members
}

// relatives are the unmarked processes of a task without cgroups, by their descent, session or environment.
func (t *task) relatives() (found []int) {
	pids, _ := proc.List()
	facts := readProcesses(context.Background(), t.server.dir, pids)
	owner, executor := taskOwner{allocID: t.ID.AllocID, task: t.ID.Task}, t.Foreign.Executor.PID
	for pid, process := range facts {
		if session, _ := unix.Getsid(pid); process.id == t.Process || executor != 0 && pid != executor && (session == executor || process.parent == executor) {
			process.named = owner
			facts[pid] = process
		}
	}
	tree, marked := processTree{dir: t.server.dir, nodes: map[int]processNode{}, facts: facts, adopts: true}, t.Fence.Members()
	return slices.DeleteFunc(pids, func(pid int) bool { return tree.look(pid).owner != owner || slices.Contains(marked, pid) })
}

// resumeForeign holds the task's pipes at once, and reads them when the agent says that upstream no longer does.
func (t *task) resumeForeign() {
	defer close(t.flowing)
	pipes := t.openPipes()
	t.startHolder(pipes)
	t.pin(t.orphan)
	if !t.Resumed {
		for _, suffix := range streamSuffixes {
			_ = foreign.Resize(pipes[suffix], roomyPipe)
		}
		t.answer()
		select {
		case <-t.resume.Done():
		case <-t.wanted.Done():
		}
		t.warn("recording that it reads the output", appendRecord(t.path(recordSuffix), record{Resumed: true}))
	}
	for name, pipe := range pipes {
		if slices.Contains(streamSuffixes, name) {
			t.copyFrom(pipe, t.newLog(name))
			// All pipes of a user share a quota.
			go func() {
				for errors.Is(foreign.Resize(pipe, usualPipe), unix.EBUSY) {
					time.Sleep(time.Second)
				}
			}()
			continue
		}
		go func() {
			defer pipe.Close()
			_, _ = io.Copy(io.Discard, pipe)
		}()
	}
	keeps := foreign.KernelKeepsExits()
	if !keeps && t.Process.Alive() {
		t.watch = t.server.exits.Watch(t.Process.PID)
	}
	// Checked last, so that the exit is still to come.
	if !t.Process.Alive() {
		t.watch.Close()
		t.watch = nil
	} else if keeps || t.watch != nil {
		t.endExecutor()
	}
}

func (t *task) isRelay() bool {
	return t.Foreign != nil && t.Foreign.Monitor.PID != 0 && t.BootID == t.server.bootID
}

// relay lasts until the monitor exits or the relay is killed, which leaves the monitor alone.
func (t *task) relay() {
	t.answer()
	_ = t.Foreign.Monitor.Wait(t.wanted)
	t.finish(0, driver.Exit{})
}

// openPipes returns the logged streams by their suffixes, and the others by their names.
func (t *task) openPipes() map[string]*os.File {
	var holders []int
	for _, id := range []proc.ID{t.Holder, t.Foreign.Executor, t.Foreign.Monitor, t.Foreign.Logmon, t.Process} {
		if id.Alive() {
			holders = append(holders, id.PID)
		}
	}
	holders = append(holders, t.Fence.Members()...)
	pipes := map[string]*os.File{}
	open := func(key, name string) {
		if pipe, err := foreign.OpenPipe(name, holders); err == nil {
			pipes[key] = pipe
		} else if !errors.Is(err, fs.ErrNotExist) {
			t.warn("opening its output", err)
		}
	}
	for _, name := range t.Foreign.Discarded {
		open(name, name)
	}
	for _, suffix := range streamSuffixes {
		open(suffix, handover.FIFOName(t.ID.Task, suffix[1:]))
	}
	return pipes
}

// startHolder starts a shell that only keeps the pipes open. A foreign task holds none of their read ends, and
// would get SIGPIPE while there is no keeper. A run of our own binary would take thirty times the memory.
func (t *task) startHolder(pipes map[string]*os.File) {
	if len(pipes) == 0 || t.Holder.Alive() {
		return
	}
	var silent [2]int
	err := unix.Pipe2(silent[:], unix.O_CLOEXEC)
	if err == nil {
		defer unix.Close(silent[0])
		defer unix.Close(silent[1])
		files := []uintptr{uintptr(silent[0]), uintptr(silent[1]), uintptr(silent[1])}
		for _, pipe := range pipes {
			if raw, err := pipe.SyscallConn(); err == nil {
				_ = raw.Control(func(fd uintptr) { files = append(files, fd) })
			}
		}
		var holder child
		spec := Spec{Path: "/bin/sh", Args: []string{"sh", "-c", "trap '' HUP INT TERM; read -r never", "drover-holder", t.path("")}, WorkDir: "/"}
		if holder, err = t.server.spawner.spawn(spec, fence.Fence{}, files); err == nil {
			t.Holder = holder.id
			err = errors.Join(appendRecord(t.path(recordSuffix), record{Holder: t.Holder}), holder.Exec(context.Background()))
		}
	}
	t.warn("it would get SIGPIPE if the keeper were killed", err)
}

// askExecutor records how the task ended, if its executor is there to say.
func (t *task) askExecutor() {
	// An executor that drops the output answers only when all who write it are gone.
	for _, patience := range []time.Duration{time.Second, 20 * time.Second} {
		if t.Foreign == nil || t.Unreaped != nil || !t.Foreign.Executor.Alive() {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		told, err := t.server.askExit(ctx, t.Foreign.Socket)
		cancel()
		if err == nil {
			exit := t.blameOOM(driver.Exit{Code: told.Code, Signal: told.Signal, OOMKilled: told.OOMKilled})
			t.Unreaped, t.ToldAt = &exit, told.Time
			t.warn("recording its exit", appendRecord(t.path(recordSuffix), record{Unreaped: t.Unreaped, ToldAt: t.ToldAt}))
		} else if patience > time.Second {
			t.warn("learning its exit code", err)
		} else {
			for _, pid := range t.Fence.Members() {
				if pid > 0 && pid != t.Foreign.Executor.PID {
					_ = unix.Kill(pid, unix.SIGKILL)
				}
			}
		}
	}
}

func (t *task) endExecutor() {
	if info, err := os.Lstat(t.Foreign.Socket); err == nil && info.Mode().Type() == fs.ModeSocket {
		t.warn("removing its executor's socket", removeIfPresent(t.Foreign.Socket))
	}
	t.warn("ending its executor", t.Foreign.Executor.Signal(unix.SIGKILL))
}

// releaseForeign ends the processes that stood beside a task which has ended.
func (t *task) releaseForeign() {
	if t.Foreign != nil && t.BootID == t.server.bootID {
		t.endExecutor()
		t.warn("ending the holder of its output", t.Holder.Signal(unix.SIGKILL))
	}
}
