package routes_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

func TestEveryAgentReachesEveryNode(t *testing.T) {
	server := startServer(t)
	owner, nodeID := server.addClient()
	owner.run("web", "", "")
	alloc := owner.awaitFirst("allocations?filter=ClientStatus==running")
	other, _ := server.addClient()
	logs := "client/fs/logs/" + alloc + "?task=t&type=stdout&plain=true"
	owner.await("output", func() bool { return owner.call("GET", logs, "").body != "" })

	for name, e := range map[string]*endpoint{"server": server, "owner": owner, "other": other} {
		got := e.call("GET", logs, "")
		test.Eq(t, "hello\n", got.body, test.Sprint(name))
		test.Eq(t, []string{"blue"}, got.header.Values("X-Team"))
		test.Eq(t, []string{server.rpc}, get[[]string](e, "agent/servers"))
		test.Eq(t, `unknown task name "x"`, e.call("GET", "client/fs/logs/"+alloc+"?task=x&type=stdout", "").body)
		test.Eq(t, http.StatusNotFound, e.call("PUT", "client/allocation/none/restart", "{}").status)
		test.StrContains(t, e.call("PUT", "client/allocation/"+alloc+"/signal", `{"Task":"x","Signal":"CONT"}`).body, "Task not found")

		_, err := e.Nodes().Meta().Apply(&api.NodeMetaApplyRequest{NodeID: nodeID, Meta: map[string]*string{"via": &name}}, nil)
		must.NoError(t, err)
		test.Eq(t, name, get[api.NodeMetaResponse](owner, "client/metadata").Meta["via"])
	}
}

func TestFollowingLogs(t *testing.T) {
	e := startServer(t)
	e.addClient()
	e.run("web", "", "")
	alloc := e.awaitFirst("allocations?filter=ClientStatus==running")
	response, err := transport.RoundTrip(e.request("GET", "client/fs/logs/"+alloc+"?task=t&type=stdout&follow=true", ""))
	must.NoError(t, err)
	defer response.Body.Close()

	frames, text := json.NewDecoder(response.Body), ""
	for beat := false; text == "" || !beat; {
		var frame api.StreamFrame
		must.NoError(t, frames.Decode(&frame))
		text, beat = text+string(frame.Data), frame.IsHeartbeat()
	}
	must.Eq(t, "hello\n", text)
}

func TestFiltersReadWholeObjects(t *testing.T) {
	e := startServer(t)
	_, nodeID := e.addClient()
	e.run("web", "", "")
	alloc := e.awaitFirst("allocations?filter=ClientStatus==running")
	filtered := func(list, expression string) []string { return e.ids(list + "?filter=" + url.QueryEscape(expression)) }
	must.Eq(t, []string{alloc}, filtered("allocations", `Job.Type == service and TaskStates.t.State == running`))
	must.SliceEmpty(t, filtered("allocations", `Released == true`))
	must.Eq(t, []string{nodeID}, filtered("nodes", `Attributes["kernel.name"] == linux`))
	must.Len(t, 1, filtered("deployments", `TaskGroups.g.DesiredTotal == 1`))
	// A comparison with null is the caller's mistake, not the server's.
	must.Eq(t, http.StatusBadRequest, e.call("GET", "allocations?filter=DesiredTransition.Migrate==true", "").status)
}

func TestDrainingANode(t *testing.T) {
	e := startServer(t)
	_, nodeID := e.addClient()
	e.run("web", "", "")
	alloc := e.awaitFirst("allocations?filter=ClientStatus==running")
	_, err := e.Nodes().UpdateDrain(nodeID, &api.DrainSpec{Deadline: -1}, false, nil)
	must.NoError(t, err)
	e.await("the drain", func() bool { return !get[api.Node](e, "node/"+nodeID).Drain })
	must.Eq(t, []object{{ID: alloc, ClientStatus: "complete", Released: true}}, get[[]object](e, "node/"+nodeID+"/allocations"))
	must.Eq(t, api.NodeSchedulingIneligible, get[api.Node](e, "node/"+nodeID).SchedulingEligibility)

	_, err = e.Nodes().ToggleEligibility(nodeID, true, nil)
	must.NoError(t, err)
	must.NotEq(t, alloc, e.awaitFirst("allocations?filter=ClientStatus==running"))
}

func TestTheFirstAgentRefusesALargeBody(t *testing.T) {
	t.Parallel()
	node, _ := startServer(t).addClient()
	// Only a snapshot may be larger.
	for path, wanted := range map[string]bool{"jobs": false, "operator/snapshot": true} {
		asked := make(chan struct{}, 2)
		request := node.request("PUT", path, strings.Repeat(" ", 16<<20+1))
		request.Header.Set("Expect", "100-continue")
		trace := &httptrace.ClientTrace{Got100Continue: func() { asked <- struct{}{} }}
		response, err := transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(t.Context(), trace)))
		test.Eq(t, wanted, len(asked) > 0, test.Sprint(path))
		test.Eq(t, !wanted, err == nil && response.StatusCode == http.StatusRequestEntityTooLarge, test.Sprint(path, err))
		if err == nil {
			response.Body.Close()
		}
	}
}
