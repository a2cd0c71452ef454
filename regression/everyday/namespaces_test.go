package everyday

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestNamespacesKeepJobsApart(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	inProd := probeJob{Probe: probeNamed("web"), job: `namespace = "prod"`}.text(c)
	mustRefuse(t, c.Run("job", "run", "-detach", c.JobFile(inProd)), `"prod"`)

	c.MustRun("namespace", "apply", "-description", "Live", "prod")
	must.StrContains(t, c.MustRun("namespace", "list").Stdout, "prod     Live\n")
	inDefault := probeJob{Probe: probeNamed("web")}.start(c, 1)[0]
	c.Submit(inProd)
	c.AwaitEvents(2, "web", harness.Started)
	mustRefuse(t, c.Run("namespace", "delete", "prod"), "has non-terminal jobs")
	mustRefuse(t, c.Run("namespace", "delete", "default"), "can not delete default namespace")

	c.MustRun("job", "stop", "-detach", "-namespace", "prod", "web")
	c.AwaitEvent("web", harness.Exited)
	c.Await("the namespace to be deleted", func() bool { return c.Run("namespace", "delete", "prod").Code == 0 })
	must.True(t, inDefault.Alive())
	mustRefuse(t, c.Run("namespace", "status", "prod"), `"prod"`)
}

func TestNamespaceCapabilities(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	apply := func(capability string) {
		c.MustRun("namespace", "apply", c.File("ns.hcl", "name = \"locked\"\ncapabilities {\n"+capability+"\n}\nmeta { owner = \"ops\" }"))
	}
	job := c.JobFile(probeJob{Probe: probeNamed("web"), job: `namespace = "locked"`, group: "network {\nport \"http\" {}\n}"}.text(c))
	for capability, refusal := range map[string]string{
		`disabled_task_drivers = ["raw_exec"]`: `used task driver "raw_exec" is not allowed in namespace "locked"`,
		`enabled_task_drivers = ["docker"]`:    `used task driver "raw_exec" is not allowed in namespace "locked"`,
		`disabled_network_modes = ["host"]`:    `used group network mode "host" is not allowed in namespace "locked"`,
	} {
		apply(capability)
		mustRefuse(t, c.Run("job", "run", "-detach", job), refusal)
	}
	apply(`enabled_task_drivers = ["raw_exec"]`)
	c.MustRun("job", "run", "-detach", job)
	c.AwaitEvent("web", harness.Started)

	before := c.MustRun("namespace", "status", "lock").Stdout
	must.StrContains(t, before, "Enabled Drivers        = raw_exec\n")
	must.StrContains(t, before, "owner = ops")
	c.MustRun("namespace", "apply", "-json", c.File("ns.json", c.MustRun("namespace", "inspect", "locked").Stdout))
	c.MustRun("namespace", "apply", "locked")
	must.Eq(t, before, c.MustRun("namespace", "status", "locked").Stdout)
}

func TestSearchStaysInItsNamespace(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.MustRun("namespace", "apply", "prod")
	web := probeJob{Probe: probeNamed("web-test")}.start(c, 1)[0]
	c.Submit(probeJob{Probe: probeNamed("web-live"), job: `namespace = "prod"`}.text(c))
	id := readyNodeID(c.Server())

	for _, tc := range []struct {
		namespace, prefix string
		kind              contexts.Context
		want              string
	}{
		{"default", "web", contexts.Jobs, "web-test"},
		{"prod", "web", contexts.Jobs, "web-live"},
		{"default", web.Alloc[:8], contexts.Allocs, web.Alloc},
		{"prod", id[:8], contexts.Nodes, id},
		{"default", "pr", contexts.Namespaces, "prod"},
		{"default", "def", contexts.NodePools, "default"},
	} {
		found, _, err := c.API().Search().PrefixSearch(tc.prefix, tc.kind, &api.QueryOptions{Namespace: tc.namespace})
		must.NoError(t, err)
		must.Eq(t, []string{tc.want}, found.Matches[tc.kind])
	}
	found, _, err := c.API().Search().FuzzySearch("live", contexts.Jobs, &api.QueryOptions{Namespace: "*"})
	must.NoError(t, err)
	must.Eq(t, []api.FuzzyMatch{{ID: "web-live", Scope: []string{"prod", "web-live"}}}, found.Matches[contexts.Jobs])
}
