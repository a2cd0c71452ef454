package job

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/clitest"
	"github.com/drover/drover/command/internal/lookup"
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
func accepting(f *clitest.Agent, settings string, eval api.Evaluation) {
	f.Stdin = jobFile(settings)
	eval.ID, eval.JobID, eval.Status = clitest.UUID("ee"), "web", "complete"
	f.On(registerRoute, api.JobRegisterResponse{EvalID: eval.ID, JobModifyIndex: runIndex})
	f.On("GET /v1/evaluation/"+eval.ID, api.Evaluation{JobID: "web", Status: "pending"}, eval)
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
			agent := newAgent(t)
			if tc.deployment != "" {
				tc.eval.DeploymentID = clitest.UUID("de")
				agent.On("GET /v1/deployment/"+clitest.UUID("de"),
					api.Deployment{Status: "running"}, api.Deployment{Status: "paused"}, clitest.HTTPStatus(500), api.Deployment{Status: tc.deployment})
			}
			accepting(agent, "", tc.eval)
			agent.Run("job run -").Is(t, tc.code, `Evaluation triggered by job "web"`, `"pending" -> "complete"`, tc.deployment)
		})
	}
}

func TestJobRunFollowsARollback(t *testing.T) {
	agent := newAgent(t)
	accepting(agent, "", api.Evaluation{DeploymentID: clitest.UUID("d1")})
	failed := api.Deployment{ID: clitest.UUID("d1"), JobID: "web", JobVersion: 1, Status: "failed", StatusDescription: "Failed - rolling back to job version 0"}
	rollback := api.Deployment{ID: clitest.UUID("d2"), JobID: "web", JobVersion: 2, Status: "successful"}
	agent.On("GET /v1/deployment/"+failed.ID, failed)
	agent.On("GET /v1/job/web/deployment", failed, rollback)
	agent.On("GET /v1/deployment/"+rollback.ID, rollback)
	agent.Run("run -").Is(t, 1, "Status      = failed", "Status      = successful")
}

func TestJobRunSubmits(t *testing.T) {
	agent := newAgent(t)
	accepting(agent, `namespace = "own"`, api.Evaluation{})
	r := agent.Run("job run -detach -namespace other -check-index 0 -preserve-counts -vault-namespace v -").Is(t, 0)
	must.Eq(t, "Job registration successful\nEvaluation ID: "+clitest.UUID("ee")+"\n", r.Out)

	request := agent.Received(registerRoute)[0]
	must.Eq(t, "own", request.URL.Query().Get("namespace"))
	var sent api.JobRegisterRequest
	must.NoError(t, json.Unmarshal(request.Body, &sent))
	must.True(t, sent.EnforceIndex && sent.PreserveCounts)
	must.Eq(t, "v", *sent.Job.VaultNamespace)
	must.Eq(t, agent.Stdin, sent.Submission.Source)
}

func TestJobFileSources(t *testing.T) {
	agent := newAgent(t)
	agent.On("GET /web.hcl", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(jobFile(""))) }))
	agent.Run("job run -output -token secret "+agent.URL+"/web.hcl").Is(t, 0, `"ID": "web"`)
	must.Eq(t, "", agent.Received("GET /web.hcl")[0].Header.Get("X-Nomad-Token"))

	agent.Run("job run "+agent.URL+"/gone.hcl").Is(t, 1, "404")
	agent.Run("job run s3://bucket/web.hcl").Is(t, 1, "only http and https")
	agent.Run("job run", filepath.Join(t.TempDir(), "gone.hcl")).Is(t, 1, "gone.hcl")
	agent.Stdin = strings.Repeat(" ", jobspec.MaxFileBytes+1)
	agent.Run("job run -").Is(t, 1, "is larger than")
	must.SliceEmpty(t, agent.Received(registerRoute))
}

func TestJobRunWait(t *testing.T) {
	state := func(status string, index uint64, edits ...func(*lookup.JobInfo)) *lookup.JobInfo {
		job := clitest.Job("web", edits...)
		job.Status, job.ModifyIndex, job.Version = &status, &index, new(uint64(1))
		return job
	}
	changed := func(j *lookup.JobInfo) { j.JobModifyIndex = new(uint64(runIndex + 1)) }
	stopped := func(j *lookup.JobInfo) { j.Stop = new(true) }
	sysbatch := func(j *lookup.JobInfo) { j.Type = new("sysbatch") }
	attempt := func(index uint64, status string, edits ...func(*lookup.AllocStub)) *lookup.AllocStub {
		a := clitest.Stopping("a1", stillWanted, clitest.WithStatus(status))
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
		allocs []*lookup.AllocStub
		code   int
		says   string
	}{
		"completes":   {ended, clitest.List(attempt(1, "complete")), 0, `Job "web" completed`},
		"fails":       {ended, clitest.List(attempt(1, "failed")), 1, `task "t": Exit Code: 3`},
		"is lost":     {ended, clitest.List(attempt(1, "lost")), 1, `"lost"`},
		"rescheduled": {ended, clitest.List(attempt(1, "failed"), attempt(2, "complete")), 0, "completed"},
		"an older version failed": {
			ended, clitest.List(attempt(1, "failed", func(a *lookup.AllocStub) { a.Name, a.JobVersion = "web.g[1]", 0 }), attempt(2, "complete")), 0, "completed",
		},
		"fails on one node": {
			[]any{state("dead", 1, sysbatch)},
			clitest.List(attempt(1, "failed"), attempt(2, "complete", func(a *lookup.AllocStub) { a.NodeID = clitest.UUID("d2") })), 1, "failed",
		},
		"its allocation is stopped": {ended, clitest.List(attempt(1, "complete", func(a *lookup.AllocStub) { a.DesiredStatus = "stop" })), 1, "was stopped"},
		"places nothing":            {ended, clitest.List(), 2, "without placing"},
		"seems dead before a reschedule": {
			[]any{state("dead", 1), state("pending", 2), state("dead", 3, changed, stopped)}, clitest.List(attempt(1, "complete")), 1, `"web" was stopped`,
		},
		"is stopped":  {[]any{state("running", 1, changed, stopped), state("dead", 2, changed, stopped)}, clitest.List(), 1, `"web" was stopped`},
		"is purged":   {[]any{state("running", 1), clitest.HTTPStatus(404)}, clitest.List(), 1, "purged"},
		"is replaced": {[]any{state("running", 1), state("running", 2, changed)}, clitest.List(), 1, "replaced by version"},
	} {
		t.Run(name, func(t *testing.T) {
			agent := newAgent(t)
			accepting(agent, `type = "batch"`, api.Evaluation{FailedTGAllocs: unplaced(), BlockedEval: clitest.UUID("bb")})
			agent.On("GET /v1/job/web", tc.job...)
			agent.On("GET /v1/job/web/evaluations", []api.Evaluation{{Status: "pending"}}, []api.Evaluation{{Status: "complete"}})
			agent.On(clitest.WebAllocs, tc.allocs)
			agent.Run("job run -wait -").Is(t, tc.code, tc.says)
			must.GreaterEq(t, len(tc.job), len(agent.Received("GET /v1/job/web")))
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
		agent := newAgent(t)
		accepting(agent, tc.settings, api.Evaluation{})
		agent.Run("job run -wait "+tc.flags+" -").Is(t, 1, "-wait", tc.says)
		must.SliceEmpty(t, agent.Received(registerRoute))
	}
}

func TestJobStart(t *testing.T) {
	scaling := func(enabled bool) func(*lookup.JobInfo) {
		return func(j *lookup.JobInfo) { j.TaskGroups[0].Scaling = &api.ScalingPolicy{Enabled: &enabled} }
	}
	stopped := clitest.Job("web", scaling(false), func(j *lookup.JobInfo) {
		j.Stop, j.Version, j.JobModifyIndex = new(true), new(uint64(1)), new(uint64(9))
	})
	agent := newAgent(t)
	accepting(agent, "", api.Evaluation{})
	agent.On("GET /v1/job/web", stopped, clitest.Job("web"))
	agent.On("GET /v1/job/web/versions", api.JobVersionsResponse{Versions: []*api.Job{&stopped.Job, &clitest.Job("web", scaling(true)).Job}})
	agent.On("GET /v1/job/web/submission", clitest.HTTPStatus(404), api.JobSubmission{Source: "text"})
	agent.Run("job start -detach web").Is(t, 0, "Job start successful")

	var sent api.JobRegisterRequest
	must.NoError(t, json.Unmarshal(agent.Received(registerRoute)[0].Body, &sent))
	must.False(t, *sent.Job.Stop)
	must.True(t, *sent.Job.TaskGroups[0].Scaling.Enabled)
	must.Eq(t, 9, sent.JobModifyIndex)
	must.Eq(t, "text", sent.Submission.Source)

	agent.Run("start web").Is(t, 1, "has not been stopped")
}

func TestJobValidate(t *testing.T) {
	agent := newAgent(t)
	agent.Stdin = jobFile("")
	agent.On("PUT /v1/validate/job", api.JobValidateResponse{Warnings: "careful"}, api.JobValidateResponse{Error: "wrong"}, clitest.HTTPStatus(403), clitest.HTTPStatus(500))
	must.Eq(t, "Job Warnings:\ncareful\n\nJob validation successful\n", agent.Run("job validate -").Is(t, 0).Out)
	must.Eq(t, "Job validation errors:\nwrong\n", agent.Run("validate -").Is(t, 1).Err)
	agent.Run("job validate -").Is(t, 0, "denied permission", "offline", "successful")
	agent.Run("job validate -").Is(t, 1, "500")

	agent.URL = clitest.ClosedAddress(t)
	agent.Run("job validate -").Is(t, 0, "offline", "successful")
	agent.Stdin = jobFile(`type = "nonsense"`)
	agent.Run("job validate -").Is(t, 1, "offline", "nonsense")
}

func TestExampleJobsAreValid(t *testing.T) {
	agent := newAgent(t)
	agent.URL = clitest.ClosedAddress(t)
	files, err := filepath.Glob("../../examples/*.nomad.hcl")
	must.NoError(t, err)
	must.SliceNotEmpty(t, files)
	for _, command := range []string{"job init", "init -short"} {
		file := filepath.Join(t.TempDir(), "job.hcl")
		agent.Run(command, file).Is(t, 0, "written to "+file)
		files = append(files, file)
	}
	for _, file := range files {
		r := agent.Run("job validate", file).Is(t, 0)
		must.StrNotContains(t, r.Out+r.Err, "Warnings")
	}
}

func TestJobInitKeepsAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	must.NoError(t, os.WriteFile("example.nomad.hcl", []byte("mine"), 0o600))
	newAgent(t).Run("job init").Is(t, 1, "already exists")
	must.FileContains(t, "example.nomad.hcl", "mine")
}
