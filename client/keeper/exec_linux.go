package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/internal/blocking"
	"github.com/drover/drover/client/internal/proc"
	"github.com/drover/drover/client/keeper/internal/fence"
)

var errNotRunning = errors.New("the task is not running")

// locate returns the record and the environment of a running task.
func (c *Client) locate(ctx context.Context, id driver.TaskID) (rec record, env []string, err error) {
	resp, _, err := c.call(ctx, request{Op: opLocate, Task: id})
	if err != nil {
		return rec, nil, err
	}
	if resp.Status.State != driver.Running {
		return rec, nil, errNotRunning
	}
	err = json.Unmarshal(resp.Record, &rec)
	return rec, resp.Env, err
}

// Usage measures all processes of a running task.
func (c *Client) Usage(ctx context.Context, id driver.TaskID) (driver.Usage, error) {
	rec, _, err := c.locate(ctx, id)
	if err != nil {
		return driver.Usage{}, err
	}
	return rec.Fence.Usage(rec.Process.PID), nil
}

// Exec runs a command in a task's cgroups and namespaces. The command is the agent's
// child, so its input and output never pass through the keeper.
func (c *Client) Exec(ctx context.Context, id driver.TaskID, command *driver.Command) (int, error) {
	if len(command.Args) == 0 {
		return 0, errors.New("no command given")
	}
	rec, env, err := c.locate(ctx, id)
	if err != nil {
		return 0, err
	}
	if rec.Setting == nil {
		return 0, errors.New("an older version started the task; restart it to run commands in it")
	}
	spec := *rec.Setting
	spec.Path, spec.Args, spec.Env = command.Args[0], command.Args, env
	if env == nil {
		spec.Env = rec.Process.Environment()
	}
	if len(spec.Cores) == 0 && rec.Fence.Mark != 0 {
		spec.Cores = affinityOf(rec.Process.PID)
	}
	if command.TTY && !slices.ContainsFunc(spec.Env, func(entry string) bool { return strings.HasPrefix(entry, "TERM=") }) {
		spec.Env = append(spec.Env, "TERM=xterm")
	}

	pipes, err := newExecIO(command, spec.User, c.logger)
	if err != nil {
		return 0, err
	}
	defer pipes.close()
	// runInTask obeys ctx itself.
	return blocking.Call(context.Background(), func() (int, error) {
		// The thread stays locked and so exits afterwards, and with it the changes made to it.
		runtime.LockOSThread()
		return runInTask(ctx, rec, spec, pipes)
	})
}

// affinityOf gives the cores of a task that has no cpuset to join.
func affinityOf(pid int) (cores []uint16) {
	var set unix.CPUSet
	_ = unix.SchedGetaffinity(pid, &set)
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, uint16(core))
		}
	}
	return cores
}

// runInTask must keep its thread until it returns, because the command is killed when that thread exits.
func runInTask(ctx context.Context, task record, spec Spec, pipes *execIO) (int, error) {
	namespaces, err := openNamespaces(task, spec)
	defer closeAll(namespaces)
	if err != nil {
		return 0, err
	}
	if spec.Jail != nil {
		// A PID namespace applies only to children, so this thread enters it before the fork.
		last := len(namespaces) - 1
		if err := unix.Setns(int(namespaces[last].Fd()), unix.CLONE_NEWPID); err != nil {
			return 0, fmt.Errorf("entering the task's PID namespace: %w", err)
		}
		namespaces = namespaces[:last]
	}
	launcher, theirs, err := newSocketPair()
	if err != nil {
		return 0, err
	}
	defer launcher.Close()

	cmd := &exec.Cmd{
		Path: selfExe, Args: launcherArgs(), Env: []string{}, Dir: "/",
		Stdin: pipes.stdio[0], Stdout: pipes.stdio[1], Stderr: pipes.stdio[2],
		ExtraFiles:  append([]*os.File{theirs}, namespaces...),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Setctty: pipes.command.TTY},
	}
	err = cmd.Start()
	theirs.Close()
	if err != nil {
		return 0, fmt.Errorf("starting the launcher: %w", err)
	}
	end := func() {
		_ = cmd.Process.Kill()
		fence.KillSession(cmd.Process.Pid)
	}
	defer context.AfterFunc(ctx, end)()

	err = launchRequest{Spec: spec, Join: &joinTarget{Fence: task.Fence, Namespaces: len(namespaces)}}.send(ctx, launcher)
	if err == nil {
		pipes.start()
	} else {
		end()
	}
	waitErr := cmd.Wait()
	switch {
	case ctx.Err() != nil:
		end()
		return 0, ctx.Err()
	case err != nil:
		return 0, err
	case cmd.ProcessState == nil:
		return 0, waitErr
	}
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	return proc.ExitOf(unix.WaitStatus(status)).Code, nil
}

// openNamespaces opens the task's namespaces that may differ from the agent's.
func openNamespaces(task record, spec Spec) (files []*os.File, err error) {
	var kinds []string
	if spec.Network != "" {
		kinds = append(kinds, "net")
	}
	if spec.Jail != nil {
		kinds = append(kinds, "ipc", "mnt", "pid")
	}
	for _, kind := range kinds {
		var file *os.File
		if file, err = os.Open(fmt.Sprintf("/proc/%d/ns/%s", task.Process.PID, kind)); err != nil {
			break
		}
		files = append(files, file)
	}
	// Checked last, so that the files are not those of a new owner of the PID.
	if !task.Process.Alive() {
		return files, errNotRunning
	}
	return files, err
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
