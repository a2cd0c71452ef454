package job

import (
	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/lookup"
)

var jobEvalCommand = &cli.Command{
	Name:     "job eval",
	Args:     "<job>",
	Synopsis: "Have the scheduler look at a job again",
	Help:     `The command follows the evaluation and exits as "job run" does.`,
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobEval) },
}

type jobEval struct {
	follow.EvalFlags
	options api.EvalOptions
}

func (o *jobEval) Flags(f *cli.FlagSet) {
	f.Bool(&o.options.ForceReschedule, "force-reschedule", "Replace failed allocations now, whatever their reschedule block says.")
	o.EvalFlags.Flags(f)
}

func (o *jobEval) Run(c *cli.Call, args []string) error {
	job, err := lookup.JobName(c, args[0])
	if err != nil {
		return err
	}
	evalID, _, err := c.Client.Jobs().EvaluateWithOpts(job.ID, o.options, c.Write(job.Namespace))
	if err != nil {
		return cli.Failf("Error evaluating job: %w", err)
	}
	if o.Detach {
		c.Printf("Created eval ID: %q ", c.ID(evalID))
		return nil
	}
	return o.Follow(c, job.Namespace, evalID)
}
