package job

import (
	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/lookup"
)

var jobPeriodicForceCommand = &cli.Command{
	Name:     "job periodic force",
	Args:     "<job>",
	Synopsis: "Launch a periodic job now",
	Help:     `It is launched even if prohibit_overlap would skip it. The command follows it and exits as "job run" does.`,
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobPeriodicForce) },
}

type jobPeriodicForce struct{ follow.EvalFlags }

func (o *jobPeriodicForce) Run(c *cli.Call, args []string) error {
	job, err := lookup.ParentJob(c, args[0], "periodic", func(job *api.JobListStub) bool { return job.Periodic })
	if err != nil {
		return err
	}
	evalID, _, err := c.Client.Jobs().PeriodicForce(job.ID, c.Write(job.Namespace))
	if err != nil {
		return cli.Failf("Error forcing periodic job %q: %w", job.ID, err)
	}
	if o.Detach {
		c.Println("Force periodic successful")
	}
	return o.Follow(c, job.Namespace, evalID)
}
