package everyday

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func migrating(count int, healthyAfter time.Duration) string {
	return fmt.Sprintf(`count = %d
		migrate {
			max_parallel     = 1
			health_check     = "task_states"
			min_healthy_time = %q
			healthy_deadline = "2h"
		}`, count, healthyAfter)
}

func TestDrainIsPacedByTheMigrateBlock(t *testing.T) {
	t.Parallel()
	const copies, healthyAfter = 3, 500 * time.Millisecond
	c := harness.Durable(t)
	probeJob{Probe: probeNamed("web"), group: migrating(copies, healthyAfter)}.start(c, copies)
	spare, id := c.AddClient(""), readyNodeID(c.Server())

	drain := c.MustRun("node", "drain", "-enable", "-m", "new kernel", "-meta", "ticket=7", id)
	must.StrContains(t, drain.Stdout, "Drain complete for node "+id)
	replacements := c.AwaitEvents(2*copies, "web", harness.Started)[copies:]
	signals := c.Journal().Find("web", harness.Signalled)
	must.Len(t, copies, signals)
	for i, replacement := range replacements {
		must.Eq(t, spare.Name, replacement.Node)
		if i+1 < copies {
			up := c.TaskState(replacement.Alloc, "main").StartedAt
			must.GreaterEq(t, healthyAfter, signals[i+1].Time.Sub(up), must.Sprint("a copy went before the last one's replacement was healthy"))
		}
	}
	node := readNode(t, c, id)
	must.False(t, node.Drain)
	must.Eq(t, api.NodeSchedulingIneligible, node.SchedulingEligibility)
	must.Eq(t, api.DrainStatusComplete, node.LastDrain.Status)
	must.Eq(t, map[string]string{"message": "new kernel", "ticket": "7"}, node.LastDrain.Meta)
}

func TestDrainDeadlineAndForceEndThePacing(t *testing.T) {
	t.Parallel()
	for flag, patience := range map[string]time.Duration{"-deadline=2s": 2 * time.Second, "-force": 0} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			c := harness.Dev(t)
			probeJob{Probe: probeNamed("web"), group: migrating(2, time.Hour)}.start(c, 2)
			probeJob{Probe: probeNamed("report"), kind: api.JobTypeBatch}.start(c, 1)

			drain := c.MustRun("node", "drain", "-enable", "-self", flag)
			must.SliceEmpty(t, drain.Alive)
			must.GreaterEq(t, patience, c.AwaitEvent("report", harness.Signalled).Time.Sub(drain.Start))

			// What was cut short runs again once there is a node for it.
			c.MustRun("node", "drain", "-disable", "-self")
			c.AwaitEvents(4, "web", harness.Started)
			if onDrover(c) {
				c.AwaitEvents(2, "report", harness.Started)
			}
		})
	}
}

func TestDrainLetsBatchFinishAndStopsSystemJobsLast(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	id := readyNodeID(c.Server())
	logs := probeJob{Probe: harness.Probe{Name: "logs", Linger: 500 * time.Millisecond}, kind: api.JobTypeSystem}.start(c, 1)[0]
	report := probeJob{Probe: harness.Probe{Name: "report", Gate: "done"}, kind: api.JobTypeBatch}.start(c, 1)[0]
	probeJob{Probe: probeNamed("web"), group: migrating(1, 0)}.start(c, 1)

	c.MustRun("node", "drain", "-enable", "-no-deadline", "-detach", id)
	monitor := c.Spawn("node", "drain", "-monitor", id)
	monitor.AwaitOutput("Ctrl-C")
	c.AwaitAllocs(1, "web", api.AllocClientStatusComplete)
	must.True(t, report.Alive() && logs.Alive() && monitor.Running())
	mustRefuse(t, c.Run("node", "eligibility", "-enable", id), "while it is draining")

	c.Open("done")
	result := monitor.Wait()
	must.Zero(t, result.Code)
	must.SliceEmpty(t, result.Journal.Find("report", harness.Signalled))
	must.SliceEmpty(t, c.AwaitEvent("logs", harness.Signalled).Others)
	if onDrover(c) {
		must.SliceEmpty(t, result.Alive)
		must.StrContains(t, result.Stdout, "(report.g[0]): may finish until the deadline")
	}
}

func TestForcedDrainKeepsItsWaves(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	if !onDrover(c) {
		t.Skip("upstream stops everything at once")
	}
	id := readyNodeID(c.Server())
	logs := probeJob{Probe: harness.Probe{Name: "logs", Stubborn: true, Gate: "logs"}, kind: api.JobTypeSystem}.start(c, 1)[0]
	probeJob{Probe: harness.Probe{Name: "web", Stubborn: true, Gate: "web"}}.start(c, 1)

	drain := c.Spawn("node", "drain", "-enable", "-force", id)
	drain.AwaitOutput("Wave 1")
	c.AwaitEvent("web", harness.Signalled)
	c.Open("web")
	must.SliceEmpty(t, c.AwaitEvent("logs", harness.Signalled).Others)
	drain.AwaitOutput("Wave 2")
	must.True(t, readNode(t, c, id).Drain && drain.Running() && logs.Alive())
	c.Open("logs")
	must.Zero(t, drain.Wait().Code)
}

func TestDrainIgnoringSystemJobs(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	logs := probeJob{Probe: probeNamed("logs"), kind: api.JobTypeSystem}.start(c, 1)[0]
	probeJob{Probe: probeNamed("web"), group: migrating(1, 0)}.start(c, 1)

	drain := c.MustRun("node", "drain", "-enable", "-ignore-system", "-self")
	must.Eq(t, []int{logs.PID}, drain.Alive.PIDs())
	c.MustRun("node", "eligibility", "-enable", "-self")
	must.True(t, c.AwaitEvents(2, "web", harness.Started)[1].Overlaps(logs))
}

func TestCancellingADrain(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	id := readyNodeID(c.Server())
	report := probeJob{Probe: probeNamed("report"), kind: api.JobTypeBatch}.start(c, 1)[0]

	drain := c.Spawn("node", "drain", "-enable", id)
	drain.AwaitOutput("drain strategy set")
	drain.Signal(os.Interrupt)
	drain.Wait()
	must.Eq(t, time.Hour, readNode(t, c, id).DrainStrategy.Deadline)

	c.MustRun("node", "drain", "-disable", "-keep-ineligible", "-m", "not today", id)
	node := readNode(t, c, id)
	must.Nil(t, node.DrainStrategy)
	must.Eq(t, api.NodeSchedulingIneligible, node.SchedulingEligibility)
	must.Eq(t, api.DrainStatusCanceled, node.LastDrain.Status)
	must.Eq(t, "not today", node.LastDrain.Meta["cancel_message"])

	c.MustRun("node", "drain", "-disable", id)
	must.True(t, probeJob{Probe: probeNamed("web")}.start(c, 1)[0].Overlaps(report))
}

func TestDrainOnShutdown(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1})
	leaving := c.AddClient("leave_on_interrupt = true\nclient {\ndrain_on_shutdown { deadline = \"1m\" }\n}")
	id := readyNodeID(leaving)
	web := probeJob{Probe: probeNamed("web"), group: migrating(1, 0)}.start(c, 1)[0]
	staying := c.AddClient("")

	must.Zero(t, leaving.Stop())
	must.False(t, web.Alive())
	must.Eq(t, staying.Name, c.AwaitEvents(2, "web", harness.Started)[1].Node)
	must.Eq(t, api.NodeSchedulingIneligible, readNode(t, c, id).SchedulingEligibility)

	leaving.Start()
	leaving.AwaitNode(api.NodeStatusReady)
	must.Eq(t, api.NodeSchedulingIneligible, readNode(t, c, id).SchedulingEligibility)
	c.MustRun("node", "eligibility", "-enable", id)
	pinned := probeJob{Probe: probeNamed("pinned"), job: fmt.Sprintf("constraint {\nattribute = \"${node.unique.id}\"\nvalue = %q\n}", id)}
	must.Eq(t, leaving.Name, pinned.start(c, 1)[0].Node)
}
