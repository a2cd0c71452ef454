package eval

import (
	"fmt"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
)

var evalDeleteCommand = &cli.Command{
	Name:     "eval delete",
	Args:     "[<evaluation>]",
	Synopsis: "Delete evaluations, to recover from a backlog",
	Help:     "Give one evaluation, or -filter. Scheduling must be paused first.",
	Complete: cli.CompleteIDs(contexts.Evals),
	New:      func() cli.Runner { return new(evalDelete) },
}

type evalDelete struct {
	filter string
	yes    bool
}

func (o *evalDelete) Flags(f *cli.FlagSet) {
	f.String(&o.filter, "filter=<expression>", "Delete every evaluation that matches the expression and is safe to delete.")
	f.Bool(&o.yes, "yes", "Do not ask before deleting by -filter.")
}

func (o *evalDelete) Run(c *cli.Call, args []string) error {
	if (o.filter == "") == (len(args) == 0) {
		return cli.Usagef("Give either an evaluation ID or the -filter flag")
	}
	scheduler, _, err := c.Client.Operator().SchedulerGetConfiguration(c.Query(""))
	if err != nil {
		return cli.Failf("Error querying scheduler configuration: %w", err)
	}
	if !ptr.Deref(scheduler.SchedulerConfig).PauseEvalBroker {
		return cli.Failf("Eval broker is not paused\n" +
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
		c.Println("No evaluations were deleted")
	default:
		c.Println("Successfully deleted " + format.Count(deleted, "evaluation"))
	}
	return nil
}

func deleteEval(c *cli.Call, prefix string) (deleted int, err error) {
	eval, err := lookup.Eval(c, prefix)
	if err != nil {
		return 0, err
	}
	if _, err := c.Client.Evaluations().Delete([]string{eval.ID}, c.Write(eval.Namespace)); err != nil {
		return 0, cli.Failf("Error deleting evaluations: %w", err)
	}
	return 1, nil
}

func (o *evalDelete) deleteMatches(c *cli.Call) (deleted int, err error) {
	if !o.yes {
		q := c.Query("")
		q.Filter = o.filter
		matches, _, err := c.Client.Evaluations().Count(q)
		if err != nil {
			return 0, cli.Failf("Error counting evaluations: %w", err)
		}
		if matches.Count == 0 {
			return 0, nil
		}
		if yes, err := c.Confirm(fmt.Sprintf("Are you sure you want to delete %d evals?", matches.Count), "eval deletion"); !yes {
			return 0, err
		}
	}
	reply, _, err := c.Client.Evaluations().DeleteOpts(&api.EvalDeleteRequest{Filter: o.filter}, c.Write(""))
	if err != nil {
		return 0, cli.Failf("Error deleting evaluations: %w", err)
	}
	return reply.Count, nil
}
