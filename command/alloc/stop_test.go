package alloc

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/clitest"
	"github.com/drover/drover/command/internal/lookup"
)

func TestAllocStopWaits(t *testing.T) {
	route := "GET " + lookup.AllocPath(clitest.UUID("a1"))
	for name, tc := range map[string]struct {
		last any
		code int
	}{
		"released":  {clitest.Stopping("a1", clitest.Released), 0},
		"collected": {clitest.HTTPStatus(404), 0},
		"lost":      {clitest.Stopping("a1", clitest.Released, clitest.WithStatus("lost")), 1},
	} {
		t.Run(name, func(t *testing.T) {
			agent := newAgent(t)
			alloc := agent.WithAlloc(clitest.UUID("a1"))
			agent.On(route, alloc, clitest.Stopping("a1"), clitest.HTTPStatus(503), tc.last)
			agent.On("PUT "+lookup.AllocPath(alloc.ID)+"/stop", api.AllocStopResponse{EvalID: clitest.UUID("ee")})
			// The replacement is blocked, and its deployment never ends.
			agent.On("GET /v1/evaluation/"+clitest.UUID("ee"), api.Evaluation{
				Status: "complete", DeploymentID: clitest.UUID("de"), FailedTGAllocs: map[string]*api.AllocationMetric{"g": {}},
			})
			agent.On("GET /v1/deployment/"+clitest.UUID("de"), api.Deployment{Status: "running"})
			agent.Run("alloc stop a1").Is(t, tc.code, `Waiting for allocation "a1000000" to stop`)
			must.Len(t, 4, agent.Received(route))
		})
	}
}

func TestAllocStopDetach(t *testing.T) {
	agent := newAgent(t)
	route := "PUT " + lookup.AllocPath(agent.WithAlloc(clitest.UUID("a1")).ID) + "/stop"
	agent.On(route, api.AllocStopResponse{EvalID: clitest.UUID("ee")})
	must.Eq(t, clitest.UUID("ee")+"\n", agent.Run("alloc stop -detach -no-shutdown-delay a1").Is(t, 0).Out)
	must.Eq(t, "true", agent.Received(route)[0].URL.Query().Get("no_shutdown_delay"))
}
