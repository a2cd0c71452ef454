package command

import "github.com/hashicorp/nomad/api/contexts"

var _ = register[jobDeployments](&command{
	name:     "job deployments",
	args:     "<job>",
	synopsis: "List the deployments of a job",
	complete: completeIDs(contexts.Jobs),
})

type jobDeployments struct {
	latest, all bool
	data        dataFlags
}

func (o *jobDeployments) flags(f *flagSet) {
	f.bool(&o.latest, "latest", "Show only the latest deployment, in full.")
	f.bool(&o.all, "all", "Include the deployments of earlier jobs with the same ID.")
	o.data.flags(f)
	f.verbose()
}

func (o *jobDeployments) run(c *call, args []string) error {
	job, err := c.findJob(args[0])
	if err != nil {
		return err
	}
	if !o.latest {
		list, _, err := c.client.Jobs().Deployments(job.id(), o.all, c.query(job.namespace()))
		if err != nil {
			return failf("Error retrieving deployments: %w", err)
		}
		return c.printDeployments(list, o.data)
	}
	d, _, err := c.client.Jobs().LatestDeployment(job.id(), c.query(job.namespace()))
	if err != nil {
		return failf("Error retrieving deployments: %w", err)
	}
	return c.printDeployment(d, o.data)
}

var _ = register[jobPromote](&command{
	name:     "job promote",
	args:     "<job>",
	synopsis: "Promote the canaries of a job's latest deployment",
	help:     promoteHelp,
	complete: completeIDs(contexts.Jobs),
})

type jobPromote struct{ promoteFlags }

func (o *jobPromote) run(c *call, args []string) error {
	job, err := c.findJob(args[0])
	if err != nil {
		return err
	}
	d, _, err := c.client.Jobs().LatestDeployment(job.id(), c.query(job.namespace()))
	if err != nil {
		return failf("Error retrieving the latest deployment: %w", err)
	}
	if d == nil {
		return failf("Job %q has no deployment to promote", job.id())
	}
	reply, err := o.promote(c, d)
	if err != nil {
		return failf("Error promoting deployment %q for job %q: %w", d.ID, job.id(), err)
	}
	return o.follow(c, d.Namespace, reply.EvalID)
}
