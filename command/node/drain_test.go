package node

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/clitest"
)

var (
	drainedNode = clitest.UUID("dd")
	nodeRoute   = "GET /v1/node/" + drainedNode
	drainRoute  = "PUT /v1/node/" + drainedNode + "/drain"
)

// withDrain makes the agent know a node whose drain has the status by the time that it is followed.
func withDrain(t *testing.T, status api.DrainStatus) *clitest.Agent {
	agent := newAgent(t)
	node := api.Node{ID: drainedNode, Status: "ready", LastDrain: &api.DrainMetadata{Status: status}}
	agent.On("GET /v1/nodes", []api.NodeListStub{{ID: drainedNode}})
	agent.On(nodeRoute, node)
	agent.On(drainRoute, api.NodeDrainUpdateResponse{})
	agent.On(nodeRoute+"/allocations", []drainAlloc{})
	return agent
}

func TestDrainRequests(t *testing.T) {
	none := map[string]string{}
	for flags, want := range map[string]api.DrainOptions{
		"-enable -detach":                         {DrainSpec: &api.DrainSpec{Deadline: time.Hour}, Meta: none},
		"-enable -force -ignore-system":           {DrainSpec: &api.DrainSpec{Deadline: -time.Second, IgnoreSystemJobs: true}, Meta: none},
		"-enable -no-deadline -m why -meta a=b=c": {DrainSpec: &api.DrainSpec{}, Meta: map[string]string{"message": "why", "a": "b=c"}},
		"-disable -m why":                         {MarkEligible: true, Meta: map[string]string{"cancel_message": "why"}},
		"-disable -keep-ineligible":               {Meta: none},
	} {
		agent := withDrain(t, api.DrainStatusComplete)
		agent.Run("node drain "+flags, drainedNode).Is(t, 0, "drain strategy")
		var got api.DrainOptions
		must.NoError(t, json.Unmarshal(agent.Received(drainRoute)[0].Body, &got))
		must.Eq(t, want, got, must.Sprint(flags))
	}
}

func TestDrainRefusals(t *testing.T) {
	agent := withDrain(t, api.DrainStatusComplete)
	for _, flags := range []string{
		"", "-enable -disable", "-enable -self", "-enable -monitor", "-monitor -force", "-disable -force",
		"-enable -force -no-deadline", "-enable -force -deadline 1s", "-enable -deadline 0s",
	} {
		must.NotEq(t, "", agent.Run("node drain "+flags, drainedNode).Is(t, 1).Err)
	}
	agent.Stdin = "n\n"
	agent.Run("node drain -enable dd").Is(t, 0, "Are you sure", "Cancelling")
	must.SliceEmpty(t, agent.Received(drainRoute))
}

func TestDrainMonitorOutlastsAnEarlyComplete(t *testing.T) {
	agent := withDrain(t, api.DrainStatusComplete)
	var alloc drainAlloc
	alloc.ID, alloc.Job.Type, alloc.DesiredStatus, alloc.ClientStatus = clitest.UUID("a1"), "system", "stop", "running"
	agent.On(nodeRoute+"/allocations", []drainAlloc{alloc})
	agent.InterruptWhenHeld = nodeRoute + "/allocations"
	r := agent.Run("node drain -enable", drainedNode).Is(t, 1, "Wave 2, system jobs: 1 allocation", "stays in force")
	must.StrNotContains(t, r.Out, "complete")
}

func TestDrainMonitorFailsOnACancelledDrain(t *testing.T) {
	withDrain(t, api.DrainStatusCanceled).Run("node drain -enable", drainedNode).Is(t, 1, "was cancelled")
}

func TestDrainSaysThatAServiceWaitsForItsGroupsHealth(t *testing.T) {
	var alloc drainAlloc
	alloc.Job.Type = api.JobTypeService
	alloc.DesiredStatus, alloc.ClientStatus = api.AllocDesiredStatusRun, api.AllocClientStatusRunning
	must.StrContains(t, alloc.waitsFor(), "more of its group to be healthy")
}
