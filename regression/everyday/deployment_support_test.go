package everyday

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// webJob is a version of the service "web". Each version has a probe of its own name.
type webJob struct {
	probe               harness.Probe
	count               int
	update, group, task string // more HCL for each
}

func webVersion(probe string, count int, update ...string) webJob {
	return webJob{probe: harness.Probe{Name: probe}, count: count, update: strings.Join(update, "\n")}
}

// crashing makes the version's task exit 1 at once, for good.
func (j webJob) crashing() webJob {
	j.probe.RunFor, j.probe.ExitCode = 1, 1
	return j
}

func (j webJob) file(c *harness.Cluster) string {
	if !strings.Contains(j.update, "min_healthy_time") {
		j.update += "\nmin_healthy_time = \"50ms\""
	}
	return c.JobFile(fmt.Sprintf(`job "web" {
  update {
    %s
  }
  group "g" {
    count = %d
    restart {
      attempts = 0
      mode     = "fail"
    }
    %s
    task "main" {
      kill_timeout = "1s"
      %s
      %s
    }
  }
}`, j.update, j.count, j.group, j.task, c.Probe(j.probe)))
}

// deploy runs the version until its deployment has succeeded.
// deploy also waits for the probes, which can count as healthy before they handle signals.
func (j webJob) deploy(c *harness.Cluster) {
	c.MustRun("job", "run", j.file(c))
	c.Await("the probes of "+j.probe.Name, func() bool { return len(c.Journal().Alive().Find(j.probe.Name, harness.Started)) >= j.count })
}

func (j webJob) submit(c *harness.Cluster) { c.MustRun("job", "run", "-detach", j.file(c)) }

// awaitDeployment waits until the deployment of a version of "web" has the status, and that many healthy allocations.
func awaitDeployment(c *harness.Cluster, version uint64, status string, healthy int) (found *api.Deployment) {
	c.Await(fmt.Sprintf("version %d to be %s with %d healthy", version, status, healthy), func() bool {
		all, _, _ := c.API().Jobs().Deployments("web", false, nil)
		for _, d := range all {
			if d.JobVersion == version && d.Status == status && d.TaskGroups["g"].HealthyAllocs == healthy {
				found = d
			}
		}
		return found != nil
	})
	return found
}

// awaitProbes waits until exactly so many copies of each probe are alive.
func awaitProbes(c *harness.Cluster, want map[string]int) {
	c.Await(fmt.Sprint("the live probes to be ", want), func() bool {
		alive := map[string]int{}
		for _, e := range c.Journal().Alive() {
			alive[e.Probe]++
		}
		return fmt.Sprint(alive) == fmt.Sprint(want)
	})
}

func timesStarted(c *harness.Cluster, probe string) int {
	return len(c.Journal().Find(probe, harness.Started))
}

func mustExit(t *testing.T, result harness.Result, code int, says ...string) {
	t.Helper()
	must.Eq(t, code, result.Code, must.Sprint(result))
	for _, text := range says {
		must.StrContains(t, result.Output(), text)
	}
}
