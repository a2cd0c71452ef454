package routes_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/jobspec"
)

func (e *endpoint) planRequest(file string) string {
	parsed, err := jobspec.Parse([]byte(file), jobspec.Options{})
	must.NoError(e.t, err)
	body, err := json.Marshal(api.JobPlanRequest{Job: parsed.Job, Diff: true})
	must.NoError(e.t, err)
	return string(body)
}

func TestCredentialsGoOnlyToATokenThatMaySubmitTheJob(t *testing.T) {
	t.Parallel()
	root := startGuarded(t)
	root.addClient()
	with := func(name, capabilities, more string) *endpoint {
		rules := fmt.Sprintf("namespace \"default\" { capabilities = [\"list-jobs\", \"read-job\", %s] }\nnode_pool \"*\" { policy = \"read\" }\n%s", capabilities, more)
		return root.as(root.token(name, rules).SecretID)
	}
	const plugins = `plugin { policy = "read" }`
	var (
		submitter = with("submitter", `"submit-job", "csi-mount-volume"`, plugins)
		operator  = with("operator", `"plan-job", "scale-job", "revert-job", "dispatch-job", "csi-mount-volume"`, plugins)
		// This one may submit jobs, but not one with a CSI volume.
		noVolumes = with("no-volumes", `"submit-job"`, "")
	)
	// A deployment would hold up the scaling.
	first := strings.Replace(jobWithCredentials, "{", "{\nupdate { max_parallel = 0 }", 1)
	second := strings.ReplaceAll(first, "planted", "planted2")
	root.ok("PUT", "jobs", root.registration(first))
	root.ok("PUT", "jobs", root.registration(second))
	root.ok("PUT", "jobs", root.registration(strings.Replace(second, "job \"web\" {\nupdate { max_parallel = 0 }", "job \"parent\" {\ntype = \"batch\"\nparameterized {}", 1)))
	child := url.PathEscape(put[api.JobDispatchResponse](operator, "job/parent/dispatch", "{}").DispatchedJobID)
	root.run("plain", "", "count = 0")
	root.await("the second version's allocation", func() bool {
		return len(root.ids("job/web/allocations?filter="+url.QueryEscape("Job.Version == 1"))) > 0
	})

	guess := "?filter=" + url.QueryEscape(`TaskGroups.1.Tasks.0.Artifacts.0.GetterHeaders.Authorization == "Bearer planted2"`) + "&prefix=web"
	for _, e := range []*endpoint{submitter, operator, noVolumes} {
		sees := e == submitter
		for _, path := range []string{"job/web", "job/web?stale", "job/" + child, "job/web/versions", "job/web/versions?diffs=true&diff_version=0"} {
			test.Eq(t, sees, strings.Contains(e.ok("GET", path, ""), "planted"), test.Sprint(path))
		}
		source := e.call("GET", "job/web/submission?version=1", "")
		test.Eq(t, sees, strings.Contains(source.body, "planted"))
		test.Eq(t, sees, source.status != http.StatusForbidden)
		test.StrContains(t, e.ok("GET", "job/plain/submission?version=0", ""), "echo hello")
		for _, list := range []string{"jobs", "jobs/statuses", "node/pool/default/jobs"} {
			test.Eq(t, sees, len(e.ids(list+guess)) == 1, test.Sprint(list))
		}
		test.Eq(t, sees, strings.Contains(e.ok("PUT", "job/web/plan", e.planRequest(jobFile("web", "", ""))), "planted"))
		test.Eq(t, sees, strings.Contains(e.ok("PUT", "job/web/plan", e.planRequest(strings.ReplaceAll(second, "planted2", "guess"))), "Edited"))
	}

	redacted := submitter.call("PUT", "jobs", `{"Job": `+operator.ok("GET", "job/web", "")+`}`)
	must.NotEq(t, http.StatusOK, redacted.status)
	must.StrContains(t, redacted.body, "holds [REDACTED]")
	submitter.ok("PUT", "jobs", `{"Job": `+submitter.ok("GET", "job/web", "")+`}`)
	must.Eq(t, 1, *get[api.Job](root, "job/web").Version)

	// Those who cannot see the credentials do not lose them either.
	planted := strings.Count(jobWithCredentials, "planted")
	operator.ok("PUT", "job/web/scale", `{"Count": 0, "Target": {"Group": "placed"}}`)
	must.Eq(t, planted, strings.Count(root.ok("GET", "job/web", ""), "planted2"))
	operator.ok("PUT", "job/web/revert", `{"JobID": "web", "JobVersion": 0}`)
	must.Eq(t, planted, strings.Count(root.ok("GET", "job/web", ""), "planted"))
	must.Eq(t, planted, strings.Count(root.ok("GET", "job/"+child, ""), "planted2"))
	for version := range 4 {
		test.StrNotContains(t, operator.call("GET", fmt.Sprint("job/web/submission?version=", version), "").body, "planted")
	}
}

// What a plan would do to the allocations must not tell a right guess from a wrong one.
func TestPlanConfirmsNoGuess(t *testing.T) {
	t.Parallel()
	root := startGuarded(t)
	root.addClient()
	planner := root.as(root.token("planner", `namespace "default" { capabilities = ["plan-job"] }`).SecretID)
	file := func(password string) string {
		return strings.Replace(jobFile("web", "", ""), "config {", `artifact { source = "http://me:`+password+`@127.0.0.1:0/a" }`+"\nconfig {", 1)
	}
	root.ok("PUT", "jobs", root.registration(file("planted")))
	root.awaitFirst("allocations")
	updates := func(e *endpoint, password string) api.DesiredUpdates {
		return *put[api.JobPlanResponse](e, "job/web/plan", e.planRequest(file(password))).Annotations.DesiredTGUpdates["g"]
	}
	must.Eq(t, 1, updates(root, "guess").DestructiveUpdate)
	must.Eq(t, updates(planner, "planted"), updates(planner, "guess"))
	must.StrContains(t, put[api.JobPlanResponse](planner, "job/web/plan", planner.planRequest(file("guess"))).Warnings, "credentials as unchanged")

	// The canary's version has no credential, and the allocation beside it still runs with the old one.
	root.ok("PUT", "jobs", root.registration(strings.Replace(jobFile("web", "", ""), `task "`, "update { canary = 1 }\n"+`task "`, 1)))
	must.Eq(t, updates(planner, "planted"), updates(planner, "guess"))
	must.StrContains(t, put[api.JobPlanResponse](planner, "job/web/plan", planner.planRequest(file("guess"))).Warnings, "credentials as unchanged")
}
