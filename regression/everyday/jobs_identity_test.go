package everyday

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestJobsOfOneNameAreScheduledInEachNamespace(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1})
	c.MustRun("namespace", "apply", "prod")
	for _, namespace := range []string{"default", "prod"} {
		in := fmt.Sprintf("namespace = %q", namespace)
		c.Submit(probeJob{Probe: probeNamed("web"), job: in, group: `migrate { min_healthy_time = "0s" }`}.text(c))
		c.Submit(probeJob{Probe: probeNamed("proxy"), job: in, kind: api.JobTypeSystem}.text(c))
	}
	c.AwaitEvents(2, "web", harness.Started)
	c.AwaitEvents(2, "proxy", harness.Started)

	c.MustRun("node", "drain", "-enable", "-yes", "-detach", readyNodeID(c.Clients()[0]))
	c.AwaitEvents(2, "web", harness.Exited)
	joined := c.AddClient("")
	for _, name := range []string{"web", "proxy"} {
		for _, started := range c.AwaitEvents(4, name, harness.Started)[2:] {
			must.Eq(t, joined.Name, started.Node)
		}
	}
}

func TestOnlyAChangeMakesAVersionAndOnlyItsDeploymentMakesItStable(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Combined: 1, ACLs: true})
	file := func(version string) string {
		return c.JobFile(fmt.Sprintf(`job "web" {
			datacenters = ["dc*"]
			update { health_check = "manual" }
			group "g" {
				scaling { max = 3 }
				network {
					port "a" {}
					port "b" {}
				}
				service {
					name     = "web"
					provider = "nomad"
					port     = "a"
				}
				service {
					name     = "web"
					provider = "nomad"
					port     = "b"
				}
				task "main" {
					env { VERSION = %q }
					dynamic "template" {
						for_each = ["SIGHUP", "SIGUSR1", "SIGUSR2"]
						content {
							data          = "text"
							destination   = "local/${template.value}"
							change_mode   = "signal"
							change_signal = template.value
						}
					}
					%s
				}
			}
		}`, version, c.Probe(probeNamed("web"))))
	}
	read := func() *api.Job {
		job, _, err := c.API().Jobs().Info("web", nil)
		must.NoError(t, err)
		return job
	}
	// approve lets the deployment of the version succeed.
	approve := func(version uint64) {
		c.Await("the version to be stable", func() bool {
			deployment, _, _ := c.API().Jobs().LatestDeployment("web", nil)
			if deployment != nil && deployment.JobVersion == version {
				allocs, _, _ := c.API().Deployments().Allocations(deployment.ID, nil)
				for _, alloc := range allocs {
					_, _, _ = c.API().Deployments().SetAllocHealth(deployment.ID, []string{alloc.ID}, nil, nil) // refused once it has ended
				}
			}
			return *read().Stable
		})
	}

	first := file("0")
	c.MustRun("job", "run", "-detach", first)
	approve(0)
	// Upstream finds a change in the scaling block.
	if onDrover(c) {
		other := "-token=" + c.Token("submit", `namespace "default" { policy = "write" }`).SecretID
		must.StrNotContains(t, c.MustRun("job", "plan", other, first).Stdout, "+/-")
		c.MustRun("job", "run", "-detach", other, first)
		must.Eq(t, 0, *read().Version)
	}

	c.MustRun("job", "run", "-detach", file("1"))
	c.MustRun("job", "revert", "-detach", "web", "0")
	must.Eq(t, 2, *read().Version)
	must.False(t, *read().Stable)
	approve(2)
}
