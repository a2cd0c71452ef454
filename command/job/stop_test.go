package job

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/clitest"
	"github.com/drover/drover/command/internal/lookup"
)

func fromUpstream(a *lookup.AllocStub) { a.Released = nil }

func stillWanted(a *lookup.AllocStub) { a.DesiredStatus = "run" }

// stoppable makes the agent accept a stop of the job, and then list its allocations as scripted.
func stoppable(f *clitest.Agent, job string, listings ...any) {
	f.On("GET /v1/job/"+job, clitest.Job(job))
	f.On("DELETE /v1/job/"+job, api.JobDeregisterResponse{EvalID: clitest.UUID("ee"), JobModifyIndex: clitest.StopIndex})
	f.On("GET /v1/evaluation/"+clitest.UUID("ee"), api.Evaluation{ID: clitest.UUID("ee"), Status: "complete", DeploymentID: clitest.UUID("de")})
	f.On("GET /v1/deployment/"+clitest.UUID("de"), api.Deployment{Status: "cancelled"})
	f.On("GET /v1/job/"+job+"/allocations", listings...)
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
				clitest.List(clitest.Stopping("a1"), clitest.Stopping("a2", func(a *lookup.AllocStub) { a.WaitingFor = "task t to exit" })),
				clitest.List(clitest.Stopping("a1", clitest.Released), clitest.Stopping("a2")),
				clitest.List(clitest.Stopping("a1", clitest.Released), clitest.Stopping("a2", clitest.Released)),
			},
			says: []string{"waiting for task t to exit", `"a1000000" has stopped`, `"a2000000" has stopped`, "confirmed"},
		},
		"past a terminal status that is not released": {
			listings: []any{clitest.List(clitest.Stopping("a1", clitest.WithStatus("complete"))), clitest.List(clitest.Stopping("a1", clitest.Released))},
		},
		"for a terminal status on upstream": {
			listings: []any{
				clitest.List(clitest.Stopping("a1", fromUpstream), clitest.Stopping("a2", fromUpstream)),
				clitest.List(clitest.Stopping("a1", fromUpstream, clitest.WithStatus("complete")), clitest.Stopping("a2", fromUpstream, clitest.WithStatus("failed"))),
			},
		},
		"for an allocation made by the stop's own index, but none after": {
			listings: []any{
				clitest.List(clitest.Stopping("a1", func(a *lookup.AllocStub) { a.CreateIndex = clitest.StopIndex })),
				clitest.List(clitest.Stopping("a1", clitest.Released), clitest.Stopping("b1", stillWanted, func(a *lookup.AllocStub) { a.CreateIndex = clitest.StopIndex + 1 })),
			},
		},
		"through server errors and lost connections": {
			listings: []any{clitest.List(clitest.Stopping("a1")), clitest.HTTPStatus(500), clitest.HangUp{}, clitest.HTTPStatus(429), clitest.List(clitest.Stopping("a1")), clitest.List(clitest.Stopping("a1", clitest.Released))},
			says:     []string{"Retrying"},
		},
		"until an allocation vanishes": {
			listings: []any{clitest.List(clitest.Stopping("a1"), clitest.Stopping("a2", clitest.Released)), clitest.List(clitest.Stopping("a2", clitest.Released))},
			says:     []string{`"a1000000" has stopped`},
		},
		"until the job vanishes": {listings: []any{clitest.List(clitest.Stopping("a1")), clitest.HTTPStatus(404)}},
		"for the reachable ones, then names the lost": {
			listings: []any{
				clitest.List(clitest.Stopping("a1"), clitest.Stopping("a2")),
				clitest.List(clitest.Stopping("a1", clitest.Released, clitest.WithStatus("lost")), clitest.Stopping("a2")),
				clitest.List(clitest.Stopping("a1", clitest.Released, clitest.WithStatus("lost")), clitest.Stopping("a2", clitest.Released)),
			},
			code: 1,
			says: []string{"a node does not answer", `* Allocation "a1000000" on node "dd000000" (node-1): status is "lost"`},
		},
		"and takes unknown for no answer": {
			listings: []any{clitest.List(clitest.Stopping("a1")), clitest.List(clitest.Stopping("a1", clitest.WithStatus("unknown")))},
			code:     1,
			says:     []string{`status is "unknown"`, "stays in force"},
		},
		"and takes lost for no answer on upstream": {
			listings: []any{clitest.List(clitest.Stopping("a1", fromUpstream, clitest.WithStatus("lost")))},
			code:     1,
		},
		"also when the stop is repeated": {
			listings: []any{clitest.List(clitest.Stopping("a1", clitest.Released, clitest.WithStatus("lost"), func(a *lookup.AllocStub) { a.ModifyIndex = clitest.StopIndex - 1 }))},
			code:     1,
			says:     []string{`* Allocation "a1000000"`},
		},
		"but only warns of one that was lost and replaced before": {
			listings: []any{clitest.List(clitest.Stopping("a1", clitest.Released, clitest.WithStatus("lost"), func(a *lookup.AllocStub) { a.ModifyIndex, a.NextAllocation = clitest.StopIndex-1, "a2" }))},
			says:     []string{"before this stop"},
		},
		"until it is refused": {
			listings: []any{clitest.List(clitest.Stopping("a1")), clitest.HTTPStatus(403)},
			code:     1,
			says:     []string{"403", `* Allocation "a1000000"`},
		},
	}
	for name, tc := range cases {
		for _, command := range []string{"job stop web", "stop -purge web"} {
			t.Run(name+"/"+command, func(t *testing.T) {
				agent := newAgent(t)
				stoppable(agent, "web", tc.listings...)
				agent.Run(command).Is(t, tc.code, tc.says...)
				must.Len(t, len(tc.listings), agent.Received(clitest.WebAllocs))
				must.Eq(t, "true", agent.Received(clitest.WebAllocs)[0].URL.Query().Get("all"))
			})
		}
	}
}

func TestJobStopBlocksAndDoesNotPoll(t *testing.T) {
	agent := newAgent(t)
	stoppable(agent, "web", clitest.List(clitest.Stopping("a1")), clitest.List(clitest.Stopping("a1")), clitest.List(clitest.Stopping("a1", clitest.Released)))
	agent.Run("job stop web").Is(t, 0)
	var indexes []string
	for _, r := range agent.Received(clitest.WebAllocs) {
		indexes = append(indexes, r.URL.Query().Get("index"))
	}
	must.Eq(t, []string{"", "1", "2"}, indexes)
}

func TestJobStopWaitsWithoutAnEvaluation(t *testing.T) {
	agent := newAgent(t)
	stoppable(agent, "web", clitest.List(clitest.Stopping("a1")), clitest.List(clitest.Stopping("a1", clitest.Released)))
	agent.On("DELETE /v1/job/web", api.JobDeregisterResponse{JobModifyIndex: clitest.StopIndex})
	agent.Run("job stop web").Is(t, 0, "has stopped")
}

func TestStopOvertakenOnUpstreamEnds(t *testing.T) {
	agent := newAgent(t)
	kept := clitest.List(clitest.Stopping("a1", fromUpstream, stillWanted))
	stoppable(agent, "web", kept, kept)
	agent.On("GET /v1/job/web", clitest.Job("web"),
		clitest.Job("web", func(j *lookup.JobInfo) { j.Stop, j.JobModifyIndex = new(true), new(uint64(clitest.StopIndex)) }),
		clitest.Job("web", func(j *lookup.JobInfo) { j.JobModifyIndex = new(uint64(clitest.StopIndex + 1)) }))
	agent.Run("job stop web").Is(t, 0, "kept by a later run")
}

func TestJobStopInterrupted(t *testing.T) {
	evalRoute := "GET /v1/evaluation/" + clitest.UUID("ee")
	for _, held := range []string{clitest.WebAllocs, evalRoute} {
		t.Run(held, func(t *testing.T) {
			agent := newAgent(t)
			stoppable(agent, "web", clitest.List(clitest.Stopping("a1")))
			if held == evalRoute {
				agent.On(evalRoute, api.Evaluation{Status: "pending"})
			}
			agent.InterruptWhenHeld = held
			r := agent.Run("job stop web").Is(t, 1)
			must.Eq(t, `Could not confirm that job "web" has stopped: interrupted
  * Allocation "a1000000" on node "dd000000" (node-1): stopping
The stop stays in force.
`, r.Err)
		})
	}
}

func TestJobStopTimeout(t *testing.T) {
	agent := newAgent(t)
	stoppable(agent, "web", clitest.List(clitest.Stopping("a1")))
	// However short the timeout, the stop is sent and what is left is named.
	agent.Run("job stop -timeout 1ns web").Is(t, 1, "timed out after 1ns", `* Allocation "a1000000"`, "stays in force")
	must.Len(t, 1, agent.Received("DELETE /v1/job/web"))
	must.Eq(t, "false", agent.Received("DELETE /v1/job/web")[0].URL.Query().Get("no_shutdown_delay"))
}

func TestJobStopDetach(t *testing.T) {
	agent := newAgent(t)
	stoppable(agent, "web", clitest.List(clitest.Stopping("a1")))
	r := agent.Run("job stop -detach -purge -no-shutdown-delay -eval-priority 70 web").Is(t, 0)
	must.Eq(t, clitest.UUID("ee")+"\n", r.Out)
	must.SliceEmpty(t, agent.Received(clitest.WebAllocs))
	must.Eq(t, "eval_priority=70&global=false&namespace=default&no_shutdown_delay=true&purge=true",
		agent.Received("DELETE /v1/job/web")[0].URL.RawQuery)

	agent.Run("job stop -detach -timeout 5s web").Is(t, 1, "-timeout")
}

func TestJobsStopTogether(t *testing.T) {
	agent := newAgent(t)
	// Neither job's allocation ends before both are being waited for.
	var waiting sync.WaitGroup
	waiting.Add(2)
	last := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		waiting.Done()
		waiting.Wait()
		_ = json.NewEncoder(w).Encode(clitest.List(clitest.Stopping("a1", clitest.Released)))
	})
	stoppable(agent, "web", clitest.List(clitest.Stopping("a1")), last)
	stoppable(agent, "db", clitest.List(clitest.Stopping("a1")), last)
	agent.On("GET /v1/jobs", []string{})
	agent.Run("job stop web nope db web").Is(t, 1, `No job(s) with prefix or ID "nope"`, `job "web" confirmed`, `job "db" confirmed`)
	must.Len(t, 1, agent.Received("DELETE /v1/job/web"))
}

func TestJobStopAsksAboutAPrefix(t *testing.T) {
	for _, tc := range []struct {
		flags, answer string
		code, stops   int
	}{{"", "y\n", 0, 1}, {"", "y\r\n", 0, 1}, {"", "n\n", 0, 0}, {"", "\n", 0, 0}, {"", "Y\n", 1, 0}, {"", "", 1, 0}, {"-yes", "", 0, 1}} {
		agent := newAgent(t)
		stoppable(agent, "web")
		agent.On("GET /v1/jobs", []api.JobListStub{{ID: "web"}})
		agent.Stdin = tc.answer
		r := agent.Run("job stop -detach "+tc.flags+" we").Is(t, tc.code)
		must.Len(t, tc.stops, agent.Received("DELETE /v1/job/web"))
		must.Eq(t, tc.flags == "", strings.Contains(r.Out, `stop job "web"? [y/N]`))
	}
}
