package command

import (
	"fmt"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var _ = register[evalDelete](&command{
	name:     "eval delete",
	args:     "[<evaluation>]",
	synopsis: "Delete evaluations, to recover from a backlog",
	help:     "Give one evaluation, or -filter. Scheduling must be paused first.",
	complete: completeIDs(contexts.Evals),
})

type evalDelete struct {
	filter string
	yes    bool
}

func (o *evalDelete) flags(f *flagSet) {
	f.string(&o.filter, "filter=<expression>", "Delete every evaluation that matches the expression and is safe to delete.")
	f.bool(&o.yes, "yes", "Do not ask before deleting by -filter.")
}

func (o *evalDelete) run(c *call, args []string) error {
	if (o.filter == "") == (len(args) == 0) {
		return usagef("Give either an evaluation ID or the -filter flag")
	}
	scheduler, _, err := c.client.Operator().SchedulerGetConfiguration(c.query(""))
	if err != nil {
		return failf("Error querying scheduler configuration: %w", err)
	}
	if !deref(scheduler.SchedulerConfig).PauseEvalBroker {
		return failf("Eval broker is not paused\n" +
			`Pause it with "nomad operator scheduler set-config -pause-eval-broker=true", and set that back to false afterwards.`)
	}
	var deleted int
	if len(args) > 0 {
		deleted, err = deleteEval(c, args[0])
	} else {
		deleted, err = o.deleteMatches(c)
	}
	switch {
	case err != nil:
		return err
	case deleted == 0:
		c.println("No evaluations were deleted")
	default:
		c.println("Successfully deleted " + format.Count(deleted, "evaluation"))
	}
	return nil
}

func deleteEval(c *call, prefix string) (deleted int, err error) {
	eval, err := c.findEval(prefix)
	if err != nil {
		return 0, err
	}
	if _, err := c.client.Evaluations().Delete([]string{eval.ID}, c.write(eval.Namespace)); err != nil {
		return 0, failf("Error deleting evaluations: %w", err)
	}
	return 1, nil
}

func (o *evalDelete) deleteMatches(c *call) (deleted int, err error) {
	if !o.yes {
		q := c.query("")
		q.Filter = o.filter
		matches, _, err := c.client.Evaluations().Count(q)
		if err != nil {
			return 0, failf("Error counting evaluations: %w", err)
		}
		if matches.Count == 0 {
			return 0, nil
		}
		if yes, err := c.confirm(fmt.Sprintf("Are you sure you want to delete %d evals?", matches.Count), "eval deletion"); !yes {
			return 0, err
		}
	}
	reply, _, err := c.client.Evaluations().DeleteOpts(&api.EvalDeleteRequest{Filter: o.filter}, c.write(""))
	if err != nil {
		return 0, failf("Error deleting evaluations: %w", err)
	}
	return reply.Count, nil
}
