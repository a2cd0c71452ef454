package routes_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
	"github.com/shoenig/test/must"
)

func TestAJobReadBackIsUnchanged(t *testing.T) {
	e := startServer(t)
	e.run("service", "", "scaling { max = 3 }\ndisconnect { lost_after = \"1h\" }\nnetwork {\nport \"p\" {}\n}")
	e.run("system", `type = "system"`, "")
	e.run("periodic", "type = \"batch\"\nperiodic { crons = [\"@daily\"] }", "")
	e.run("parameterized", "type = \"sysbatch\"\nparameterized {}", "")
	for _, id := range e.ids("jobs") {
		var answer api.JobRegisterResponse
		must.NoError(t, json.Unmarshal([]byte(e.ok("POST", "job/"+id, `{"Job":`+e.ok("GET", "job/"+id, "")+`}`)), &answer))
		must.Eq(t, "", answer.Warnings)
		must.Eq(t, 0, *get[api.Job](e, "job/"+id).Version, must.Sprint(id))
	}
	must.Nil(t, get[api.Job](e, "job/service").TaskGroups[0].Disconnect.StopOnClientAfter)
}

func TestOddJobIDs(t *testing.T) {
	server := startServer(t)
	client, _ := server.addClient()
	for _, id := range []string{"a/summary", "a//../b", "é?#%2F&+", "<b>"} {
		client.run(id, "", "count = 0")
		job, _, err := client.Jobs().Info(id, nil)
		must.NoError(t, err)
		must.Eq(t, id, *job.ID)
	}
}

func TestParseTakesOnlyWhatItIsSent(t *testing.T) {
	t.Setenv("NOMAD_VAR_name", "secret")
	e := startServer(t)
	request := &api.JobsParseRequest{JobHCL: "variable \"name\" { default = \"none\" }\n" + jobFile("a", "name = var.name", "")}
	job, err := e.Jobs().ParseHCLOpts(request)
	must.NoError(t, err)
	must.Eq(t, "none", *job.Name)
	must.Nil(t, job.Priority)

	request.Variables, request.Canonicalize = `name = "given"`, true
	job, err = e.Jobs().ParseHCLOpts(request)
	must.NoError(t, err)
	must.Eq(t, "given", *job.Name)
	must.NotNil(t, job.Priority)
}

func TestAPurgedJobsHistory(t *testing.T) {
	e := startServer(t)
	e.addClient()
	e.run("web", "", "")
	old := e.awaitFirst("job/web/allocations")
	e.ok("DELETE", "job/web?purge=true", "")
	e.await("the release", func() bool { return get[[]object](e, "job/web/allocations")[0].Released })
	must.Eq(t, "dead", *get[api.Allocation](e, "allocation/"+old).Job.Status)
	oldEval := e.ids("job/web/evaluations")[0]

	e.run("web", "", "")
	must.NotEq(t, old, e.awaitFirst("job/web/allocations"))
	must.SliceNotContains(t, e.ids("job/web/evaluations"), oldEval)
	must.SliceContains(t, e.ids("job/web/allocations?all=true"), old)
	must.SliceContains(t, e.ids("job/web/evaluations?all=true"), oldEval)
}

func TestAJobSaysWhatItWaitsFor(t *testing.T) {
	e := startServer(t)
	waits := func(text string) {
		t.Helper()
		e.await(text, func() bool { return strings.Contains(get[object](e, "job/web").WaitingFor, text) })
	}
	e.run("web", "", "reschedule { delay = \"1h\" }\nrestart { attempts = 0 }\nupdate { max_parallel = 0 }")
	waits(`a node that can take group "g"`)

	e.addClient()
	alloc := e.awaitFirst("allocations?filter=ClientStatus==running")
	e.await("nothing", func() bool { return get[object](e, "job/web").WaitingFor == "" })

	e.ok("PUT", "client/allocation/"+alloc+"/signal", `{"Signal":"SIGKILL"}`)
	waits("the reschedule delay")
}

func TestVersionsAndScaling(t *testing.T) {
	e := startServer(t)
	e.run("web", "", "count = 1\nscaling {\nmin = 0\nmax = 3\n}\nupdate { max_parallel = 0 }")
	policy := e.ids("scaling/policies?job=web")[0]
	_, _, err := e.Jobs().Scale("web", "g", new(3), "busy", false, nil, nil)
	must.NoError(t, err)
	status := get[api.JobScaleStatusResponse](e, "job/web/scale").TaskGroups["g"]
	must.Eq(t, 3, status.Desired)
	must.Eq(t, "busy", status.Events[0].Message)
	must.Eq(t, policy, get[api.Job](e, "job/web").TaskGroups[0].Scaling.ID)

	e.ok("PUT", "job/web/versions/first/tag", `{"Version":0}`)
	e.ok("PUT", "job/web/stable", `{"JobID":"web","JobVersion":1,"Stable":true}`)
	e.ok("PUT", "job/web/revert", `{"JobID":"web","JobVersion":0}`)
	versions, _, _, err := e.Jobs().Versions("web", false, nil)
	must.NoError(t, err)
	must.Eq(t, 1, *versions[0].TaskGroups[0].Count)
	must.True(t, *versions[1].Stable)
	must.Eq(t, "first", versions[2].VersionTag.Name)

	e.ok("DELETE", "job/web", "")
	must.False(t, *get[api.ScalingPolicy](e, "scaling/policy/"+policy).Enabled)
}

func TestDispatch(t *testing.T) {
	e := startServer(t)
	e.run("task", "type = \"batch\"\nparameterized {}", "")
	e.ok("POST", "job/task/dispatch/payload?idempotency_token=once", "not JSON")
	e.ok("POST", "job/task/dispatch?idempotency_token=once", "{}")
	children := e.ids("jobs?prefix=task/")
	must.Len(t, 1, children)
	must.Eq(t, "not JSON", string(get[api.Job](e, "job/"+children[0]).Payload))
}

func TestDeletingEvaluations(t *testing.T) {
	e := startServer(t)
	e.ok("PUT", "operator/scheduler/configuration", `{"PauseEvalBroker":true}`)
	must.StrContains(t, e.ok("PUT", "operator/scheduler/configuration?cas=1", `{}`), `"Updated":false`)
	for _, id := range []string{"a", "b", "c"} {
		e.run(id, "", "")
	}
	e.ok("DELETE", "evaluations", fmt.Sprintf(`{"EvalIDs":[%q]}`, e.ids("evaluations?job=a")[0]))
	must.StrContains(t, e.ok("DELETE", "evaluations", `{"Filter":"JobID==b"}`), `"Count":1`)
	must.Eq(t, e.ids("job/c/evaluations"), e.ids("evaluations"))
	must.Eq(t, 1, get[api.EvalCountResponse](e, "evaluations/count?status=pending").Count)
}

func TestSearch(t *testing.T) {
	e := startServer(t)
	for i := range 21 {
		e.run(fmt.Sprintf("my-Web%02d", i), "", "count = 0")
	}
	e.run("web", "", "count = 0")
	found, _, err := e.Search().PrefixSearch("my", contexts.All, nil)
	must.NoError(t, err)
	must.Len(t, 20, found.Matches[contexts.Jobs])
	must.True(t, found.Truncations[contexts.Jobs])

	fuzzy, _, err := e.Search().FuzzySearch("WEB", contexts.Jobs, nil)
	must.NoError(t, err)
	must.Len(t, 22, fuzzy.Matches[contexts.Jobs])
	must.Eq(t, api.FuzzyMatch{ID: "web", Scope: []string{"default", "web"}}, fuzzy.Matches[contexts.Jobs][0])
}
