package command

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
	"github.com/shoenig/test/must"
)

func TestJobStatusOfAStoppingJob(t *testing.T) {
	agent := newFakeAgent(t)
	agent.on("GET /v1/job/web", fakeJob("web", func(j *jobInfo) {
		j.Stop, j.WaitingFor, j.Datacenters, j.SubmitTime = new(true), "1 allocation to stop", []string{"a", "b"}, new(int64(time.Hour))
	}))
	agent.on("GET /v1/job/web/summary", api.JobSummary{Summary: map[string]api.TaskGroupSummary{"g": {Running: 1}}})
	agent.on(webAllocs, list(stopping("a1")))
	agent.on("GET /v1/job/web/evaluations", []api.Evaluation{{Status: "blocked", CreateIndex: 2}, {FailedTGAllocs: unplaced(), CreateIndex: 1}})
	agent.on("GET /v1/job/web/deployment", api.Deployment{
		ID: uuid("de"), Status: "cancelled",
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
`, agent.run("job status web").is(t, 0).out)

	agent.run("job status -t {{range.}}{{range.Allocations}}{{.ID|sprig_upper}}:{{.Released}}{{end}}{{end}} web").is(t, 0, uuid("A1")+":false")
	agent.run("job allocs -json web").is(t, 0, `"Released": false`, `"ClientStatus": "running"`)
	agent.run("job allocs -json -t x web").is(t, 1, "not allowed")
	must.StrNotContains(t, agent.run("job inspect web").is(t, 0, `"Job": {`).out, "WaitingFor")
}

func TestJobPrefixes(t *testing.T) {
	agent := newFakeAgent(t)
	agent.on("GET /v1/jobs", []api.JobListStub{{ID: "a/b c", Namespace: "n1"}, {ID: "a/b c2", Namespace: "n2", Stop: true, Status: "dead"}})
	agent.on("GET /v1/job/a/b c", fakeJob("a/b c"))
	agent.run("job status -short -namespace *", "a/b c").is(t, 0, "= a/b c\n")
	must.Eq(t, "/v1/job/a%2Fb%20c?namespace=n1", agent.received("GET /v1/job/a/b c")[0].RequestURI)

	r := agent.run("job status a").is(t, 1, `Prefix "a" matched multiple jobs`, "dead (stopped)")
	must.Eq(t, "", r.out)
}

func TestUUIDPrefixes(t *testing.T) {
	for prefix, want := range map[string]string{"ab": "ab", "abc": "ab", "abcdef01-": "abcdef01", "abcdef01-2": "abcdef01", "abcdef01-23": "abcdef01-23"} {
		must.Eq(t, want, wholeBytes(prefix))
	}
	agent := newFakeAgent(t)
	agent.withAlloc(uuid("abc"))
	agent.on("GET /v1/allocations", list(stopping("abc"), stopping("abd")))
	agent.run("alloc status -short ABC").is(t, 0, uuid("abc"))
	agent.run("alloc status abe").is(t, 1, `No allocation(s) with prefix or id "abe" found`)
	must.StrContains(t, agent.run("alloc stop ab").is(t, 1).err, "Prefix matched multiple allocations\n\nID ")
	must.StrContains(t, agent.run("alloc status ab").is(t, 0).out, "abd00000")
}

func TestStatusWithoutStats(t *testing.T) {
	agent := newFakeAgent(t)
	alloc := agent.withAlloc(uuid("a1"), func(a *allocInfo) {
		a.WaitingFor = "its volume"
		a.AllocatedResources = &api.AllocatedResources{Tasks: map[string]*api.AllocatedTaskResources{"t": {
			Cpu: api.AllocatedCpuResources{CpuShares: 50}, Memory: api.AllocatedMemoryResources{MemoryMB: 32},
		}}}
	})
	node := api.Node{ID: uuid("dd"), DrainStrategy: &api.DrainStrategy{DrainSpec: api.DrainSpec{Deadline: -1, IgnoreSystemJobs: true}}}
	agent.on("GET /v1/nodes", []api.Node{node})
	agent.on("GET /v1/node/"+node.ID, node)
	agent.on("GET /v1/node/"+node.ID+"/allocations", []*allocInfo{alloc})

	must.Eq(t, "", agent.run("alloc status a1").is(t, 0, "Waiting For         = its volume", "50 MHz  32 MiB").err)
	must.Eq(t, "", agent.run("node status dd").is(t, 0, "true; force drain; ignoring system jobs", "50/0 MHz  32 MiB/0 B").err)
	agent.run("alloc status -stats -verbose a1").is(t, 1, "The -stats flag", "Task Events")
	agent.run("node status -stats -verbose dd").is(t, 1, "The -stats flag", "Allocations")
}

func TestStatusOfAnAllocationWithoutItsJob(t *testing.T) {
	agent := newFakeAgent(t)
	agent.withAlloc(uuid("a1"), func(a *allocInfo) {
		a.Job, a.RescheduleTracker = nil, &api.RescheduleTracker{Events: []*api.RescheduleEvent{{}}}
	})
	agent.run("alloc status -verbose a1").is(t, 0, `Task "t" is "running"`)
}

func TestStatusSearches(t *testing.T) {
	agent := newFakeAgent(t)
	agent.withAlloc(uuid("abc"))
	agent.on("PUT /v1/search", api.SearchResponse{Matches: map[contexts.Context][]string{
		contexts.Allocs: {uuid("abc")}, contexts.Jobs: {"abbey"},
	}})
	agent.run("status abc").is(t, 0, "Client Status")
	agent.run("status ab").is(t, 1, "Multiple matches found for id \"ab\"\n\nAllocs:\n"+uuid("abc")+"\n\nJobs:\nabbey")
	agent.run("status abx").is(t, 1, "Unable to resolve")
}

func TestAllocControl(t *testing.T) {
	agent := newFakeAgent(t)
	path := "PUT /v1/client/allocation/" + agent.withAlloc(uuid("a1")).ID
	agent.on(path+"/signal", struct{}{})
	agent.on(path+"/restart", struct{}{})
	agent.run("alloc signal -s SIGHUP -task t a1 other").is(t, 0)
	must.StrContains(t, string(agent.received(path + "/signal")[0].body), `"Task":"t","Signal":"SIGHUP"`)
	agent.run("alloc restart a1 other").is(t, 1, "Could not find task named: other")
	agent.run("alloc restart -all-tasks a1").is(t, 0)
	must.StrContains(t, string(agent.received(path + "/restart")[0].body), `"AllTasks":true`)
}

// serveLogs sends a stream's text in small frames with heartbeats between, and ends.
func serveLogs(streams map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		text := streams[r.FormValue("type")]
		if offset, _ := strconv.Atoi(r.FormValue("offset")); r.FormValue("origin") == "end" {
			text = text[max(len(text)-offset, 0):]
		}
		for ; text != ""; text = text[min(len(text), 1000):] {
			_ = json.NewEncoder(w).Encode(api.StreamFrame{Data: []byte(text[:min(len(text), 1000)])})
			_, _ = w.Write([]byte("{}"))
		}
	}
}

func TestLogs(t *testing.T) {
	long := strings.Repeat("x", 3*firstTailWindow) + "\n"
	all := "first\n" + long + "\x00\xff\n" + "last\n"
	agent := newFakeAgent(t)
	route := "GET /v1/client/fs/logs/" + agent.withAlloc(uuid("a1")).ID
	agent.on(route, serveLogs(map[string]string{"stdout": all, "stderr": "oops\n"}))
	agent.on("GET /v1/job/web", fakeJob("web"))
	agent.on(webAllocs, list(stopping("a2", released), stopping("a1")))
	for line, want := range map[string]result{
		"logs a1":               {out: all},
		"logs -job web t":       {out: all},
		"logs -stderr a1":       {out: "oops\n"},
		"logs -f a1":            {out: all, err: "oops\n"},
		"logs -tail a1":         {out: all},
		"logs -tail -n 0 a1":    {},
		"logs -tail -n 3 a1":    {out: long + "\x00\xff\nlast\n"},
		"logs -f -tail -n 1 a1": {out: "last\n"},
		"logs -tail -c 3 a1":    {out: "st\n"},
	} {
		must.True(t, want == agent.run(line), must.Sprint(line))
	}

	agent.on(route, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"Data":"aGk=`)) }))
	agent.run("logs -f a1").is(t, 1, "unexpected EOF")
}
