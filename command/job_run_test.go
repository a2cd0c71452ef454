package command

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/jobspec"
)

const (
	runIndex      = 50
	registerRoute = "PUT /v1/jobs"
)

func jobFile(settings string) string {
	return `job "web" {
  ` + settings + `
  task "t" {
    driver = "raw_exec"
    config { command = "/bin/true" }
  }
}`
}

// accepting makes the agent take a job from standard input and evaluate it.
func (f *fakeAgent) accepting(settings string, eval api.Evaluation) {
	f.stdin = jobFile(settings)
	eval.ID, eval.JobID, eval.Status = uuid("ee"), "web", "complete"
	f.on(registerRoute, api.JobRegisterResponse{EvalID: eval.ID, JobModifyIndex: runIndex})
	f.on("GET /v1/evaluation/"+eval.ID, api.Evaluation{JobID: "web", Status: "pending"}, eval)
}

func unplaced() map[string]*api.AllocationMetric {
	return map[string]*api.AllocationMetric{"g": {NodesEvaluated: 1, NodesExhausted: 1, DimensionExhausted: map[string]int{"memory": 1}}}
}

func TestJobRunExitCodes(t *testing.T) {
	for name, tc := range map[string]struct {
		eval       api.Evaluation
		deployment string
		code       int
	}{
		"placed":                  {},
		"not placed":              {eval: api.Evaluation{FailedTGAllocs: unplaced()}, code: 2},
		"deployed":                {deployment: "successful"},
		"blocked, then deployed":  {eval: api.Evaluation{FailedTGAllocs: unplaced()}, deployment: "successful"},
		"deployment failed":       {deployment: "failed", code: 1},
		"deployment is cancelled": {deployment: "cancelled", code: 1},
	} {
		t.Run(name, func(t *testing.T) {
			agent := newFakeAgent(t)
			if tc.deployment != "" {
				tc.eval.DeploymentID = uuid("de")
				agent.on("GET /v1/deployment/"+uuid("de"),
					api.Deployment{Status: "running"}, api.Deployment{Status: "paused"}, httpStatus(500), api.Deployment{Status: tc.deployment})
			}
			agent.accepting("", tc.eval)
			agent.run("job run -").is(t, tc.code, `Evaluation triggered by job "web"`, `"pending" -> "complete"`, tc.deployment)
		})
	}
}

func TestJobRunFollowsARollback(t *testing.T) {
	agent := newFakeAgent(t)
	agent.accepting("", api.Evaluation{DeploymentID: uuid("d1")})
	failed := api.Deployment{ID: uuid("d1"), JobID: "web", JobVersion: 1, Status: "failed", StatusDescription: "Failed - rolling back to job version 0"}
	rollback := api.Deployment{ID: uuid("d2"), JobID: "web", JobVersion: 2, Status: "successful"}
	agent.on("GET /v1/deployment/"+failed.ID, failed)
	agent.on("GET /v1/job/web/deployment", failed, rollback)
	agent.on("GET /v1/deployment/"+rollback.ID, rollback)
	agent.run("run -").is(t, 1, "Status      = failed", "Status      = successful")
}

func TestJobRunSubmits(t *testing.T) {
	agent := newFakeAgent(t)
	agent.accepting(`namespace = "own"`, api.Evaluation{})
	r := agent.run("job run -detach -namespace other -check-index 0 -preserve-counts -vault-namespace v -").is(t, 0)
	must.Eq(t, "Job registration successful\nEvaluation ID: "+uuid("ee")+"\n", r.out)

	request := agent.received(registerRoute)[0]
	must.Eq(t, "own", request.URL.Query().Get("namespace"))
	var sent api.JobRegisterRequest
	must.NoError(t, json.Unmarshal(request.body, &sent))
	must.True(t, sent.EnforceIndex && sent.PreserveCounts)
	must.Eq(t, "v", *sent.Job.VaultNamespace)
	must.Eq(t, agent.stdin, sent.Submission.Source)
}

func TestJobFileSources(t *testing.T) {
	agent := newFakeAgent(t)
	agent.on("GET /web.hcl", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(jobFile(""))) }))
	agent.run("job run -output -token secret "+agent.url+"/web.hcl").is(t, 0, `"ID": "web"`)
	must.Eq(t, "", agent.received("GET /web.hcl")[0].Header.Get("X-Nomad-Token"))

	agent.run("job run "+agent.url+"/gone.hcl").is(t, 1, "404")
	agent.run("job run s3://bucket/web.hcl").is(t, 1, "only http and https")
	agent.run("job run", filepath.Join(t.TempDir(), "gone.hcl")).is(t, 1, "gone.hcl")
	agent.stdin = strings.Repeat(" ", jobspec.MaxFileBytes+1)
	agent.run("job run -").is(t, 1, "is larger than")
	must.SliceEmpty(t, agent.received(registerRoute))
}

func TestJobRunWait(t *testing.T) {
	state := func(status string, index uint64, edits ...func(*jobInfo)) *jobInfo {
		job := fakeJob("web", edits...)
		job.Status, job.ModifyIndex, job.Version = &status, &index, new(uint64(1))
		return job
	}
	changed := func(j *jobInfo) { j.JobModifyIndex = new(uint64(runIndex + 1)) }
	stopped := func(j *jobInfo) { j.Stop = new(true) }
	sysbatch := func(j *jobInfo) { j.Type = new("sysbatch") }
	attempt := func(index uint64, status string, edits ...func(*allocStub)) *allocStub {
		a := stopping("a1", stillWanted, withStatus(status))
		a.Name, a.JobVersion, a.CreateIndex = "web.g[0]", 1, index
		a.TaskStates = map[string]*api.TaskState{"t": {
			Failed: status == "failed", Events: []*api.TaskEvent{{Type: "Terminated", DisplayMessage: "Exit Code: 3"}, {Type: "Not Restarting"}},
		}}
		for _, edit := range edits {
			edit(a)
		}
		return a
	}
	ended := []any{state("pending", 1), state("running", 2), state("dead", 3)}
	for name, tc := range map[string]struct {
		job    []any
		allocs []*allocStub
		code   int
		says   string
	}{
		"completes":   {ended, list(attempt(1, "complete")), 0, `Job "web" completed`},
		"fails":       {ended, list(attempt(1, "failed")), 1, `task "t": Exit Code: 3`},
		"is lost":     {ended, list(attempt(1, "lost")), 1, `"lost"`},
		"rescheduled": {ended, list(attempt(1, "failed"), attempt(2, "complete")), 0, "completed"},
		"an older version failed": {
			ended, list(attempt(1, "failed", func(a *allocStub) { a.Name, a.JobVersion = "web.g[1]", 0 }), attempt(2, "complete")), 0, "completed",
		},
		"fails on one node": {
			[]any{state("dead", 1, sysbatch)},
			list(attempt(1, "failed"), attempt(2, "complete", func(a *allocStub) { a.NodeID = uuid("d2") })), 1, "failed",
		},
		"its allocation is stopped": {ended, list(attempt(1, "complete", func(a *allocStub) { a.DesiredStatus = "stop" })), 1, "was stopped"},
		"places nothing":            {ended, list(), 2, "without placing"},
		"seems dead before a reschedule": {
			[]any{state("dead", 1), state("pending", 2), state("dead", 3, changed, stopped)}, list(attempt(1, "complete")), 1, `"web" was stopped`,
		},
		"is stopped":  {[]any{state("running", 1, changed, stopped), state("dead", 2, changed, stopped)}, list(), 1, `"web" was stopped`},
		"is purged":   {[]any{state("running", 1), httpStatus(404)}, list(), 1, "purged"},
		"is replaced": {[]any{state("running", 1), state("running", 2, changed)}, list(), 1, "replaced by version"},
	} {
		t.Run(name, func(t *testing.T) {
			agent := newFakeAgent(t)
			agent.accepting(`type = "batch"`, api.Evaluation{FailedTGAllocs: unplaced(), BlockedEval: uuid("bb")})
			agent.on("GET /v1/job/web", tc.job...)
			agent.on("GET /v1/job/web/evaluations", []api.Evaluation{{Status: "pending"}}, []api.Evaluation{{Status: "complete"}})
			agent.on(webAllocs, tc.allocs)
			agent.run("job run -wait -").is(t, tc.code, tc.says)
			must.GreaterEq(t, len(tc.job), len(agent.received("GET /v1/job/web")))
		})
	}
}

func TestJobRunWaitRefusesBeforeSubmitting(t *testing.T) {
	for _, tc := range []struct{ settings, flags, says string }{
		{"", "", "is a service job"},
		{`type = "system"`, "", "is a system job"},
		{"type = \"batch\"\nperiodic { crons = [\"@daily\"] }", "", "is a periodic job"},
		{"type = \"batch\"\nparameterized {}", "", "is a parameterized job"},
		{`type = "batch"`, "-detach", "-detach"},
	} {
		agent := newFakeAgent(t)
		agent.accepting(tc.settings, api.Evaluation{})
		agent.run("job run -wait "+tc.flags+" -").is(t, 1, "-wait", tc.says)
		must.SliceEmpty(t, agent.received(registerRoute))
	}
}

func TestJobStart(t *testing.T) {
	scaling := func(enabled bool) func(*jobInfo) {
		return func(j *jobInfo) { j.TaskGroups[0].Scaling = &api.ScalingPolicy{Enabled: &enabled} }
	}
	stopped := fakeJob("web", scaling(false), func(j *jobInfo) { j.Stop, j.Version, j.JobModifyIndex = new(true), new(uint64(1)), new(uint64(9)) })
	agent := newFakeAgent(t)
	agent.accepting("", api.Evaluation{})
	agent.on("GET /v1/job/web", stopped, fakeJob("web"))
	agent.on("GET /v1/job/web/versions", api.JobVersionsResponse{Versions: []*api.Job{&stopped.Job, &fakeJob("web", scaling(true)).Job}})
	agent.on("GET /v1/job/web/submission", httpStatus(404), api.JobSubmission{Source: "text"})
	agent.run("job start -detach web").is(t, 0, "Job start successful")

	var sent api.JobRegisterRequest
	must.NoError(t, json.Unmarshal(agent.received(registerRoute)[0].body, &sent))
	must.False(t, *sent.Job.Stop)
	must.True(t, *sent.Job.TaskGroups[0].Scaling.Enabled)
	must.Eq(t, 9, sent.JobModifyIndex)
	must.Eq(t, "text", sent.Submission.Source)

	agent.run("start web").is(t, 1, "has not been stopped")
}

// closedAddress returns the address of a socket that the test has made and closed.
func closedAddress(t *testing.T) string {
	dir, err := os.MkdirTemp("", "cli") // t.TempDir can be too long for a socket
	must.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	must.NoError(t, err)
	must.NoError(t, listener.Close())
	return "unix://" + listener.Addr().String()
}

func TestJobValidate(t *testing.T) {
	agent := newFakeAgent(t)
	agent.stdin = jobFile("")
	agent.on("PUT /v1/validate/job", api.JobValidateResponse{Warnings: "careful"}, api.JobValidateResponse{Error: "wrong"}, httpStatus(403))
	must.Eq(t, "Job Warnings:\ncareful\n\nJob validation successful\n", agent.run("job validate -").is(t, 0).out)
	must.Eq(t, "Job validation errors:\nwrong\n", agent.run("validate -").is(t, 1).err)
	agent.run("job validate -").is(t, 1, "403")

	agent.url = closedAddress(t)
	agent.run("job validate -").is(t, 0, "offline", "successful")
	agent.stdin = jobFile(`type = "nonsense"`)
	agent.run("job validate -").is(t, 1, "offline", "nonsense")
}

func TestExampleJobsAreValid(t *testing.T) {
	agent := newFakeAgent(t)
	agent.url = closedAddress(t)
	files, err := filepath.Glob("../examples/*.hcl")
	must.NoError(t, err)
	must.SliceNotEmpty(t, files)
	for _, command := range []string{"job init", "init -short"} {
		file := filepath.Join(t.TempDir(), "job.hcl")
		agent.run(command, file).is(t, 0, "written to "+file)
		files = append(files, file)
	}
	for _, file := range files {
		r := agent.run("job validate", file).is(t, 0)
		must.StrNotContains(t, r.out+r.err, "Warnings")
	}
}

func TestJobInitKeepsAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	must.NoError(t, os.WriteFile("example.nomad.hcl", []byte("mine"), 0o600))
	newFakeAgent(t).run("job init").is(t, 1, "already exists")
	must.FileContains(t, "example.nomad.hcl", "mine")
}
