package command

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

const (
	stopIndex = 100
	webAllocs = "GET /v1/job/web/allocations"
)

// stopping is an allocation, as Drover lists it, that the stop has just reached.
func stopping(id string, edits ...func(*allocStub)) *allocStub {
	a := &allocStub{
		api.AllocationListStub{
			ID: uuid(id), NodeID: uuid("dd"), NodeName: "node-1", DesiredStatus: "stop", ClientStatus: "running",
			CreateIndex: 10, ModifyIndex: stopIndex,
		},
		allocProgress{Released: new(false)},
	}
	for _, edit := range edits {
		edit(a)
	}
	return a
}

func released(a *allocStub)     { a.ClientStatus, a.Released = "complete", new(true) }
func fromUpstream(a *allocStub) { a.Released = nil }
func stillWanted(a *allocStub)  { a.DesiredStatus = "run" }

func withStatus(status string) func(*allocStub) {
	return func(a *allocStub) { a.ClientStatus = status }
}

func list(allocs ...*allocStub) []*allocStub { return append([]*allocStub{}, allocs...) }

// stoppable makes the agent accept a stop of the job, and then list its allocations as scripted.
func (f *fakeAgent) stoppable(job string, listings ...any) {
	f.on("GET /v1/job/"+job, fakeJob(job))
	f.on("DELETE /v1/job/"+job, api.JobDeregisterResponse{EvalID: uuid("ee"), JobModifyIndex: stopIndex})
	f.on("GET /v1/evaluation/"+uuid("ee"), api.Evaluation{ID: uuid("ee"), Status: "complete", DeploymentID: uuid("de")})
	f.on("GET /v1/deployment/"+uuid("de"), api.Deployment{Status: "cancelled"})
	f.on("GET /v1/job/"+job+"/allocations", listings...)
}

func TestJobStopWaits(t *testing.T) {
	// In each case only the last listing may end the wait, and it must.
	cases := map[string]struct {
		listings []any
		code     int
		says     []string
	}{
		"until the last allocation is released": {
			listings: []any{
				list(stopping("a1"), stopping("a2", func(a *allocStub) { a.WaitingFor = "task t to exit" })),
				list(stopping("a1", released), stopping("a2")),
				list(stopping("a1", released), stopping("a2", released)),
			},
			says: []string{"waiting for task t to exit", `"a1000000" has stopped`, `"a2000000" has stopped`, "confirmed"},
		},
		"past a terminal status that is not released": {
			listings: []any{list(stopping("a1", withStatus("complete"))), list(stopping("a1", released))},
		},
		"for a terminal status on upstream": {
			listings: []any{
				list(stopping("a1", fromUpstream), stopping("a2", fromUpstream)),
				list(stopping("a1", fromUpstream, withStatus("complete")), stopping("a2", fromUpstream, withStatus("failed"))),
			},
		},
		"for an allocation made by the stop's own index, but none after": {
			listings: []any{
				list(stopping("a1", func(a *allocStub) { a.CreateIndex = stopIndex })),
				list(stopping("a1", released), stopping("b1", stillWanted, func(a *allocStub) { a.CreateIndex = stopIndex + 1 })),
			},
		},
		"through server errors and lost connections": {
			listings: []any{list(stopping("a1")), httpStatus(500), hangUp{}, httpStatus(429), list(stopping("a1")), list(stopping("a1", released))},
			says:     []string{"Retrying"},
		},
		"until an allocation vanishes": {
			listings: []any{list(stopping("a1"), stopping("a2", released)), list(stopping("a2", released))},
			says:     []string{`"a1000000" has stopped`},
		},
		"until the job vanishes": {listings: []any{list(stopping("a1")), httpStatus(404)}},
		"for the reachable ones, then names the lost": {
			listings: []any{
				list(stopping("a1"), stopping("a2")),
				list(stopping("a1", released, withStatus("lost")), stopping("a2")),
				list(stopping("a1", released, withStatus("lost")), stopping("a2", released)),
			},
			code: 1,
			says: []string{"a node does not answer", `* Allocation "a1000000" on node "dd000000" (node-1): status is "lost"`},
		},
		"and takes unknown for no answer": {
			listings: []any{list(stopping("a1")), list(stopping("a1", withStatus("unknown")))},
			code:     1,
			says:     []string{`status is "unknown"`, "stays in force"},
		},
		"and takes lost for no answer on upstream": {
			listings: []any{list(stopping("a1", fromUpstream, withStatus("lost")))},
			code:     1,
		},
		"also when the stop is repeated": {
			listings: []any{list(stopping("a1", released, withStatus("lost"), func(a *allocStub) { a.ModifyIndex = stopIndex - 1 }))},
			code:     1,
			says:     []string{`* Allocation "a1000000"`},
		},
		"but only warns of one that was lost and replaced before": {
			listings: []any{list(stopping("a1", released, withStatus("lost"), func(a *allocStub) { a.ModifyIndex, a.NextAllocation = stopIndex-1, "a2" }))},
			says:     []string{"before this stop"},
		},
		"until it is refused": {
			listings: []any{list(stopping("a1")), httpStatus(403)},
			code:     1,
			says:     []string{"403", `* Allocation "a1000000"`},
		},
	}
	for name, tc := range cases {
		for _, command := range []string{"job stop web", "stop -purge web"} {
			t.Run(name+"/"+command, func(t *testing.T) {
				agent := newFakeAgent(t)
				agent.stoppable("web", tc.listings...)
				agent.run(command).is(t, tc.code, tc.says...)
				must.Len(t, len(tc.listings), agent.received(webAllocs))
				must.Eq(t, "true", agent.received(webAllocs)[0].URL.Query().Get("all"))
			})
		}
	}
}

func TestJobStopBlocksAndDoesNotPoll(t *testing.T) {
	agent := newFakeAgent(t)
	agent.stoppable("web", list(stopping("a1")), list(stopping("a1")), list(stopping("a1", released)))
	agent.run("job stop web").is(t, 0)
	var indexes []string
	for _, r := range agent.received(webAllocs) {
		indexes = append(indexes, r.URL.Query().Get("index"))
	}
	must.Eq(t, []string{"", "1", "2"}, indexes)
}

func TestJobStopWaitsWithoutAnEvaluation(t *testing.T) {
	agent := newFakeAgent(t)
	agent.stoppable("web", list(stopping("a1")), list(stopping("a1", released)))
	agent.on("DELETE /v1/job/web", api.JobDeregisterResponse{JobModifyIndex: stopIndex})
	agent.run("job stop web").is(t, 0, "has stopped")
}

func TestStopOvertakenOnUpstreamEnds(t *testing.T) {
	agent := newFakeAgent(t)
	kept := list(stopping("a1", fromUpstream, stillWanted))
	agent.stoppable("web", kept, kept)
	agent.on("GET /v1/job/web", fakeJob("web"),
		fakeJob("web", func(j *jobInfo) { j.Stop, j.JobModifyIndex = new(true), new(uint64(stopIndex)) }),
		fakeJob("web", func(j *jobInfo) { j.JobModifyIndex = new(uint64(stopIndex + 1)) }))
	agent.run("job stop web").is(t, 0, "kept by a later run")
}

func TestJobStopInterrupted(t *testing.T) {
	evalRoute := "GET /v1/evaluation/" + uuid("ee")
	for _, held := range []string{webAllocs, evalRoute} {
		t.Run(held, func(t *testing.T) {
			agent := newFakeAgent(t)
			agent.stoppable("web", list(stopping("a1")))
			if held == evalRoute {
				agent.on(evalRoute, api.Evaluation{Status: "pending"})
			}
			agent.interruptWhenHeld = held
			r := agent.run("job stop web").is(t, 1)
			must.Eq(t, `Could not confirm that job "web" has stopped: interrupted
  * Allocation "a1000000" on node "dd000000" (node-1): stopping
The stop stays in force.
`, r.err)
		})
	}
}

func TestJobStopTimeout(t *testing.T) {
	agent := newFakeAgent(t)
	agent.stoppable("web", list(stopping("a1")))
	// However short the timeout, the stop is sent and what is left is named.
	agent.run("job stop -timeout 1ns web").is(t, 1, "timed out after 1ns", `* Allocation "a1000000"`, "stays in force")
	must.Len(t, 1, agent.received("DELETE /v1/job/web"))
	must.Eq(t, "false", agent.received("DELETE /v1/job/web")[0].URL.Query().Get("no_shutdown_delay"))
}

func TestJobStopDetach(t *testing.T) {
	agent := newFakeAgent(t)
	agent.stoppable("web", list(stopping("a1")))
	r := agent.run("job stop -detach -purge -no-shutdown-delay -eval-priority 70 web").is(t, 0)
	must.Eq(t, uuid("ee")+"\n", r.out)
	must.SliceEmpty(t, agent.received(webAllocs))
	must.Eq(t, "eval_priority=70&global=false&namespace=default&no_shutdown_delay=true&purge=true",
		agent.received("DELETE /v1/job/web")[0].URL.RawQuery)

	agent.run("job stop -detach -timeout 5s web").is(t, 1, "-timeout")
}

func TestJobsStopTogether(t *testing.T) {
	agent := newFakeAgent(t)
	// Neither job's allocation ends before both are being waited for.
	var waiting sync.WaitGroup
	waiting.Add(2)
	last := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		waiting.Done()
		waiting.Wait()
		_ = json.NewEncoder(w).Encode(list(stopping("a1", released)))
	})
	agent.stoppable("web", list(stopping("a1")), last)
	agent.stoppable("db", list(stopping("a1")), last)
	agent.on("GET /v1/jobs", []string{})
	agent.run("job stop web nope db web").is(t, 1, `No job(s) with prefix or ID "nope"`, `job "web" confirmed`, `job "db" confirmed`)
	must.Len(t, 1, agent.received("DELETE /v1/job/web"))
}

func TestJobStopAsksAboutAPrefix(t *testing.T) {
	for _, tc := range []struct {
		flags, answer string
		code, stops   int
	}{{"", "y\n", 0, 1}, {"", "y\r\n", 0, 1}, {"", "n\n", 0, 0}, {"", "\n", 0, 0}, {"", "Y\n", 1, 0}, {"", "", 1, 0}, {"-yes", "", 0, 1}} {
		agent := newFakeAgent(t)
		agent.stoppable("web")
		agent.on("GET /v1/jobs", []api.JobListStub{{ID: "web"}})
		agent.stdin = tc.answer
		r := agent.run("job stop -detach "+tc.flags+" we").is(t, tc.code)
		must.Len(t, tc.stops, agent.received("DELETE /v1/job/web"))
		must.Eq(t, tc.flags == "", strings.Contains(r.out, `stop job "web"? [y/N]`))
	}
}

func TestAllocStopWaits(t *testing.T) {
	route := "GET " + allocPath(uuid("a1"))
	for name, tc := range map[string]struct {
		last any
		code int
	}{
		"released":  {stopping("a1", released), 0},
		"collected": {httpStatus(404), 0},
		"lost":      {stopping("a1", released, withStatus("lost")), 1},
	} {
		t.Run(name, func(t *testing.T) {
			agent := newFakeAgent(t)
			alloc := agent.withAlloc(uuid("a1"))
			agent.on(route, alloc, stopping("a1"), httpStatus(503), tc.last)
			agent.on("PUT "+allocPath(alloc.ID)+"/stop", api.AllocStopResponse{EvalID: uuid("ee")})
			// The replacement is blocked, and its deployment never ends.
			agent.on("GET /v1/evaluation/"+uuid("ee"), api.Evaluation{
				Status: "complete", DeploymentID: uuid("de"), FailedTGAllocs: map[string]*api.AllocationMetric{"g": {}},
			})
			agent.on("GET /v1/deployment/"+uuid("de"), api.Deployment{Status: "running"})
			agent.run("alloc stop a1").is(t, tc.code, `Waiting for allocation "a1000000" to stop`)
			must.Len(t, 4, agent.received(route))
		})
	}
}

func TestAllocStopDetach(t *testing.T) {
	agent := newFakeAgent(t)
	route := "PUT " + allocPath(agent.withAlloc(uuid("a1")).ID) + "/stop"
	agent.on(route, api.AllocStopResponse{EvalID: uuid("ee")})
	must.Eq(t, uuid("ee")+"\n", agent.run("alloc stop -detach -no-shutdown-delay a1").is(t, 0).out)
	must.Eq(t, "true", agent.received(route)[0].URL.Query().Get("no_shutdown_delay"))
}
