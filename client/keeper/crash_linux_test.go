package keeper_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper/keepertest"
)

var lost = driver.Exit{Unknown: true}

func TestOnOtherHosts(t *testing.T) {
	t.Parallel()
	keepertest.OnOtherHosts(t, "^TestCrash")
}

func (n *node) startThroughAgent(setUp, script string) (agent int) {
	spec, err := json.Marshal(n.spec(script))
	must.NoError(n, err)
	return startRole(n.T, setUp, "agent", n.dir, string(spec)).Process.Pid
}

func TestCrashOfAgent(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			n := newNode(t)
			agent := n.startThroughAgent("true", "echo before; "+gate("end")+"echo after; exit 4")
			// To the whole group, as a terminal sends it.
			must.NoError(t, syscall.Kill(-agent, signal))
			if signal == syscall.SIGINT {
				// The tests themselves may have been started with it ignored.
				_ = syscall.Kill(agent, syscall.SIGKILL)
			}
			n.openGate("end")
			n.awaitNoKeeper()

			n.open()
			must.Eq(t, driver.Exit{Code: 4}, n.wait())
			must.Eq(t, "before\nafter\n", n.stdout())
		})
	}
}

func TestCrashOfKeeper(t *testing.T) {
	n := newNode(t)
	n.open()
	script := n.sleeper.Daemons() + "echo one; " + gate("more") + "echo two; " + gate("end")
	started := n.start(script)
	n.sleeper.Await(t, 3)
	drivertest.AwaitOutput(t, n.task, "one")
	waited := make(chan driver.Status, 1)
	go func() {
		status, err := n.client.Wait(n.ctx, n.task.ID)
		test.NoError(t, err)
		waited <- status
	}()

	first := n.keeperPID()
	must.NoError(t, syscall.Kill(first, syscall.SIGKILL))
	drivertest.Eventually(t, "a successor", func() bool { return n.keeperPID() != first })
	n.openGate("more")
	drivertest.AwaitOutput(t, n.task, "two")
	must.Eq(t, started, n.start(script))
	must.Len(t, 3, n.sleeper.PIDs())

	n.openGate("end")
	mustBeOrphansExit(t, driver.Exit{}, (<-waited).Exit)
	must.SliceEmpty(t, n.sleeper.PIDs())
	must.Eq(t, "one\ntwo\n", n.stdout())
}

func TestCrashOfBothHoldsOutputBack(t *testing.T) {
	n := newNode(t)
	n.open()
	n.start(gate("write") + "echo first; touch writing; head -c 1000000 /dev/zero; exec " + string(n.sleeper))
	n.crash()
	n.openGate("write")
	n.awaitFile("writing")

	n.open()
	n.sleeper.Await(t, 1)
	must.NoError(t, n.client.Signal(n.ctx, n.task.ID, "SIGTERM"))
	mustBeOrphansExit(t, driver.Exit{Code: 143, Signal: 15}, n.wait())
	must.Eq(t, len("first\n")+1000000, len(n.stdout()))
}

func TestCrashOfBothAndThenOfTheTask(t *testing.T) {
	n := newNode(t)
	n.open()
	script := n.sleeper.Daemons() + gate("end")
	n.start(script)
	n.sleeper.Await(t, 3)
	n.crash()
	n.openGate("end")
	drivertest.Eventually(t, "the task to exit", func() bool { return len(drivertest.Processes(script)) == 0 })

	n.open()
	must.SliceContains(t, []driver.Exit{{}, lost}, n.wait())
	must.SliceEmpty(t, n.sleeper.PIDs())
}

func TestCrashBeforeTheProcessWasRecorded(t *testing.T) {
	n := newNode(t)
	n.open()
	script := n.sleeper.Daemons() + "wait"
	n.start(script)
	n.sleeper.Await(t, 3)
	n.crash()
	n.editRecord(func(text string) string { return text[:len(text)-5] })

	n.open()
	n.start(script)
	must.Eq(t, lost, n.wait())
	must.SliceEmpty(t, n.sleeper.PIDs())
}

func TestCrashesDuringStartsNeverRunATaskTwice(t *testing.T) {
	n := newNode(t)
	n.open()
	const workers, each = 4, 25
	var tasks sync.WaitGroup
	for worker := range workers {
		tasks.Go(func() {
			for i := range each {
				spec := n.spec(fmt.Sprintf("echo ran >>%d.%d; exec %s", worker, i, n.sleeper))
				spec.ID.Attempt = 1 + worker*each + i
				_, err := n.client.Start(n.ctx, spec)
				test.NoError(t, err)
			}
		})
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 10 {
		n.inspect()
		time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
		_ = syscall.Kill(n.keeperPID(), syscall.SIGKILL)
	}
	tasks.Wait()

	for id := n.task.ID; id.Attempt <= workers*each; id.Attempt++ {
		must.NoError(t, n.client.Destroy(n.ctx, id))
	}
	must.SliceEmpty(t, n.sleeper.PIDs())
	runs, err := filepath.Glob(filepath.Join(n.task.Dir, "?.*"))
	must.NoError(t, err)
	must.Greater(t, workers*each/2, len(runs))
	for _, path := range runs {
		data, err := os.ReadFile(path)
		must.NoError(t, err)
		must.LessEq(t, 1, strings.Count(string(data), "ran"))
	}
}

func TestRebootSparesWhoeverHasThePID(t *testing.T) {
	n := newNode(t)
	n.open()
	n.start("exec " + string(n.sleeper))
	n.sleeper.Await(t, 1)
	n.crash()
	var original string
	n.editRecord(func(text string) string {
		original = text
		return regexp.MustCompile(`"BootID":"[^"]+"`).ReplaceAllString(text, `"BootID":"earlier"`)
	})

	n.open()
	must.Eq(t, lost, n.wait())
	must.NoError(t, n.client.Kill(n.ctx, n.task.ID))
	must.Len(t, 1, n.sleeper.PIDs())
	n.close()
	n.editRecord(func(string) string { return original })
}

func TestEmptyRecordIsALostTask(t *testing.T) {
	n := newNode(t)
	n.open()
	n.start("true")
	n.wait()
	n.close()
	n.editRecord(func(string) string { return "" })
	n.open()
	must.Eq(t, lost, n.wait())
}

func TestSilentKeeperIsReplaced(t *testing.T) {
	n := newNode(t)
	n.open()
	n.start(n.sleeper.Daemons() + gate("end") + "echo last words")
	first := n.pauseKeeper()
	n.openGate("end")

	must.Eq(t, driver.Exit{}, n.wait())
	must.NotEq(t, first, n.keeperPID())
	must.SliceEmpty(t, n.sleeper.PIDs())
	must.Eq(t, "last words\n", n.stdout())
}

func TestPausedKeeperIsKept(t *testing.T) {
	n := newNode(t)
	n.open()
	n.inspect()
	pid := n.pauseKeeper()
	pause, cancel := context.WithTimeout(n.ctx, 5*time.Second)
	defer cancel()
	_, err := n.client.Start(pause, n.spec("exit 6"))
	must.ErrorIs(t, err, context.DeadlineExceeded)
	must.NoError(t, syscall.Kill(pid, syscall.SIGCONT))

	// The start that was given up on is not overtaken.
	must.Eq(t, driver.Exit{Code: 6}, n.wait())
	must.Eq(t, pid, n.keeperPID())
}

func TestUnusableKeeperIsReplaced(t *testing.T) {
	for _, role := range []string{"other-keeper", "stuck-keeper"} {
		t.Run(role, func(t *testing.T) {
			n := newNode(t)
			old := startRole(t, "true", role, n.dir)
			n.open()
			n.start("exit 2")
			must.Eq(t, driver.Exit{Code: 2}, n.wait())
			must.ErrorContains(t, old.Wait(), "killed")
		})
	}
}

func TestOldKeeperLeavesWithItsLastTask(t *testing.T) {
	n := newNode(t)
	agent := n.startThroughAgent("true", gate("end")+"exit 4")
	old := n.keeperPID()
	must.NoError(t, syscall.Kill(agent, syscall.SIGKILL))

	n.open()
	must.Eq(t, driver.Running, n.inspect().State)
	must.Eq(t, old, n.keeperPID())
	n.openGate("end")
	must.Eq(t, driver.Exit{Code: 4}, n.wait())
	drivertest.Eventually(t, "a new keeper", func() bool { return n.keeperPID() != old })
}

func TestCrashKillNeedsNoKeeper(t *testing.T) {
	n := newNode(t)
	n.open()
	sleeper := drivertest.NewSleeper(t)
	n.start(sleeper.Daemons() + "wait")
	sleeper.Await(t, 3)
	paused := n.pauseKeeper()
	// The request is never sent, so no keeper can do the work.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	must.ErrorIs(t, n.client.Kill(ctx, n.task.ID), context.Canceled)
	sleeper.Await(t, 0)

	must.NoError(t, syscall.Kill(paused, syscall.SIGCONT))
	must.Eq(t, driver.Exit{Code: 137, Signal: 9}, n.wait())
}
