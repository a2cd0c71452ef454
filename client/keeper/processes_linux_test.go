package keeper_test

import (
	"bufio"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper/keepertest"
)

func TestProcessOnAHungMountDoesNotHoldUpTheScan(t *testing.T) {
	keepertest.NeedRoot(t)
	if _, err := os.Stat("/dev/fuse"); err != nil {
		keepertest.Unavailable(t, "needs FUSE")
	}
	n, allocID := newNode(t), rand.Text()
	n.open()
	n.inspect()
	// It looks like a keeper, and in its own mount namespace the keeper's directory never answers.
	must.NoError(t, os.WriteFile(filepath.Join(n.task.Dir, "keeper"), []byte("echo ready; read line"), 0o644))
	hung := exec.Command("sh", "-ec", `exec 9<>/dev/fuse; mount -cin -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 hung "$0"; exec sh keeper "$0"`, n.dir)
	hung.Dir, hung.SysProcAttr = n.task.Dir, &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	_, err := hung.StdinPipe()
	must.NoError(t, err)
	ready, err := hung.StdoutPipe()
	must.NoError(t, err)
	stray := exec.Command("sleep", "60")
	stray.Env = []string{"NOMAD_TASK_NAME=web", "NOMAD_ALLOC_ID=" + allocID}
	for _, process := range []*exec.Cmd{hung, stray} {
		must.NoError(t, process.Start())
		defer func() { _, _ = process.Process.Kill(), process.Wait() }()
	}
	_, err = bufio.NewReader(ready).ReadString('\n')
	must.NoError(t, err)
	drivertest.Eventually(t, "the task to be found", func() bool { return slices.Contains(n.straysOf(allocID), "web") })
}
