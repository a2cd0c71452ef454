//go:build regression

package takeover

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestThreeAgentsThatAreServerAndClient(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Combined: 3, ACLs: true, TLS: true,
		Config: quickVotes + "server {\nmin_heartbeat_ttl = \"1s\"\nheartbeat_grace = \"10s\"\nfailover_heartbeat_ttl = \"30s\"\n}"})
	web := func(version int) string {
		return fmt.Sprintf(`job "web" {
			group "g" {
				count = 3
				spread { attribute = "${node.unique.name}" }
				update {
					canary           = 1
					max_parallel     = 3
					min_healthy_time = "1ms"
				}
				network {
					port "http" {}
				}
				service {
					name     = "web"
					port     = "http"
					provider = "nomad"
				}
				task "t" {
					%s
					env { VERSION = %d }
				}
			}
		}`, c.Probe(harness.Probe{Name: "web", Port: "http"}), version)
	}
	deployment := func(version uint64, status string, healthy int) (found *api.Deployment) {
		t.Helper()
		c.Await(fmt.Sprintf("the deployment of version %d to be %s", version, status), func() bool {
			found, _, _ = c.API().Jobs().LatestDeployment("web", nil)
			return found != nil && found.JobVersion == version && found.Status == status && found.TaskGroups["g"].HealthyAllocs == healthy
		})
		return found
	}
	services := func() (ids []string) {
		listed, _, _ := c.API().Services().Get("web", nil)
		for _, service := range listed {
			ids = append(ids, service.ID)
		}
		return ids
	}
	c.voterAddresses()
	c.Submit(web(0))
	c.Submit(fmt.Sprintf("job \"system\" {\ntype = \"system\"\ngroup \"g\" {\ntask \"t\" {\n%s\n}\n}\n}", c.Probe(harness.Probe{Name: "system"})))
	deployment(0, api.DeploymentStatusSuccessful, 3)
	c.Submit(web(1))
	canary := deployment(1, api.DeploymentStatusRunning, 1)
	allocs := slices.Concat(c.AwaitAllocs(4, "web", "running"), c.AwaitAllocs(3, "system", "running"))
	c.Await("all tasks and services", func() bool { return len(c.Journal().Alive()) == 7 && len(services()) == 4 })
	registered := services()

	workers := c.schedulers()
	c.takeover()
	c.takeover()
	must.Zero(t, c.schedulers())
	must.False(t, c.brokerIsPaused())
	c.MustRun("migrate", "rollback")
	must.Eq(t, workers, c.schedulers())
	must.False(t, c.isMarked())
	c.takeover()

	// A new leader would give every node longer.
	second := c.Leader()
	others := slices.DeleteFunc(c.Servers(), func(a *harness.Agent) bool { return a == second })
	first, third := others[0], others[1]
	firstID := first.AwaitNode("ready").ID
	c.Await("the marker on "+first.Name, func() bool {
		marker, _, _ := first.API().Variables().Peek("drover/takeover", &api.QueryOptions{AllowStale: true})
		latest, _, _ := second.API().Variables().Peek("drover/takeover", nil)
		return marker != nil && latest != nil && marker.ModifyIndex == latest.ModifyIndex
	})
	c.swap(first)
	c.Await("upstream to take the first node for down", func() bool {
		node, _, err := second.API().Nodes().Info(firstID, nil)
		return err == nil && node.Status == api.NodeStatusDown
	})
	c.acknowledged(third, "meanwhile")
	submitted := third.Run("job", "run", "-detach", c.JobFile(harness.OneTask("meanwhile", "service", "", c.Probe(harness.Probe{Name: "meanwhile"}))))
	must.Zero(t, submitted.Code, must.Sprint(submitted))

	c.swap(second)
	c.mustHaveVariables(first, "meanwhile")
	c.AwaitEvent("meanwhile", harness.Started)
	c.swap(third)
	c.awaitTakenOver()
	c.voterAddresses()
	c.Await("upstream's helpers to go", func() bool { return len(c.helpers()) == 0 })
	must.Len(t, 8, c.Journal(), must.Sprint("more has happened than one start of each task"))
	must.Len(t, 8, c.Journal().Alive())
	must.SliceContainsAll(t, registered, services())
	now, _, err := c.API().Allocations().List(nil)
	must.NoError(t, err)
	must.Len(t, len(allocs)+1, now)
	for _, alloc := range allocs {
		must.True(t, slices.ContainsFunc(now, func(a *api.AllocationListStub) bool {
			return a.ID == alloc.ID && a.ClientStatus == api.AllocClientStatusRunning && a.DesiredStatus == api.AllocDesiredStatusRun
		}), must.Sprint(alloc.Name))
	}

	c.MustRun("deployment", "promote", "-detach", canary.ID)
	must.Eq(t, canary.ID, deployment(1, api.DeploymentStatusSuccessful, 3).ID)
	c.AwaitEvents(3, "web", harness.Exited)
	must.Len(t, 6, c.AwaitEvents(6, "web", harness.Started))
	must.StrContains(t, c.MustRun("migrate", "status").Stdout, "The takeover is done")
}
