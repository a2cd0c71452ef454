package identity

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// Each policy is the least with which the command works on upstream.
func TestCommandsNeedNoMoreThanTheirOwnCapability(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, ACLs: true})
	job := func(name, inJob, inGroup string) string {
		text := harness.OneTask(name, "batch", inGroup, harness.ShellTask("true"))
		file := c.File(name+".hcl", strings.Replace(text, "{", "{\n"+inJob+"\n", 1))
		c.MustRun("job", "run", "-detach", file)
		return file
	}
	job("work", "parameterized {}", "")
	job("cron", `periodic { crons = ["@yearly"] }`, "")
	job("web", "", "count = 1")
	job("web", "", "count = 1\nscaling { max = 2 }")
	policies, _, err := c.API().Scaling().ListPolicies(nil)
	must.NoError(t, err)

	for i, row := range [][2]string{
		{"dispatch-job", "job dispatch -detach work"},
		{"force-periodic-job", "job periodic force -detach cron"},
		{"submit-job", "job validate web.hcl"},
		{"read-logs", "job validate web.hcl"},
		{"evaluate-job", "job eval -detach web"},
		{"evaluate-job list-jobs", "job eval -detach we"},
		{"read-job-scaling", "job scaling-events web"},
		{"list-jobs read-job", "scaling policy list"},
		{"list-jobs read-job", "scaling policy info " + policies[0].ID},
		{"tag-job-version", "job tag apply -name first -version 0 web"},
		{"tag-job-version", "job tag unset -name first web"},
		{"revert-job", "job revert -detach web 0"},
		{"plan-job", "job plan cron.hcl"},
		{"plan-job", "job plan work.hcl"},
		{"register-job", "job run -detach web.hcl"},
	} {
		capabilities := strings.Join(strings.Fields(row[0]), `", "`)
		token := c.Token(fmt.Sprint("p", i), `namespace { capabilities = ["`+capabilities+`"] }`)
		result := runAs(c.Server(), token.SecretID, strings.Fields(row[1])...)
		test.Zero(t, result.Code, test.Sprint(row[0], ": ", result))
	}
	reader := c.Token("reader", `namespace "default" { capabilities = ["read-job"] }`).SecretID
	mustFail(t, runAs(c.Server(), reader, "scaling", "policy", "list"), "Permission denied")
	mustFail(t, runAs(c.Server(), reader, "job", "dispatch", "-detach", "work"), "Permission denied")
	mustFail(t, runAs(c.Server(), "", "job", "validate", c.JobFile(`job "empty" {}`)), "Job validation errors")
}

func TestAnAttachedPolicyReachesOnlyItsOwnJobAndItsChildren(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Dev: true, ACLs: true})
	c.MustRun("namespace", "apply", "other")

	for probe, job := range map[string][2]string{
		"child": {"web", "parameterized {}"}, "longer": {"web-admin", ""}, "foreign": {"web", `namespace = "other"`},
		"launch": {"cron", `periodic { crons = ["@yearly"] }`},
	} {
		text := harness.OneTask(job[0], "batch", "", c.Probe(harness.Probe{Name: probe})+"\nidentity { env = true }")
		c.Submit(strings.Replace(text, "{", "{\n"+job[1]+"\n", 1))
	}
	c.MustRun("job", "dispatch", "-detach", "web")
	c.MustRun("job", "periodic", "force", "-detach", "cron")
	for _, path := range []string{"shared", "nomad/jobs/web", "nomad/jobs/web-admin"} {
		put(t, c, path, "x")
	}
	attach := func(job, path, capability string) {
		_, err := c.API().ACLPolicies().Upsert(&api.ACLPolicy{
			Name: job + "-" + capability, JobACL: &api.JobACL{Namespace: "default", JobID: job},
			Rules: fmt.Sprintf(`namespace "default" { variables { path %q { capabilities = [%q] } } }`, path, capability),
		}, nil)
		must.NoError(t, err)
	}
	attach("web", "shared", "read")
	attach("cron", "shared", "read")

	as := func(probe string) *api.QueryOptions {
		return &api.QueryOptions{AuthToken: environment(t, c.AwaitEvent(probe, harness.Started))["NOMAD_TOKEN"]}
	}
	reads := func(probe, path string) bool {
		_, _, err := c.API().Variables().Read(path, as(probe))
		return err == nil
	}
	for probe, want := range map[string]bool{"child": true, "launch": true, "longer": false, "foreign": false} {
		test.Eq(t, want, reads(probe, "shared"), test.Sprint(probe))
	}
	test.True(t, reads("child", "nomad/jobs/web"))
	_, _, err := c.API().Services().List(as("child"))
	test.NoError(t, err)
	attach("web", "nomad/jobs/web", "deny")
	test.False(t, reads("child", "nomad/jobs/web"))

	// With no policy, a workload has only what is its own.
	listed, _, err := c.API().Variables().List(as("longer"))
	must.NoError(t, err)
	must.Len(t, 1, listed)
	test.Eq(t, "nomad/jobs/web-admin", listed[0].Path)
	task := c.AwaitEvent("longer", harness.Started)
	nodeID := c.Server().AwaitNode(api.NodeStatusReady).ID
	paths := []string{"allocation/" + task.Alloc, "node/" + nodeID + "/allocations", "job/web-admin", "allocations", "nodes", "agent/self"}
	for _, path := range paths {
		var answer json.RawMessage
		_, err := c.API().Raw().Query("/v1/"+path, &answer, as("longer"))
		test.ErrorContains(t, err, "403", test.Sprint(path))
		_, err = c.API().Raw().Query("/v1/"+path, &answer, nil)
		must.NoError(t, err)
		test.StrNotContains(t, string(answer), as("longer").AuthToken)
	}
}
