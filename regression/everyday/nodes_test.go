package everyday

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestIneligibleNodeKeepsItsWorkAndTakesNoMore(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	old := probeJob{Probe: probeNamed("old")}.start(c, 1)[0]
	must.StrContains(t, c.MustRun("node", "eligibility", "-disable", readyNodeID(c.Server())[:8]).Stdout, "ineligible for scheduling")
	c.Submit(probeJob{Probe: probeNamed("new")}.text(c))
	awaitUnplaced(c, "new")
	c.MustRun("node", "eligibility", "-enable", "-self")
	must.True(t, c.AwaitEvent("new", harness.Started).Overlaps(old))
}

func TestSystemJobsReachAJoiningNode(t *testing.T) {
	t.Parallel()
	c := harness.Durable(t)
	first := probeJob{Probe: probeNamed("logs"), kind: api.JobTypeSystem}.start(c, 1)[0]
	probeJob{Probe: harness.Probe{Name: "setup", Gate: "done"}, kind: api.JobTypeSysbatch}.start(c, 1)

	joined := c.AddClient("")
	must.Eq(t, joined.Name, c.AwaitEvents(2, "logs", harness.Started)[1].Node)
	// A sysbatch job takes the nodes that there are when it is evaluated.
	_, _, err := c.API().Jobs().ForceEvaluate("setup", nil)
	must.NoError(t, err)
	must.Eq(t, joined.Name, c.AwaitEvents(2, "setup", harness.Started)[1].Node)
	c.Open("done")
	c.AwaitAllocs(2, "setup", api.AllocClientStatusComplete)
	must.True(t, first.Alive())
	must.Len(t, 2, c.Journal().Find("setup", harness.Started))
}

func TestNodeMetaUnblocksAConstraint(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1, ClientConfig: "client {\nmeta { rack = \"r1\" }\n}"})
	client := c.Clients()[0]
	id := readyNodeID(client)
	c.Submit(probeJob{Probe: probeNamed("web"), job: "constraint {\nattribute = \"${meta.role}\"\nvalue = \"edge\"\n}"}.text(c))
	awaitUnplaced(c, "web")

	c.MustRun("node", "meta", "apply", "-node-id", id[:8], "-unset", "rack", "role=edge")
	c.AwaitEvent("web", harness.Started)
	client.Restart()
	c.Await("the changes to outlast a restart", func() bool {
		return client.Run("node", "meta", "read", "-t", `{{.Meta.role}} [{{index .Meta "rack"}}] {{.Static.rack}}`).Stdout == "edge [] r1\n"
	})
	must.StrContains(t, client.Run("node", "meta", "read").Stdout, "Dynamic Meta\nrack = <unset>\nrole = edge\n")
}

func TestNodePools(t *testing.T) {
	t.Parallel()
	c := harness.Durable(t)
	inPool := probeJob{Probe: probeNamed("train"), job: `node_pool = "example"`}.text(c)
	mustRefuse(t, c.Run("job", "run", "-detach", c.JobFile(inPool)), `"example"`)

	c.MustRun("node", "pool", "init")
	c.MustRun("node", "pool", "apply", "pool.nomad.hcl")
	must.StrContains(t, c.MustRun("node", "pool", "info", "ex").Stdout, "\nowner ")
	must.Eq(t, "No nodes\n", c.MustRun("node", "pool", "nodes", "example").Stdout)
	c.Submit(inPool)
	awaitUnplaced(c, "train")
	mustRefuse(t, c.Run("node", "pool", "delete", "example"), "has non-terminal jobs")

	member := c.AddClient(`client { node_pool = "example" }`)
	must.Eq(t, member.Name, c.AwaitEvent("train", harness.Started).Node)
	probeJob{Probe: probeNamed("everywhere"), kind: api.JobTypeSystem, job: `node_pool = "all"`}.start(c, 2)
	must.Eq(t, member.Name+"\n", c.MustRun("node", "pool", "nodes", "-t", "{{range .}}{{.Name}}{{end}}", "example").Stdout)
	must.Eq(t, "train\n", c.MustRun("node", "pool", "jobs", "-t", "{{range .}}{{.ID}}{{end}}", "example").Stdout)
	mustRefuse(t, c.Run("node", "pool", "delete", "example"), "has nodes")

	c.MustRun("node", "pool", "apply", "-json", c.File("spare.json", `{"Name": "spare"}`))
	must.StrContains(t, c.MustRun("node", "pool", "list", "-per-page", "3").Stdout, "-page-token spare")
	c.MustRun("node", "pool", "delete", "spare")
	must.Eq(t, "all default example \n", c.MustRun("node", "pool", "list", "-t", "{{range .}}{{.Name}} {{end}}").Stdout)
}
