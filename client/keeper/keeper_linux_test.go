package keeper_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/client/keeper/keepertest"
)

func TestIdleKeeperIsGoneAfterClose(t *testing.T) {
	n := newNode(t)
	n.open()
	n.close()
	must.SliceEmpty(t, keepertest.Keepers(n.dir))
	_, err := n.client.Inspect(n.ctx, n.task.ID)
	must.ErrorContains(t, err, "closed")
}

func TestThereIsOneKeeper(t *testing.T) {
	n := newNode(t)
	var clients []*keeper.Client
	for range 5 {
		clients = append(clients, keepertest.Open(t, n.dir))
	}
	for _, n.client = range clients {
		n.start("echo $PPID; exec " + string(n.sleeper))
	}
	n.sleeper.Await(t, 1)
	drivertest.AwaitOutput(t, n.task, "\n")
	must.Eq(t, fmt.Sprintln(n.keeperPID()), n.stdout())
	must.NoError(t, n.client.Destroy(n.ctx, n.task.ID))
}

func TestNodesDoNotCollide(t *testing.T) {
	n := newNode(t)
	n.open()
	n.start("exec " + string(n.sleeper))
	other := keepertest.Open(t, keepertest.Dir(t))
	_, err := other.Start(n.ctx, n.spec("exec "+string(n.sleeper)))
	must.NoError(t, err)
	n.sleeper.Await(t, 2)
	must.NoError(t, other.Destroy(n.ctx, n.task.ID))
	must.NoError(t, other.Close())
	must.Len(t, 1, n.sleeper.PIDs())
}

func TestKeeperOutlastsStopSignals(t *testing.T) {
	n := newNode(t)
	n.open()
	n.start(gate("end") + "exit 3")
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
		must.NoError(t, syscall.Kill(n.keeperPID(), signal))
	}
	n.openGate("end")
	must.Eq(t, driver.Exit{Code: 3}, n.wait())
}

func TestOrphansAreReaped(t *testing.T) {
	n := newNode(t)
	n.open()
	n.start(fmt.Sprintf("(%s &); touch orphaned; ", n.sleeper) + gate("end"))
	n.awaitFile("orphaned")
	n.sleeper.Await(t, 1)
	orphan := n.sleeper.PIDs()[0]
	must.FileContains(t, fmt.Sprintf("/proc/%d/status", orphan), fmt.Sprintf("PPid:\t%d\n", n.keeperPID()))
	must.NoError(t, syscall.Kill(orphan, syscall.SIGKILL))
	drivertest.Eventually(t, "the zombie to go", func() bool { return syscall.Kill(orphan, 0) != nil })
	must.Eq(t, driver.Running, n.inspect().State)
}

func TestTasksInheritNothing(t *testing.T) {
	n := newNode(t)
	n.startThroughAgent("trap '' HUP INT QUIT PIPE TSTP TTOU USR1 && exec 7</dev/null", "exec "+string(n.sleeper))
	n.sleeper.Await(t, 1)
	process := fmt.Sprint("/proc/", n.sleeper.PIDs()[0])
	must.FileContains(t, process+"/status", "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n")
	// The loader has files open for a moment.
	drivertest.Eventually(t, "three descriptors", func() bool {
		open, _ := os.ReadDir(process + "/fd")
		return len(open) == 3
	})
}

func TestStateIsPrivate(t *testing.T) {
	n := newNode(t)
	must.NoError(t, os.Mkdir(n.dir, 0o755))
	n.open()
	n.inspect()
	must.FileMode(t, filepath.Join(n.dir, "keeper.sock"), os.ModeSocket|0o600)
	must.DirMode(t, n.dir, os.ModeDir|0o700)
}

func TestAnotherUsersDirectoryIsRefused(t *testing.T) {
	keepertest.NeedRoot(t)
	dir := t.TempDir()
	must.NoError(t, os.Chown(dir, 65534, 65534))
	_, err := keeper.Open(keeper.Config{Dir: dir})
	must.ErrorContains(t, err, "belongs to uid 65534")
}

func TestKeeperSaysWhyItCannotStart(t *testing.T) {
	dir := keepertest.Dir(t)
	obstacle := filepath.Join(dir, "keeper.lock")
	must.NoError(t, os.MkdirAll(obstacle, 0o700))
	client, ctx := keepertest.Open(t, dir), drivertest.Context(t)
	_, err := client.Inspect(ctx, driver.TaskID{})
	must.ErrorContains(t, err, "keeper.lock: is a directory")

	must.NoError(t, os.Remove(obstacle))
	drivertest.Eventually(t, "a keeper", func() bool {
		_, err := client.Inspect(ctx, driver.TaskID{})
		return err == nil
	})
}

func TestModeIsNotForPeople(t *testing.T) {
	output, err := exec.Command("/proc/self/exe", keeper.Mode).CombinedOutput()
	must.Error(t, err)
	must.StrContains(t, string(output), "internal")
}

func TestFailedStartCanBeRetried(t *testing.T) {
	n := newNode(t)
	n.open()
	must.NoError(t, os.Remove(n.task.Logs.Dir))
	must.NoError(t, os.WriteFile(n.task.Logs.Dir, nil, 0o644))
	_, err := n.client.Start(n.ctx, n.spec("echo ran"))
	must.ErrorContains(t, err, n.task.Logs.Dir)
	must.Eq(t, driver.Absent, n.inspect().State)

	must.NoError(t, os.Remove(n.task.Logs.Dir))
	n.start("echo ran")
	must.True(t, n.wait().Succeeded())
	must.Eq(t, "ran\n", n.stdout())
}

func TestCgroupsAreRemoved(t *testing.T) {
	keepertest.NeedCgroups(t)
	n := newNode(t)
	n.open()
	n.start("exec " + string(n.sleeper))
	n.sleeper.Await(t, 1)
	pid := n.sleeper.PIDs()[0]
	membership, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	must.NoError(t, err)
	own := regexp.MustCompile(`/drover-\w+/[^/\n]+`).FindString(string(membership))
	must.NotEq(t, "", own)
	find := func(path string) []string {
		v2, _ := filepath.Glob("/sys/fs/cgroup" + path)
		v1, _ := filepath.Glob("/sys/fs/cgroup/*" + path)
		return append(v2, v1...)
	}
	must.SliceNotEmpty(t, find(own))
	for _, cgroup := range find(own) {
		must.NoError(t, os.MkdirAll(cgroup+"/made/by/task", 0o755))
	}

	n.crash()
	n.open()
	must.NoError(t, n.client.Kill(n.ctx, n.task.ID))
	must.SliceEmpty(t, find(own))
	n.close()
	must.SliceEmpty(t, find(filepath.Dir(own)))
}

func TestFullDisk(t *testing.T) {
	keepertest.NeedRoot(t)
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=256k"); err != nil {
		keepertest.Unavailable(t, "needs to mount a tmpfs: "+err.Error())
	}
	t.Cleanup(func() { must.NoError(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	n := &node{T: t, ctx: drivertest.Context(t), dir: filepath.Join(disk, "keeper"), task: drivertest.NewTask(t)}
	n.task.Logs.Dir = disk
	n.open()
	n.start(gate("flood") + "seq 500000; touch flooded; " + gate("again") + "echo again; " + gate("end") + "exit 9")

	fill := func() {
		err := os.WriteFile(filepath.Join(disk, "filler"), make([]byte, 1<<20), 0o644)
		must.ErrorIs(t, err, syscall.ENOSPC)
	}
	fill()
	n.openGate("flood")
	n.awaitFile("flooded")
	other := n.spec("true")
	other.ID.Attempt++
	_, err := n.client.Start(n.ctx, other)
	must.ErrorContains(t, err, "no space left")

	must.NoError(t, os.Remove(filepath.Join(disk, "filler")))
	n.openGate("again")
	drivertest.AwaitOutput(t, n.task, "again")

	fill()
	n.openGate("end")
	n.wait()
	n.close()
	n.open()
	must.Eq(t, driver.Exit{Code: 9}, n.wait())
}
