package keeper_test

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/client/keeper/keepertest"
)

// The other roles of this test binary. Each prints a line when it is ready.
var roles = map[string]func(args []string) error{
	"agent":        playAgent,
	"other-keeper": func(args []string) error { return keeper.PlayOtherProtocol(args[0]) },
	"stuck-keeper": func(args []string) error { return keeper.Lock(args[0]) },
}

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && roles[os.Args[1]] != nil {
		if err := roles[os.Args[1]](os.Args[2:]); err != nil {
			panic(err)
		}
		fmt.Println("ready")
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	// Several tests do nothing but wait for the client's silenceTimeout.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	keepertest.Main(m)
}

// playAgent removes its own binary, as an upgrade would, and starts one task.
func playAgent(args []string) error {
	var spec keeper.Spec
	if err := json.Unmarshal([]byte(args[1]), &spec); err != nil {
		return err
	}
	if err := os.Remove(os.Args[0]); err != nil {
		return err
	}
	client, err := keeper.Open(keeper.Config{Dir: args[0]})
	if err == nil {
		_, err = client.Start(context.Background(), spec)
	}
	return err
}

// startRole runs a copy of this binary, from a shell that first runs setUp.
func startRole(t *testing.T, setUp string, args ...string) *exec.Cmd {
	self, err := os.Open("/proc/self/exe")
	must.NoError(t, err)
	defer self.Close()
	script := `cp /dev/fd/3 "$0" && ` + setUp + ` && exec "$0" "$@"`
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, filepath.Join(t.TempDir(), "copy")}, args...)...)
	cmd.ExtraFiles, cmd.Stderr = []*os.File{self}, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	_, err = cmd.StdinPipe()
	must.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	must.NoError(t, err)
	must.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must.NoError(t, err)
	return cmd
}

// node is a state directory with one task, and an agent once open is called.
type node struct {
	*testing.T
	ctx     context.Context
	dir     string
	client  *keeper.Client
	task    *driver.Task
	sleeper drivertest.Sleeper
}

func newNode(t *testing.T) *node {
	t.Parallel()
	n := &node{T: t, ctx: drivertest.Context(t), dir: keepertest.Dir(t), sleeper: drivertest.NewSleeper(t), task: drivertest.NewTask(t)}
	t.Cleanup(func() {
		n.open()
		must.NoError(t, n.client.Destroy(n.ctx, n.task.ID))
		n.close()
	})
	return n
}

func (n *node) open()  { n.client = keepertest.Open(n.T, n.dir) }
func (n *node) close() { must.NoError(n, n.client.Close()) }

func (n *node) spec(script string) keeper.Spec {
	return keeper.Spec{
		ID:          n.task.ID,
		Path:        "/bin/sh",
		Args:        []string{"sh", "-c", script},
		Env:         []string{"PATH=/usr/bin:/bin"},
		WorkDir:     n.task.Dir,
		Logs:        n.task.Logs,
		MemoryLimit: 300 << 20,
		CPUShares:   100,
	}
}

func (n *node) start(script string) driver.Status {
	n.Helper()
	status, err := n.client.Start(n.ctx, n.spec(script))
	must.NoError(n, err)
	return status
}

func (n *node) inspect() driver.Status {
	n.Helper()
	status, err := n.client.Inspect(n.ctx, n.task.ID)
	must.NoError(n, err)
	return status
}

func (n *node) wait() driver.Exit {
	n.Helper()
	status, err := n.client.Wait(n.ctx, n.task.ID)
	must.NoError(n, err)
	must.Eq(n, driver.Exited, status.State)
	return status.Exit
}

func (n *node) stdout() string { return drivertest.Log(n, n.task, "stdout.0") }

// gate is shell code that waits until openGate is called with the same name.
func gate(name string) string {
	return fmt.Sprintf("until [ -e %s ]; do sleep 0.01; done; ", name)
}

func (n *node) openGate(name string) {
	must.NoError(n, os.WriteFile(filepath.Join(n.task.Dir, name), nil, 0o644))
}

func (n *node) awaitFile(name string) {
	n.Helper()
	drivertest.Eventually(n, name, func() bool {
		_, err := os.Stat(filepath.Join(n.task.Dir, name))
		return err == nil
	})
}

// keeperPID waits until there is exactly one keeper.
func (n *node) keeperPID() int {
	n.Helper()
	var pids []int
	drivertest.Eventually(n, "one keeper", func() bool {
		pids = keepertest.Keepers(n.dir)
		return len(pids) == 1
	})
	return pids[0]
}

func (n *node) awaitNoKeeper() {
	n.Helper()
	drivertest.Eventually(n, "the keeper to go", func() bool { return len(keepertest.Keepers(n.dir)) == 0 })
}

// pauseKeeper returns once every thread of the keeper has stopped.
func (n *node) pauseKeeper() int {
	pid := n.keeperPID()
	must.NoError(n, syscall.Kill(pid, syscall.SIGSTOP))
	var status syscall.WaitStatus
	_, err := syscall.Wait4(pid, &status, syscall.WUNTRACED, nil)
	must.NoError(n, err)
	return pid
}

// crash leaves the node with neither agent nor keeper.
func (n *node) crash() {
	n.close()
	must.NoError(n, syscall.Kill(n.keeperPID(), syscall.SIGKILL))
	n.awaitNoKeeper()
}

func (n *node) editRecord(edit func(string) string) {
	paths, err := filepath.Glob(filepath.Join(n.dir, "tasks", "*.json"))
	must.NoError(n, err)
	must.Len(n, 1, paths)
	data, err := os.ReadFile(paths[0])
	must.NoError(n, err)
	must.NoError(n, os.WriteFile(paths[0], []byte(edit(string(data))), 0o600))
}
