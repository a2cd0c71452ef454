package command

import (
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var _ = registerGroup("deployment", "Follow and steer the roll-out of job versions")

func (c *call) findDeployment(prefix string) (*api.Deployment, error) {
	return uuidKind[*api.Deployment]{
		noun:     "deployment",
		notFound: "Deployment ID %q matched no deployments",
		list:     c.client.Deployments().List,
		id:       func(d *api.Deployment) string { return d.ID },
		table:    c.deploymentTable,
	}.find(c, prefix)
}

func (c *call) deploymentTable(list []*api.Deployment) string {
	if len(list) == 0 {
		return "No deployments found"
	}
	table := format.NewTable("ID|Job ID|Job Version|Status|Description")
	for _, d := range list {
		table.Row(c.id(d.ID), d.JobID, d.JobVersion, d.Status, d.StatusDescription)
	}
	return table.String()
}

func (c *call) printDeployments(list []*api.Deployment, data dataFlags) error {
	if data.wanted() {
		return data.print(c, list)
	}
	c.println(c.deploymentTable(list))
	return nil
}

func (c *call) printDeployment(d *api.Deployment, data dataFlags) error {
	switch {
	case data.wanted():
		return data.print(c, d)
	case d == nil:
		c.println("No deployment found")
	default:
		c.println(c.deploymentText(d))
	}
	return nil
}

var _ = register[deploymentList](&command{
	name:     "deployment list",
	synopsis: "List deployments",
})

type deploymentList struct {
	filter string
	data   dataFlags
}

func (o *deploymentList) flags(f *flagSet) {
	f.string(&o.filter, "filter=<expression>", "List only what matches the expression.")
	o.data.flags(f)
	f.verbose()
}

func (o *deploymentList) run(c *call, _ []string) error {
	q := c.query("")
	q.Filter = o.filter
	list, _, err := c.client.Deployments().List(q)
	if err != nil {
		return failf("Error retrieving deployments: %w", err)
	}
	return c.printDeployments(list, o.data)
}

var _ = register[deploymentStatus](&command{
	name:     "deployment status",
	args:     "[<deployment>]",
	synopsis: "Show how far a deployment has come",
	help:     "Without a deployment, all are listed.",
	complete: completeIDs(contexts.Deployments),
})

type deploymentStatus struct {
	monitor bool
	data    dataFlags
}

func (o *deploymentStatus) flags(f *flagSet) {
	f.bool(&o.monitor, "monitor", "Follow the deployment to its end, and then its rollback. The outcome does not affect the exit code.")
	f.duration(new(time.Duration), "wait=<duration>", "Upstream's polling interval. It has no effect, since -monitor does not poll.")
	o.data.flags(f)
	f.verbose()
	f.ui()
}

func (o *deploymentStatus) run(c *call, args []string) error {
	switch {
	case o.monitor && o.data.wanted():
		return failf("The monitor flag cannot be used with the '-json' or '-t' flags")
	case o.monitor && len(args) == 0:
		return usagef("The -monitor flag needs a deployment")
	case len(args) == 0:
		return (&deploymentList{data: o.data}).run(c, nil)
	}
	if c.flags.given("wait") {
		c.warnf("The -wait flag has no effect: changes are shown as they happen.")
	}
	d, err := c.findDeployment(args[0])
	if err != nil {
		return err
	}
	if !o.monitor {
		return c.printDeployment(d, o.data)
	}
	// An error without a text only says that the deployment did not succeed.
	if err := c.monitorDeployment(d.Namespace, d.ID); err != nil && err.Error() != "" {
		return err
	}
	return nil
}
