package keeper

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/client/keeper/internal/fence"
	"github.com/drover/drover/client/keeper/internal/forkexec"
)

const oomScoreFile = "/proc/self/oom_score_adj"

// permanentExecErrors are the failures of exec that a retry does not fix.
var permanentExecErrors = []syscall.Errno{
	unix.ENOENT, unix.EACCES, unix.EPERM, unix.ENOEXEC, unix.ENOTDIR, unix.EISDIR,
	unix.E2BIG, unix.EINVAL, unix.ELOOP, unix.ENAMETOOLONG, unix.ELIBBAD,
}

// spawner forks and reaps the keeper's children.
//
// One thread temporarily takes on the cgroups, cores and network that a task must inherit, forks,
// and restores its own. All tasks share it, so it must touch no file that a job chooses.
type spawner struct {
	jobs      chan func()
	oomScore  int
	fileLimit unix.Rlimit

	// holders counts the calls of holdScore that are not undone.
	scoreMu sync.Mutex
	holders int

	// mu is held around each fork and each wait, so that no child is reaped
	// before it is known.
	mu       sync.Mutex
	children map[int]chan<- driver.Exit
}

func newSpawner() *spawner {
	s := &spawner{jobs: make(chan func()), fileLimit: forkexec.OriginalFileLimit(), children: map[int]chan<- driver.Exit{}}
	score, _ := os.ReadFile(oomScoreFile)
	s.oomScore, _ = strconv.Atoi(strings.TrimSpace(string(score)))

	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	go func() {
		for range exits {
			for s.reapOne() {
			}
		}
	}()
	go s.work()
	return s
}

func (s *spawner) work() {
	runtime.LockOSThread()
	if unix.Gettid() == os.Getpid() {
		// The main thread's cgroup is charged for the whole keeper. Keep this one
		// occupied, so that the next goroutine gets another.
		go s.work()
		select {}
	}
	for job := range s.jobs {
		job()
	}
}

// reapOne also collects the orphans that fall to a subreaper.
func (s *spawner) reapOne() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var status unix.WaitStatus
	pid, _ := unix.Wait4(-1, &status, unix.WNOHANG, nil)
	if exited, ok := s.children[pid]; ok && !status.Stopped() {
		delete(s.children, pid)
		exited <- proc.ExitOf(status)
	}
	return pid > 0
}

// child is a process that has not called exec yet.
type child struct {
	*forkexec.Child
	id     proc.ID
	exited <-chan driver.Exit
}

// spawn forks a process inside f. The caller calls its Exec, where the task's files are first touched.
func (s *spawner) spawn(spec Spec, f fence.Fence, stdio []uintptr) (c child, err error) {
	done := make(chan struct{})
	s.jobs <- func() {
		defer close(done)
		c, err = s.forkInside(spec, f, stdio)
	}
	<-done
	return c, err
}

func (s *spawner) forkInside(spec Spec, f fence.Fence, stdio []uintptr) (child, error) {
	command := forkexec.Command{Path: spec.Path, Dir: spec.WorkDir, Args: spec.Args, Env: spec.Env, Files: stdio, FileLimit: s.fileLimit}
	command.ShareMemory = spec.OOMScoreAdj == 0
	if user := spec.User; user != nil {
		command.Credential = &syscall.Credential{Uid: user.UID, Gid: user.GID, Groups: user.Groups}
	}
	if spec.Jail != nil {
		command.CloneFlags = spec.Jail.CloneFlags()
	}
	unpin, err := pin(spec.Cores)
	if err != nil {
		return child{}, fmt.Errorf("placing the task on cores %v: %w", spec.Cores, err)
	}
	defer unpin()
	restoreNetwork, err := enterNetwork(spec.Network)
	if err != nil {
		return child{}, fmt.Errorf("joining the group's network: %w", err)
	}
	defer restoreNetwork()

	leave, err := f.Enter(&command)
	defer func() {
		if err := leave(); err != nil {
			// The thread is stuck in the task's cgroup, so killing the task would kill
			// the keeper. Crash, and let a new keeper take over.
			panic(fmt.Sprintf("leaving the cgroup of task %s: %v", spec.ID, err))
		}
	}()
	if err != nil {
		return child{}, fmt.Errorf("entering the task's cgroup: %w", err)
	}
	return s.fork(command)
}

func (s *spawner) fork(command forkexec.Command) (child, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	forked, err := forkexec.Fork(command)
	if err != nil {
		return child{}, execFailure(command.Path, command.Dir, err)
	}
	id, err := proc.Identify(forked.PID)
	if err != nil {
		forked.Close()
		return child{}, err
	}
	exited := make(chan driver.Exit, 1)
	s.children[id.PID] = exited
	return child{forked, id, exited}, nil
}

func execFailure(path, workDir string, err error) error {
	errno, _ := errors.AsType[syscall.Errno](err)
	err = fmt.Errorf("failed to start command %q in %q: %w", path, workDir, err)
	if slices.Contains(permanentExecErrors, errno) {
		return Invalid(err)
	}
	return err
}

// enterNetwork moves the calling thread to a network namespace, if one is given.
func enterNetwork(path string) (undo func(), err error) {
	if path == "" {
		return func() {}, nil
	}
	there, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer there.Close()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return nil, err
	}
	if err := unix.Setns(int(there.Fd()), unix.CLONE_NEWNET); err != nil {
		home.Close()
		return nil, &os.PathError{Op: "setns", Path: path, Err: err}
	}
	return func() {
		defer home.Close()
		if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
			// Later tasks would start in this network. Crash, and let a new keeper take over.
			panic(fmt.Sprintf("leaving the network namespace %s: %v", path, err))
		}
	}, nil
}

// pin moves the calling thread to cores, if any are given.
func pin(cores []uint16) (undo func(), err error) {
	if len(cores) == 0 {
		return func() {}, nil
	}
	var before, wanted unix.CPUSet
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		return nil, err
	}
	for _, core := range cores {
		wanted.Set(int(core))
	}
	return func() { _ = unix.SchedSetaffinity(0, &before) }, unix.SchedSetaffinity(0, &wanted)
}

func setScore(process string, score int) error {
	return os.WriteFile("/proc/"+process+"/oom_score_adj", []byte(strconv.Itoa(score)), 0)
}

// holdScore gives the keeper an oom_score_adj of 0 until undo, for a child that shares it until its exec.
// That keeps tasks from inheriting the protection that service managers give the agent.
func (s *spawner) holdScore() (undo func()) {
	if s.oomScore == 0 {
		return func() {}
	}
	s.scoreMu.Lock()
	defer s.scoreMu.Unlock()
	if s.holders++; s.holders == 1 {
		_ = setScore("self", 0)
	}
	return func() {
		s.scoreMu.Lock()
		defer s.scoreMu.Unlock()
		if s.holders--; s.holders == 0 {
			_ = setScore("self", s.oomScore)
		}
	}
}
