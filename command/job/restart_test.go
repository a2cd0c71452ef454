package job

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/clitest"
	"github.com/drover/drover/command/internal/lookup"
)

func restartRoute(id string) string { return "PUT /v1/client/allocation/" + id + "/restart" }

func taskSince(id, status string, task api.TaskState, started int64) *lookup.AllocStub {
	task.StartedAt = time.Unix(started, 0)
	return &lookup.AllocStub{AllocationListStub: api.AllocationListStub{
		ID: id, JobID: "web", TaskGroup: "g", DesiredStatus: "run", ClientStatus: status, TaskStates: map[string]*api.TaskState{"t": &task},
	}}
}

func runningSince(id string, started int64) *lookup.AllocStub {
	return taskSince(id, "running", api.TaskState{State: "running"}, started)
}

// restartingAgent has allocations a and b, which come back from a restart.
func restartingAgent(t *testing.T) *clitest.Agent {
	agent := newAgent(t)
	agent.On("GET /v1/job/web", clitest.Job("web"))
	agent.On("GET /v1/job/web/deployment", api.Deployment{Status: "successful"})
	agent.On("GET /v1/job/web/allocations", []*lookup.AllocStub{runningSince("a", 1), runningSince("b", 1)})
	for _, id := range []string{"a", "b"} {
		agent.On("GET "+lookup.AllocPath(id), runningSince(id, 1), runningSince(id, 1), runningSince(id, 2))
		agent.On(restartRoute(id), struct{}{})
	}
	return agent
}

func TestRestartWaitsForEachBatch(t *testing.T) {
	agent := restartingAgent(t)
	agent.Run("job restart -yes web").Is(t, 0, "Job restarted successfully!")
	must.Len(t, 3, agent.Received("GET "+lookup.AllocPath("a")))
	must.Len(t, 1, agent.Received(restartRoute("b")))
}

func TestRestartAfterATaskFailedToComeBack(t *testing.T) {
	for flags, restartsOfNext := range map[string]int{"-on-error=fail": 0, "-yes -on-error=fail": 0, "-yes": 1} {
		agent := restartingAgent(t)
		agent.On("GET "+lookup.AllocPath("a"), runningSince("a", 1), taskSince("a", "failed", api.TaskState{State: "dead", Failed: true}, 1))
		agent.Run("job restart "+flags+" web").Is(t, 1, `Allocation "a": task "t" is not running again`)
		test.Len(t, restartsOfNext, agent.Received(restartRoute("b")), test.Sprint(flags))
	}
}

func TestRestartStopsWhenADeploymentBegins(t *testing.T) {
	agent := restartingAgent(t)
	agent.On("GET /v1/job/web/deployment", api.Deployment{Status: "successful"}, api.Deployment{ID: "d", Status: "running"})
	agent.Run("job restart -yes web").Is(t, 1, `Deployment "d" is "running"`)
	must.SliceEmpty(t, agent.Received(restartRoute("b")))
}

func TestRestartRefusesBeforeItActs(t *testing.T) {
	agent := restartingAgent(t)
	for flags, says := range map[string]string{
		"":                               "add -on-error=fail or -yes",
		"-on-error=fail -batch-wait=ask": "give -batch-wait a duration",
		"-on-error=ignore":               "Invalid -on-error value",
		"-yes -batch-size=0%":            "above zero",
		"-yes -batch-wait=-1s":           "want a duration",
		"-yes -task t -all-tasks":        "cannot be used with -task",
		"-yes -task t -reschedule":       "cannot be used with -task",
		"-yes -group g -group x":         `no group "x"`,
		"-yes -task t -task x":           `no task "x"`,
	} {
		agent.Run("job restart "+flags+" web").Is(t, 1, says)
	}
	must.SliceEmpty(t, agent.Received(restartRoute("a")))
}

func TestRestartAnswers(t *testing.T) {
	for _, c := range []struct {
		typed                string
		byDefault, want, ask bool
	}{
		{"\n", true, true, true},
		{"\n", false, false, true},
		{"what\nYes\n", false, true, true},
		{"n\n", true, false, true},
		{"", true, false, true},
		{"5s\n", false, true, false},
	} {
		o := &jobRestart{askEachTime: true}
		got := o.askToContinue(&cli.Call{Streams: cli.Streams{In: strings.NewReader(c.typed), Out: io.Discard}}, c.byDefault)
		test.Eq(t, []bool{c.want, c.ask}, []bool{got, o.askEachTime}, test.Sprintf("%q", c.typed))
	}
}

func TestOrdinal(t *testing.T) {
	for n, want := range map[int]string{1: "1st", 2: "2nd", 3: "3rd", 4: "4th", 11: "11th", 21: "21st", 112: "112th"} {
		test.Eq(t, want, ordinal(n))
	}
}
