package job

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/clitest"
	"github.com/drover/drover/command/internal/lookup"
)

func TestPlanOfAnUnchangedJobExitsZero(t *testing.T) {
	launch := &api.PlanAnnotations{DesiredTGUpdates: map[string]*api.DesiredUpdates{"g": {Place: 1}}}
	for _, block := range []string{`periodic { crons = ["@daily"] }`, "parameterized {}", `type = "service"`} {
		for change, code := range map[string]int{"None": 0, "Edited": 1, "Added": 1} {
			agent := plannedAgent(t, &api.JobPlanResponse{Annotations: launch, Diff: &api.JobDiff{Type: change, ID: "web"}})
			agent.Stdin = "job \"web\" {\n" + block + "\n}"
			agent.Run("job plan -").Is(t, code, `Job: "web"`)
			must.StrNotContains(t, agent.Run("job plan -diff=false -").Is(t, code).Out, `Job: "web"`)
			must.StrContains(t, string(agent.Received("PUT /v1/job/web/plan")[1].Body), `"Diff":true`)
		}
	}
}

// askingRestart asks between batches, which the command itself does only on a terminal.
type askingRestart struct{ jobRestart }

func (o *askingRestart) Run(c *cli.Call, _ []string) error {
	o.askEachTime = true
	return o.restartInBatches(c, clitest.Job("web"), []*lookup.AllocStub{runningSince("a", 1), runningSince("b", 1)})
}

func TestRestartThatIsCanceledBetweenBatchesFails(t *testing.T) {
	command := &cli.Command{Name: "restart", New: func() cli.Runner { return new(askingRestart) }}
	agent := clitest.NewAgent(t, cli.App{Commands: []*cli.Command{command}}.Run)
	agent.On("GET /v1/job/web/deployment", api.Deployment{Status: "successful"})
	agent.On("GET "+lookup.AllocPath("a"), runningSince("a", 1), runningSince("a", 2))
	agent.On(restartRoute("a"), struct{}{})
	agent.Stdin = "n\n"
	agent.Run("restart").Is(t, 1, "Job restart canceled", "1 allocation of 2 not restarted")
}
