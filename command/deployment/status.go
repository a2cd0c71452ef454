package deployment

import (
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/show"
	"github.com/drover/drover/command/internal/webui"
)

func printDeployments(c *cli.Call, list []*api.Deployment, data cli.DataFlags) error {
	if data.Wanted() {
		return data.Print(c, list)
	}
	c.Println(show.DeploymentTable(c, list))
	return nil
}

func printDeployment(c *cli.Call, d *api.Deployment, data cli.DataFlags) error {
	switch {
	case data.Wanted():
		return data.Print(c, d)
	case d == nil:
		c.Println("No deployment found")
	default:
		c.Println(show.Deployment(c, d))
	}
	return nil
}

var deploymentListCommand = &cli.Command{
	Name:     "deployment list",
	Synopsis: "List deployments",
	New:      func() cli.Runner { return new(deploymentList) },
}

type deploymentList struct {
	filter string
	data   cli.DataFlags
}

func (o *deploymentList) Flags(f *cli.FlagSet) {
	f.String(&o.filter, "filter=<expression>", "List only what matches the expression.")
	o.data.Flags(f)
	f.Verbose()
}

func (o *deploymentList) Run(c *cli.Call, _ []string) error {
	q := c.Query("")
	q.Filter = o.filter
	list, _, err := c.Client.Deployments().List(q)
	if err != nil {
		return cli.Failf("Error retrieving deployments: %w", err)
	}
	return printDeployments(c, list, o.data)
}

var deploymentStatusCommand = &cli.Command{
	Name:      "deployment status",
	Args:      "[<deployment>]",
	Synopsis:  "Show how far a deployment has come",
	Help:      "Without a deployment, all are listed.",
	Complete:  cli.CompleteIDs(contexts.Deployments),
	OfferPage: webui.OfferFor("jobs", contexts.Deployments),
	New:       func() cli.Runner { return new(deploymentStatus) },
}

type deploymentStatus struct {
	monitor bool
	data    cli.DataFlags
}

func (o *deploymentStatus) Flags(f *cli.FlagSet) {
	f.Bool(&o.monitor, "monitor", "Follow the deployment to its end, and then its rollback. The outcome does not affect the exit code.")
	f.Duration(new(time.Duration), "wait=<duration>", "A polling interval. It has no effect, since -monitor does not poll.")
	o.data.Flags(f)
	f.Verbose()
	f.UI()
}

func (o *deploymentStatus) Run(c *cli.Call, args []string) error {
	switch {
	case o.monitor && o.data.Wanted():
		return cli.Failf("The monitor flag cannot be used with the '-json' or '-t' flags")
	case o.monitor && len(args) == 0:
		return cli.Usagef("The -monitor flag needs a deployment")
	case len(args) == 0:
		return (&deploymentList{data: o.data}).Run(c, nil)
	}
	if c.Flags.Given("wait") {
		c.Warnf("The -wait flag has no effect: changes are shown as they happen.")
	}
	d, err := lookup.Deployment(c, args[0])
	if err != nil {
		return err
	}
	if !o.monitor {
		return printDeployment(c, d, o.data)
	}
	// An error without a text only says that the deployment did not succeed.
	if err := follow.Deployment(c, d.Namespace, d.ID); err != nil && err.Error() != "" {
		return err
	}
	return nil
}
