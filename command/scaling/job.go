package scaling

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
)

var jobScaleCommand = &cli.Command{
	Name:     "job scale",
	Args:     "<job> [<group>] <count>",
	Synopsis: "Change the count of a group",
	Help: `The group may be left out if the job has only one. The count must be within the group's
		scaling block, and no deployment may be under way. The command follows the change and
		exits as "job run" does.`,
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobScale) },
}

type jobScale struct {
	follow.EvalFlags
	checkIndex uint64
}

func (o *jobScale) Flags(f *cli.FlagSet) {
	f.Uint64(&o.checkIndex, "check-index=<index>", "Scale only if the job's modify index is still this one. 0 checks nothing.")
	o.EvalFlags.Flags(f)
}

func (o *jobScale) Run(c *cli.Call, args []string) error {
	count, err := strconv.ParseInt(args[len(args)-1], 10, 32)
	if err != nil {
		return cli.Usagef("The count must be a whole number, not %q", args[len(args)-1])
	}
	job, err := lookup.Job(c, args[0])
	if err != nil {
		return err
	}
	group := args[1]
	switch {
	case len(args) == 2 && len(job.TaskGroups) != 1:
		return cli.Failf("Group name required")
	case len(args) == 2:
		group = ptr.Deref(job.TaskGroups[0].Name)
	case job.LookupTaskGroup(group) == nil:
		return cli.Failf("Group %s not found within job", group)
	}
	reply, _, err := c.Client.Jobs().ScaleWithRequest(job.JobID(), &api.ScalingRequest{
		Count:          &count,
		Target:         map[string]string{"Job": job.JobID(), "Group": group},
		Message:        "submitted using the Nomad CLI",
		JobModifyIndex: o.checkIndex,
	}, c.Write(job.JobNamespace()))
	if err != nil {
		return cli.Failf("Error submitting scaling request: %w", err)
	}
	show.PrintJobWarnings(c, reply.Warnings)
	return follow.Registration(c, "Job scale successful", &job.Job, reply, o.Detach)
}

var jobScalingEventsCommand = &cli.Command{
	Name:     "job scaling-events",
	Args:     "<job>",
	Synopsis: "List the latest scaling events of a job",
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobScalingEvents) },
}

type jobScalingEvents struct{}

func (*jobScalingEvents) Flags(f *cli.FlagSet) { f.Verbose() }

func (*jobScalingEvents) Run(c *cli.Call, args []string) error {
	job, err := lookup.JobName(c, args[0])
	if err != nil {
		return err
	}
	status, _, err := c.Client.Jobs().ScaleStatus(job.ID, c.Query(job.Namespace))
	if err != nil {
		return cli.Failf("Error listing scaling events: %w", err)
	}
	type groupEvent struct {
		api.ScalingEvent
		group string
	}
	var events []groupEvent
	for name, group := range format.Sorted(status.TaskGroups) {
		for _, event := range group.Events {
			events = append(events, groupEvent{event, name})
		}
	}
	if len(events) == 0 {
		c.Println("No events found")
		return nil
	}
	slices.SortStableFunc(events, func(a, b groupEvent) int { return cmp.Compare(b.Time, a.Time) })
	table := format.NewTable("Task Group|Count|PrevCount|Error|Message|Eval ID|Date")
	table.ShowIf(c.Verbose(), "Error", "Message", "Eval ID")
	for _, e := range events {
		count := ""
		if e.Count != nil {
			count = strconv.FormatInt(*e.Count, 10)
		}
		table.Row(e.group, count, e.PreviousCount, e.Error, e.Message, ptr.Deref(e.EvalID), format.Timestamp(int64(e.Time)))
	}
	c.Println(table.String())
	return nil
}
