//go:build regression

package takeover

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/internal/takeover"
	"github.com/drover/drover/model"
	"github.com/drover/drover/regression/harness"
)

func (c *cluster) takeoverStatus() (status takeover.Status) {
	c.t.Helper()
	must.NoError(c.t, json.Unmarshal([]byte(c.MustRun("migrate", "status", "-json").Stdout), &status))
	return status
}

func (c *cluster) awaitSwapOf(client *harness.Agent) {
	c.t.Helper()
	c.Await("Drover on "+client.Name, func() bool { return client.AwaitNode("ready").StatusDescription == "" })
}

func TestNodesWaitForTheirSwap(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Servers: 1, Clients: 3, ACLs: true, TLS: true})
	server, first, late, dead := c.Server(), c.Agent("client1"), c.Agent("client2"), c.Agent("client3")
	firstID, lateID, deadID := first.AwaitNode("ready").ID, late.AwaitNode("ready").ID, dead.AwaitNode("ready").ID
	job := func(name, jobType, on, group, task string) string {
		return fmt.Sprintf(`job %q {
			type = %q
			constraint {
				attribute = "${node.unique.name}"
				operator  = "regexp"
				value     = %q
			}
			group "g" {
				%s
				task "t" {
					%s
					%s
				}
			}
		}`, name, jobType, on, group, c.Probe(harness.Probe{Name: name}), task)
	}
	const quick = `update { min_healthy_time = "1ms" }` + "\n"
	// No node of Drover's meets this.
	system := job("system", "system", "client[12]", "constraint {\nattribute = \"${attr.nomad.version}\"\noperator = \"regexp\"\nvalue = \"^[0-9.]+$\"\n}", "")
	stopped := job("stopped", "service", "client2", quick+"service {\nname = \"web\"\nprovider = \"nomad\"\n}", "")
	c.Submit(system)
	c.Submit(job("rolled", "system", "client[12]", "", ""))
	c.AwaitAllocs(2, "system", "running")
	c.AwaitAllocs(2, "rolled", "running")
	c.MustRun("node", "eligibility", "-disable", firstID)
	for name, text := range map[string]string{
		"stopped": stopped,
		"updated": job("updated", "service", "client[12]", quick, ""),
		"sticky":  job("sticky", "service", "client[12]", quick+"ephemeral_disk { sticky = true }", ""),
		"slow":    job("slow", "service", "client2", quick, ""),
		"orphan":  job("orphan", "service", "client[13]", quick, ""),
		"batch":   job("batch", "batch", "client3", "", ""),
	} {
		_, _, err := c.API().Jobs().Register(c.parseJob(text), nil)
		must.NoError(t, err, must.Sprint(name))
	}
	for _, name := range []string{"stopped", "updated", "sticky", "slow", "orphan"} {
		c.Await("the deployment of "+name, func() bool {
			deployment, _, _ := c.API().Jobs().LatestDeployment(name, nil)
			return deployment != nil && deployment.Status == api.DeploymentStatusSuccessful
		})
	}
	for _, name := range []string{"system", "rolled"} {
		c.Await("the deployment of "+name+", if the release makes one", func() bool {
			deployment, _, err := c.API().Jobs().LatestDeployment(name, nil)
			return err == nil && (deployment == nil || deployment.Status == api.DeploymentStatusSuccessful)
		})
	}
	batch := c.AwaitAllocs(1, "batch", "running")[0]
	c.Await("all tasks", func() bool { return len(c.Journal().Alive()) == 10 })
	must.Eq(t, takeover.Unmarked, c.takeoverStatus().Stage)
	c.takeover()
	status := c.takeoverStatus()
	must.Eq(t, takeover.Marked, status.Stage)
	must.Eq(t, 6, status.Nodes[1].Allocations)

	// A node that sends no heartbeat would be down at once.
	server.AddConfig("server {\nmin_heartbeat_ttl = \"100ms\"\nheartbeat_grace = \"100ms\"\nfailover_heartbeat_ttl = \"100ms\"\n}")
	c.swap(server)
	c.Leader()
	c.Submit(job("slow", "service", "client2", "update {\nmin_healthy_time = \"1ms\"\nhealthy_deadline = \"10ms\"\nprogress_deadline = \"1s\"\nauto_revert = true\n}", "kill_timeout = \"10ms\""))
	drain := c.Spawn("node", "drain", "-enable", "-yes", "-deadline=100ms", deadID)
	stop := c.Spawn("job", "stop", "stopped")
	drain.AwaitOutput(model.UnswappedDescription)
	stop.AwaitOutput(`node "client2" to be swapped`)
	var slow *api.Deployment
	c.Await("the progress deadline to be long past", func() bool {
		slow, _, _ = c.API().Jobs().LatestDeployment("slow", nil)
		return slow != nil && slow.JobVersion == 1 && time.Since(slow.TaskGroups["g"].RequireProgressBy) > time.Second
	})
	must.Eq(t, api.DeploymentStatusRunning, slow.Status)
	working, _, err := c.API().Allocations().Info(batch.ID, nil)
	must.NoError(t, err)
	must.Eq(t, api.AllocDesiredStatusRun, working.DesiredStatus)
	must.StrContains(t, c.MustRun("node", "status").Stdout, model.UnswappedDescription)
	must.StrContains(t, c.MustRun("node", "status", lateID).Stdout, model.UnswappedDescription)
	must.StrContains(t, c.Run("alloc", "logs", batch.ID).Stderr, model.NotSwapped)
	must.StrContains(t, c.Run("alloc", "exec", batch.ID, "/bin/true").Stderr, model.NotSwapped)
	c.Await("upstream's clients to be kept waiting", func() bool { return strings.Contains(server.Log(), "keeping upstream's clients waiting") })
	denied := server.Invoke(harness.Invocation{Args: []string{"migrate", "status"}, Env: []string{"NOMAD_TOKEN="}}).Wait()
	must.StrContains(t, denied.Stderr, "needs a token")
	c.MustRun("system", "gc")

	server.AddConfig("server {\nmin_heartbeat_ttl = \"10s\"\nheartbeat_grace = \"1m\"\n}")
	server.Restart()
	c.Leader()
	c.swap(first)
	c.awaitSwapOf(first)
	must.Eq(t, api.NodeSchedulingIneligible, first.AwaitNode("ready").SchedulingEligibility)
	c.MustRun("node", "eligibility", "-enable", firstID)
	c.Submit(system)
	c.Submit(job("sticky", "service", "client[12]", quick+"ephemeral_disk { sticky = true }", `env { V = 2 }`))
	c.Submit(job("everywhere", "sysbatch", "client[12]", "", ""))
	update := c.Spawn("job", "run", c.JobFile(job("updated", "service", "client[12]", quick, `env { V = 2 }`)))
	update.AwaitOutput(`Waiting for node "client2" to be swapped`)
	must.Eq(t, first.Name, c.AwaitEvent("everywhere", harness.Started).Node)
	c.AwaitAllocs(1, "orphan", "pending")
	roll := c.Spawn("job", "run", c.JobFile(job("rolled", "system", "client[12]", quick, `env { V = 2 }`)))
	roll.AwaitOutput(`Waiting for node "client2" to be swapped`)
	must.Eq(t, first.Name, c.AwaitEvents(3, "rolled", harness.Started)[2].Node)

	status = c.takeoverStatus()
	must.Eq(t, takeover.Swapping, status.Stage)
	must.Eq(t, []takeover.Node{{ID: lateID, Name: late.Name, Allocations: 6}, {ID: deadID, Name: dead.Name, Allocations: 2, Draining: true}}, status.Nodes)
	var waiting []string
	for _, job := range status.Jobs {
		waiting = append(waiting, job.ID)
	}
	must.Eq(t, []string{"everywhere", "orphan", "rolled", "slow", "sticky", "stopped", "updated"}, waiting)
	services, _, err := c.API().Services().Get("web", nil)
	must.NoError(t, err)
	must.Len(t, 1, services)
	must.Len(t, 14, c.Journal(), must.Sprint("more has happened than the two jobs' work on the swapped node"))

	dead.PowerOff()
	c.MustRun("node", "purge", deadID)
	must.Eq(t, first.Name, c.AwaitEvents(2, "orphan", harness.Started)[1].Node)

	c.swap(late)
	must.Zero(t, stop.Wait().Code)
	must.Zero(t, update.Wait().Code)
	must.Zero(t, roll.Wait().Code)
	must.Eq(t, late.Name, c.AwaitEvents(4, "rolled", harness.Started)[3].Node)
	for name, on := range map[string]string{"updated": first.Name, "sticky": late.Name} {
		starts := c.AwaitEvents(2, name, harness.Started)
		must.False(t, starts[1].Overlaps(starts[0]), must.Sprint(name))
		must.Eq(t, on, starts[1].Node, must.Sprint(name))
	}
	must.Eq(t, late.Name, c.AwaitEvents(2, "everywhere", harness.Started)[1].Node)
	must.Len(t, 2, c.Journal().Find("system", harness.Started, harness.Signalled))
	for _, alloc := range c.AwaitAllocs(2, "system", "running") {
		must.Eq(t, api.AllocDesiredStatusRun, alloc.DesiredStatus)
	}
	must.StrContains(t, c.MustRun("migrate", "status").Stdout, "The takeover is done")
}

func (c *cluster) parseJob(text string) *api.Job {
	c.t.Helper()
	job, err := c.API().Jobs().ParseHCL(text, false)
	must.NoError(c.t, err)
	return job
}
