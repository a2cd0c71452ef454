package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestACutOffClientHasStoppedItsTaskWhenTheReplacementStarts(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1, Networked: true, ServerConfig: "server {\nmin_heartbeat_ttl = \"1s\"\nheartbeat_grace = \"4s\"\n}"})
	// The stop takes longer than the servers need to miss the node.
	c.Submit(harness.OneTask("web", "service", "shutdown_delay = \"6s\"\ndisconnect { stop_on_client_after = \"1s\" }",
		"kill_timeout = \"1s\"\n"+c.Probe(harness.Probe{Name: "web", Stubborn: true})))
	first := c.AwaitEvent("web", harness.Started)
	other := c.AddClient("")
	c.Agent(first.Node).Cut(c.Server())
	c.Server().Cut(c.Agent(first.Node))
	c.Await("the replacement", func() bool {
		return slices.ContainsFunc(c.Journal().Find("web", harness.Started), func(e harness.Event) bool { return e.Node == other.Name })
	})
	for _, start := range c.Journal().Find("web", harness.Started) {
		must.SliceEmpty(t, start.Others)
	}
}

func TestWorkThatFinishesInTheShutdownDelayOfADrainRunsOnce(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.Submit(`job "work" {
		type = "batch"
		group "g" {
			shutdown_delay = "1h"
			task "main" {
				` + c.Probe(harness.Probe{Name: "work", Gate: "end"}) + `
			}
		}
	}`)
	first := c.AwaitAllocs(1, "work", "running")[0]
	c.MustRun("node", "drain", "-enable", "-force", "-yes", "-detach", first.NodeID)
	c.Await("the stop", func() bool { return strings.Contains(c.Run("alloc", "status", first.ID).Stdout, "shutdown_delay") })
	c.Open("end")
	c.Await("the drain to end", func() bool { return c.Run("node", "eligibility", "-enable", first.NodeID).Code == 0 })
	c.Await("the job to end", func() bool {
		job, _, err := c.API().Jobs().Info("work", nil)
		return err == nil && *job.Status == "dead"
	})
	must.Len(t, 1, c.Journal().Find("work", harness.Started))
}

func TestADiskPassesAVersionThatNeverStarted(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 2})
	for _, disk := range []string{"sticky", "migrate"} {
		gate := filepath.Join(c.Dir, "gate-"+disk)
		submit := func(version int, node *harness.Agent) {
			group := "ephemeral_disk { " + disk + " = true }\nupdate { max_parallel = 0 }\n"
			if disk == "migrate" {
				group += fmt.Sprintf("constraint {\nattribute = \"${node.unique.name}\"\nvalue = %q\n}", node.Name)
			}
			c.Submit(harness.OneTask(disk, "service", group, "kill_timeout = \"30s\"\n"+harness.ShellTask(fmt.Sprintf(
				`trap 'until test -e %s; do sleep .1; done; exit' INT; echo -n v%d >>local/f; cat local/f; sleep 1000 & wait`, gate, version))))
			c.Await("the placement", func() bool {
				allocs, _, _ := c.API().Jobs().Allocations(disk, false, nil)
				return len(allocs) == version+1
			})
		}
		awaitOutput := func(version uint64) (text string) {
			c.Await("the task's output", func() bool {
				alloc := c.AwaitAllocs(1, disk, "running")[0]
				text = c.Run("alloc", "logs", alloc.ID).Stdout
				return alloc.JobVersion == version && text != ""
			})
			return text
		}
		submit(0, c.Clients()[0])
		awaitOutput(0)
		submit(1, c.Clients()[1])
		submit(2, c.Clients()[1])
		c.Open(disk)
		must.Eq(t, "v0v2", awaitOutput(2))
	}
}

func TestAPlanTooLargeForOneEntryReplacesEachAllocationOnce(t *testing.T) {
	t.Parallel()
	const count = 450
	c := harness.Start(t, harness.Layout{
		Servers: 1, Clients: 1, ServerConfig: `server { heartbeat_grace = "1h" }`,
		ClientConfig: "client {\ncpu_total_compute = 100000\nmemory_total_mb = 100000\ndisk_total_mb = 1000000\ndisk_free_mb = 1000000\n}",
	})
	// The node need not run them.
	c.Clients()[0].Pause()
	var allocs []*api.AllocationListStub
	for version := 1; version <= 2; version++ {
		c.Submit(harness.OneTask("many", "service", fmt.Sprintf("count = %d\nupdate { max_parallel = %[1]d }", count),
			"resources { memory = 10 }\n"+harness.ShellTask(fmt.Sprint("sleep ", version))))
		c.Await("the whole plan", func() bool {
			evals, _, _ := c.API().Jobs().Evaluations("many", nil)
			return len(evals) >= version && !slices.ContainsFunc(evals, func(e *api.Evaluation) bool { return e.Status != api.EvalStatusComplete })
		})
		var err error
		allocs, _, err = c.API().Jobs().Allocations("many", false, nil)
		must.NoError(t, err)
		must.Len(t, version*count, allocs)
	}
	wanted := map[string]bool{}
	for _, alloc := range allocs {
		must.Eq(t, alloc.JobVersion == 1, alloc.DesiredStatus == api.AllocDesiredStatusRun)
		if alloc.JobVersion == 1 {
			wanted[alloc.Name] = true
		}
	}
	must.MapLen(t, count, wanted)
}

func TestPortsOutliveAnUpdateInPlaceAndRestartsInARow(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	starts := c.File("starts", "")
	network := fmt.Sprintf("network {\nport \"fixed\" { static = %d }\nport \"any\" {}\nport \"mapped\" { to = 80 }\n}\nupdate { min_healthy_time = \"10ms\" }\n", harness.Port())
	task := harness.ShellTask(`echo $(env | grep -E '^NOMAD_.*_(fixed|any|mapped)=' | sort) >>` + starts + `; exec sleep 1000`)
	lines := func() []string {
		text, _ := os.ReadFile(starts)
		return slices.Collect(strings.Lines(string(text)))
	}
	c.MustRun("job", "run", c.JobFile(harness.OneTask("web", "service", network, task)))
	c.Await("the first start", func() bool { return len(lines()) == 1 })
	id := c.AwaitAllocs(1, "web", "running")[0].ID
	c.MustRun("job", "run", c.JobFile(harness.OneTask("web", "service", network+`shutdown_delay = "1ms"`, task)))
	for range 3 {
		must.NoError(t, c.API().Allocations().Restart(&api.Allocation{ID: id}, "", nil))
	}
	c.Await("the restarts", func() bool { return c.TaskState(id, "main").Restarts == 3 && len(lines()) > 1 })
	must.Len(t, 1, slices.Compact(lines()))
	must.StrContains(t, lines()[0], "NOMAD_PORT_mapped=80")
	must.StrNotContains(t, lines()[0], ":0 ")
}

func TestASystemJobThatRunsWhereverItShouldIsPlannedAndRunWithoutAnError(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 3})
	excluded, closed := c.Clients()[0], c.Clients()[1]
	c.MustRun("node", "eligibility", "-disable", closed.AwaitNode(api.NodeStatusReady).ID)
	file := c.JobFile(fmt.Sprintf(`job "agent" {
		type = "system"
		constraint {
			attribute = "${node.unique.name}"
			operator  = "!="
			value     = %q
		}
		update { min_healthy_time = "10ms" }
		group "g" {
			task "main" {
				%s
			}
		}
	}`, excluded.Name, c.Probe(harness.Probe{Name: "agent"})))
	for _, command := range []string{"run", "plan", "run"} {
		c.MustRun("job", command, file)
	}
	c.AwaitEvent("agent", harness.Started)
	must.Len(t, 1, c.Journal().Find("agent", harness.Started))
}
