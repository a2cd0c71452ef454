package job

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/clitest"
	"github.com/drover/drover/command/internal/lookup"
)

func TestJobStatusOfAStoppingJob(t *testing.T) {
	agent := newAgent(t)
	agent.On("GET /v1/job/web", clitest.Job("web", func(j *lookup.JobInfo) {
		j.Stop, j.WaitingFor, j.Datacenters, j.SubmitTime = new(true), "1 allocation to stop", []string{"a", "b"}, new(int64(time.Hour))
	}))
	agent.On("GET /v1/job/web/summary", api.JobSummary{Summary: map[string]api.TaskGroupSummary{"g": {Running: 1}}})
	agent.On(clitest.WebAllocs, clitest.List(clitest.Stopping("a1")))
	agent.On("GET /v1/job/web/evaluations", []api.Evaluation{{Status: "blocked", CreateIndex: 2}, {FailedTGAllocs: unplaced(), CreateIndex: 1}})
	agent.On("GET /v1/job/web/deployment", api.Deployment{
		ID: clitest.UUID("de"), Status: "cancelled",
		TaskGroups: map[string]*api.DeploymentState{"g": {DesiredTotal: 2, DesiredCanaries: 1}, "h": {DesiredTotal: 1}},
	})
	must.Eq(t, `ID            = web
Name          = web
Submit Date   = 1970-01-01T01:00:00Z
Type          = service
Priority      = 0
Datacenters   = a,b
Namespace     = default
Node Pool     = <none>
Status        = stopping
Waiting For   = 1 allocation to stop
Periodic      = false
Parameterized = false

Summary
Task Group  Queued  Starting  Running  Failed  Complete  Lost  Unknown
g           0       0         1        0       0         0     0

Placement Failure
Task Group "g":
  * Resources exhausted on 1 nodes
  * Dimension "memory" exhausted on 1 nodes

Latest Deployment
ID          = de000000
Status      = cancelled
Description = <none>

Deployed
Task Group  Promoted  Desired  Canaries  Placed  Healthy  Unhealthy
g           false     2        1         0       0        0
h           N/A       1        0         0       0        0

Allocations
ID        Node ID   Task Group  Version  Desired  Status   Created  Modified
a1000000  dd000000  <none>      0        stop     running  <none>   <none>
`, agent.Run("job status web").Is(t, 0).Out)

	agent.Run("job status -t {{range.}}{{range.Allocations}}{{.ID|sprig_upper}}:{{.Released}}{{end}}{{end}} web").Is(t, 0, clitest.UUID("A1")+":false")
	agent.Run("job allocs -json web").Is(t, 0, `"Released": false`, `"ClientStatus": "running"`)
	agent.Run("job allocs -json -t x web").Is(t, 1, "not allowed")
	must.StrNotContains(t, agent.Run("job inspect web").Is(t, 0, `"Job": {`).Out, "WaitingFor")
}

func TestJobPrefixes(t *testing.T) {
	agent := newAgent(t)
	agent.On("GET /v1/jobs", []api.JobListStub{{ID: "a/b c", Namespace: "n1"}, {ID: "a/b c2", Namespace: "n2", Stop: true, Status: "dead"}})
	agent.On("GET /v1/job/a/b c", clitest.Job("a/b c"))
	agent.Run("job status -short -namespace *", "a/b c").Is(t, 0, "= a/b c\n")
	must.Eq(t, "/v1/job/a%2Fb%20c?namespace=n1", agent.Received("GET /v1/job/a/b c")[0].RequestURI)

	r := agent.Run("job status a").Is(t, 1, `Prefix "a" matched multiple jobs`, "dead (stopped)")
	must.Eq(t, "", r.Out)
}
