//go:build regression

package regression

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// stopHeld deploys a held job, and returns once its stop has reached the task.
func stopHeld(c *harness.Cluster) (harness.Event, *harness.Command) {
	task := held("web").deploy(c)
	stop := c.Spawn("job", "stop", "web")
	c.AwaitEvent("web", harness.Signalled)
	return task, stop
}

// expectWaitUntilOpen checks that the stop goes on waiting, and succeeds once the task ends.
func expectWaitUntilOpen(t *testing.T, c *harness.Cluster, task harness.Event, stop *harness.Command) {
	t.Helper()
	must.False(t, stop.EndsWithin(3*time.Second), must.Sprint("the stop returned while its task ran"))
	must.True(t, task.Alive())
	c.Open(task.Probe)
	result := stop.Wait()
	must.Zero(t, result.Code)
	must.SliceNotContains(t, result.Alive.PIDs(), task.PID)
}

// Both bounds count from before the command starts, so that load cannot break them.
func TestGuardStopKeepsDelayAndKillTimeout(t *testing.T) {
	t.Parallel()
	const delay, killTimeout = 3 * time.Second, 5 * time.Second
	c := harness.Dev(t)
	web := stubborn("web")
	web.task, web.killTimeout = `shutdown_delay = "`+delay.String()+`"`, killTimeout
	task := web.deploy(c)

	began := time.Now()
	stop := c.Spawn("job", "stop", "web")
	awaitDeath(c, task)

	must.GreaterEq(t, delay+killTimeout, time.Since(began))
	must.GreaterEq(t, delay, c.AwaitEvent("web", harness.Signalled).Time.Sub(began))
	must.Zero(t, stop.Wait().Code)
}

func TestGuardStopShowsProgress(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, patientDev)
	task, stop := stopHeld(c)

	c.Await("the stop to name its allocation", func() bool {
		return strings.Contains(stop.Output(), shortID(task.Alloc)) || !stop.Running()
	})
	expectWaitUntilOpen(t, c, task, stop)
}

func TestGuardReplacementDoesNotExtendWait(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.Open("init")
	old := service{
		Probe: harness.Probe{Name: "web"},
		group: hook(c, "prestart", harness.Probe{Name: "init", Gate: "init"}),
	}.deploy(c)
	c.Close("init") // the replacement never gets past its prestart task

	stop := c.MustRun("alloc", "stop", old.Alloc)

	must.SliceNotContains(t, stop.Alive.PIDs(), old.PID)
	must.True(t, c.AwaitEvents(2, "init", harness.Started)[1].Alive())
}

func TestGuardConcurrentRunDoesNotExtendWait(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, patientDev)
	old, stop := stopHeld(c)

	c.Submit(service{Probe: harness.Probe{Name: "web"}, update: endlessDeployment}.text(c))

	expectWaitUntilOpen(t, c, old, stop)
	must.True(t, c.AwaitEvents(2, "web", harness.Started)[1].Alive())
}

func TestGuardStopInMidDeployment(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.Submit(service{Probe: harness.Probe{Name: "web", Linger: 2 * time.Second}, update: endlessDeployment}.text(c))
	c.AwaitEvent("web", harness.Started)
	deployment, _, err := c.API().Jobs().LatestDeployment("web", nil)
	must.NoError(t, err)
	must.Eq(t, api.DeploymentStatusRunning, deployment.Status)

	must.SliceEmpty(t, c.MustRun("job", "stop", "web").Alive)
}

func TestGuardDetachAndHTTPStayAsynchronous(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, patientDev)
	var tasks harness.Journal
	for _, name := range []string{"cli-job", "cli-alloc", "http-job", "http-alloc"} {
		tasks = append(tasks, held(name).deploy(c))
	}

	c.MustRun("job", "stop", "-detach", "cli-job")
	c.MustRun("alloc", "stop", "-detach", tasks[1].Alloc)
	_, _, err := c.API().Jobs().Deregister("http-job", false, nil)
	must.NoError(t, err)
	_, err = c.API().Allocations().Stop(&api.Allocation{ID: tasks[3].Alloc}, nil)
	must.NoError(t, err)

	for _, task := range tasks {
		c.AwaitEvent(task.Probe, harness.Signalled)
		must.True(t, task.Alive(), must.Sprint(task.Probe))
	}
}

func TestGuardUnreachableNodeEndsAtTimeout(t *testing.T) {
	t.Parallel()
	stopOnFrozenNode(t, `server { heartbeat_grace = "10m" }`, "job", "stop", "-timeout=3s", "web")
}

func TestGuardUnreachableNodeEndsAtHeartbeatLoss(t *testing.T) {
	t.Parallel()
	stopOnFrozenNode(t, "server {\nmin_heartbeat_ttl = \"2s\"\nheartbeat_grace = \"10s\"\n}", "job", "stop", "web")
}

func stopOnFrozenNode(t *testing.T, serverConfig string, stop ...string) {
	layout := patientSplit
	layout.ServerConfig = serverConfig
	c := harness.Start(t, layout)
	task := held("web").deploy(c)
	client := c.Agent(task.Node)
	node := client.AwaitNode(api.NodeStatusReady)
	client.Pause()

	result := c.Run(stop...)

	must.NonZero(t, result.Code)
	must.StrContains(t, result.Stderr, shortID(task.Alloc))
	must.True(t, strings.Contains(result.Stderr, node.Name) || strings.Contains(result.Stderr, shortID(node.ID)),
		must.Sprint("the error does not name the node"))

	client.Resume() // the stop is still in force
	c.AwaitEvent("web", harness.Signalled)
}

func TestGuardInterruptLeavesStopInForce(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, patientDev)
	web := held("web")
	web.task = `shutdown_delay = "3s"`
	task := web.deploy(c)
	stop := c.Spawn("job", "stop", "web")
	c.Await("the stop to be stored", func() bool {
		job, _, err := c.API().Jobs().Info("web", nil)
		return err == nil && *job.Stop
	})

	stop.Signal(os.Interrupt)

	must.NonZero(t, stop.Wait().Code)
	c.AwaitEvent("web", harness.Signalled)
	must.True(t, task.Alive())
	c.Open("web")
	c.AwaitAllocs(1, "web", api.AllocClientStatusComplete)
	must.Len(t, 1, c.Journal().Find("web", harness.Started))
}

func TestGuardServerRestartDoesNotEndWait(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, patientSplit)
	task, stop := stopHeld(c)

	c.Server().Restart()
	c.AwaitReady()

	expectWaitUntilOpen(t, c, task, stop)
}

func TestGuardLeaderChangeDoesNotEndWait(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 3, Clients: 1, ClientConfig: patientClient})
	task := held("web").deploy(c)
	leader, follower := c.Leader(), c.Servers()[0]
	if follower == leader {
		follower = c.Servers()[1]
	}
	stop := follower.Spawn("job", "stop", "web")
	c.AwaitEvent("web", harness.Signalled)

	leader.Kill()
	c.Leader()

	expectWaitUntilOpen(t, c, task, stop)
}
