package identity

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestAJobGainsNothingFromOneWithALongerName(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Dev: true, ACLs: true})
	for _, path := range []string{"nomad/jobs/web", "nomad/jobs/web-2", "for/web", "for/web-2"} {
		put(t, c, path, "x")
	}
	bind := func(name, job, path, capabilities string) {
		rules := `namespace "default" { variables { path "` + path + `" { capabilities = [` + capabilities + `] } } }`
		c.MustRun("acl", "policy", "apply", "-namespace=default", "-job="+job, name, c.File("policy.hcl", rules))
	}
	tokens := map[string]string{}
	for _, job := range []string{"web", "web-2"} {
		bind(job, job, "for/"+job, `"read", "list"`)
	}
	for job, other := range map[string]string{"web": "web-2", "web-2": "web"} {
		env := environment(t, submit(c, job, `identity { env = true }
			template {
				data        = "{{ range nomadVarList }}{{ .Path }} {{ end }}"
				destination = "local/paths"
			}`))
		must.Eq(t, "for/"+job+" nomad/jobs/"+job+" ", read(t, env["NOMAD_TASK_DIR"], "paths"))
		tokens[job] = env["NOMAD_TOKEN"]
		for _, path := range []string{"nomad/jobs/", "for/"} {
			succeeds(t, runAs(c.Server(), tokens[job], "var", "get", path+job))
			mustFail(t, runAs(c.Server(), tokens[job], "var", "get", path+other), "Permission denied")
		}
	}
	bind("denial", "web", "nomad/jobs/web", `"deny"`)
	mustFail(t, runAs(c.Server(), tokens["web"], "var", "get", "nomad/jobs/web"), "Permission denied")
}
