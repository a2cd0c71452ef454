package command

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

var (
	drainedNode = uuid("dd")
	nodeRoute   = "GET /v1/node/" + drainedNode
	drainRoute  = "PUT /v1/node/" + drainedNode + "/drain"
)

// withDrain makes the agent know a node whose drain has the status by the time that it is followed.
func withDrain(t *testing.T, status api.DrainStatus) *fakeAgent {
	agent := newFakeAgent(t)
	node := api.Node{ID: drainedNode, Status: "ready", LastDrain: &api.DrainMetadata{Status: status}}
	agent.on("GET /v1/nodes", []api.NodeListStub{{ID: drainedNode}})
	agent.on(nodeRoute, node)
	agent.on(drainRoute, api.NodeDrainUpdateResponse{})
	agent.on(nodeRoute+"/allocations", []drainAlloc{})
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
		agent.run("node drain "+flags, drainedNode).is(t, 0, "drain strategy")
		var got api.DrainOptions
		must.NoError(t, json.Unmarshal(agent.received(drainRoute)[0].body, &got))
		must.Eq(t, want, got, must.Sprint(flags))
	}
}

func TestDrainRefusals(t *testing.T) {
	agent := withDrain(t, api.DrainStatusComplete)
	for _, flags := range []string{
		"", "-enable -disable", "-enable -self", "-enable -monitor", "-monitor -force", "-disable -force",
		"-enable -force -no-deadline", "-enable -force -deadline 1s", "-enable -deadline 0s",
	} {
		must.NotEq(t, "", agent.run("node drain "+flags, drainedNode).is(t, 1).err)
	}
	agent.stdin = "n\n"
	agent.run("node drain -enable dd").is(t, 0, "Are you sure", "Cancelling")
	must.SliceEmpty(t, agent.received(drainRoute))
}

func TestDrainMonitorOutlastsAnEarlyComplete(t *testing.T) {
	agent := withDrain(t, api.DrainStatusComplete)
	var alloc drainAlloc
	alloc.ID, alloc.Job.Type, alloc.DesiredStatus, alloc.ClientStatus = uuid("a1"), "system", "stop", "running"
	agent.on(nodeRoute+"/allocations", []drainAlloc{alloc})
	agent.interruptWhenHeld = nodeRoute + "/allocations"
	r := agent.run("node drain -enable", drainedNode).is(t, 1, "Wave 2, system jobs: 1 allocation", "stays in force")
	must.StrNotContains(t, r.out, "complete")
}

func TestDrainMonitorFailsOnACancelledDrain(t *testing.T) {
	withDrain(t, api.DrainStatusCanceled).run("node drain -enable", drainedNode).is(t, 1, "was cancelled")
}
