package command

import (
	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
)

// followFlags are the flags of a command that causes an evaluation.
type followFlags struct{ detach bool }

func (o *followFlags) flags(f *flagSet) {
	f.bool(&o.detach, "detach", "Print the evaluation's ID and return.")
	f.verbose()
}

// follow monitors the evaluation, if there is one, or only names it.
func (o *followFlags) follow(c *call, namespace, evalID string) error {
	switch {
	case evalID == "":
		return nil
	case o.detach:
		c.println("Evaluation ID: " + evalID)
		return nil
	}
	return c.monitor(namespace, evalID)
}

var _ = register[jobEval](&command{
	name:     "job eval",
	args:     "<job>",
	synopsis: "Have the scheduler look at a job again",
	help:     `The command follows the evaluation and exits as "job run" does.`,
	complete: completeIDs(contexts.Jobs),
})

type jobEval struct {
	followFlags
	options api.EvalOptions
}

func (o *jobEval) flags(f *flagSet) {
	f.bool(&o.options.ForceReschedule, "force-reschedule", "Replace failed allocations now, whatever their reschedule block says.")
	o.followFlags.flags(f)
}

func (o *jobEval) run(c *call, args []string) error {
	job, err := c.findJob(args[0])
	if err != nil {
		return err
	}
	evalID, _, err := c.client.Jobs().EvaluateWithOpts(job.id(), o.options, c.write(job.namespace()))
	if err != nil {
		return failf("Error evaluating job: %w", err)
	}
	if o.detach {
		c.printf("Created eval ID: %q ", c.id(evalID))
		return nil
	}
	return o.follow(c, job.namespace(), evalID)
}
