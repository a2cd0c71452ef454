package deployment

import (
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/lookup"
)

var jobDeploymentsCommand = &cli.Command{
	Name:     "job deployments",
	Args:     "<job>",
	Synopsis: "List the deployments of a job",
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobDeployments) },
}

type jobDeployments struct {
	latest, all bool
	data        cli.DataFlags
}

func (o *jobDeployments) Flags(f *cli.FlagSet) {
	f.Bool(&o.latest, "latest", "Show only the latest deployment, in full.")
	f.Bool(&o.all, "all", "Include the deployments of earlier jobs with the same ID.")
	o.data.Flags(f)
	f.Verbose()
}

func (o *jobDeployments) Run(c *cli.Call, args []string) error {
	job, err := lookup.Job(c, args[0])
	if err != nil {
		return err
	}
	if !o.latest {
		list, _, err := c.Client.Jobs().Deployments(job.JobID(), o.all, c.Query(job.JobNamespace()))
		if err != nil {
			return cli.Failf("Error retrieving deployments: %w", err)
		}
		return printDeployments(c, list, o.data)
	}
	d, _, err := c.Client.Jobs().LatestDeployment(job.JobID(), c.Query(job.JobNamespace()))
	if err != nil {
		return cli.Failf("Error retrieving deployments: %w", err)
	}
	return printDeployment(c, d, o.data)
}

var jobPromoteCommand = &cli.Command{
	Name:     "job promote",
	Args:     "<job>",
	Synopsis: "Promote the canaries of a job's latest deployment",
	Help:     promoteHelp,
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobPromote) },
}

type jobPromote struct{ promoteFlags }

func (o *jobPromote) Run(c *cli.Call, args []string) error {
	job, err := lookup.Job(c, args[0])
	if err != nil {
		return err
	}
	d, _, err := c.Client.Jobs().LatestDeployment(job.JobID(), c.Query(job.JobNamespace()))
	if err != nil {
		return cli.Failf("Error retrieving the latest deployment: %w", err)
	}
	if d == nil {
		return cli.Failf("Job %q has no deployment to promote", job.JobID())
	}
	reply, err := o.promote(c, d)
	if err != nil {
		return cli.Failf("Error promoting deployment %q for job %q: %w", d.ID, job.JobID(), err)
	}
	return o.Follow(c, d.Namespace, reply.EvalID)
}
