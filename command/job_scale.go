package command

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var _ = register[jobScale](&command{
	name:     "job scale",
	args:     "<job> [<group>] <count>",
	synopsis: "Change the count of a group",
	help: `The group may be left out if the job has only one. The count must be within the group's
		scaling block, and no deployment may be under way. The command follows the change and
		exits as "job run" does.`,
	complete: completeIDs(contexts.Jobs),
})

type jobScale struct {
	followFlags
	checkIndex uint64
}

func (o *jobScale) flags(f *flagSet) {
	f.uint64(&o.checkIndex, "check-index=<index>", "Scale only if the job's modify index is still this one. 0 checks nothing.")
	o.followFlags.flags(f)
}

func (o *jobScale) run(c *call, args []string) error {
	count, err := strconv.ParseInt(args[len(args)-1], 10, 32)
	if err != nil {
		return usagef("The count must be a whole number, not %q", args[len(args)-1])
	}
	job, err := c.findJob(args[0])
	if err != nil {
		return err
	}
	group := args[1]
	switch {
	case len(args) == 2 && len(job.TaskGroups) != 1:
		return failf("Group name required")
	case len(args) == 2:
		group = deref(job.TaskGroups[0].Name)
	case job.LookupTaskGroup(group) == nil:
		return failf("Group %s not found within job", group)
	}
	reply, _, err := c.client.Jobs().ScaleWithRequest(job.id(), &api.ScalingRequest{
		Count:          &count,
		Target:         map[string]string{"Job": job.id(), "Group": group},
		Message:        "submitted using the Nomad CLI",
		JobModifyIndex: o.checkIndex,
	}, c.write(job.namespace()))
	if err != nil {
		return failf("Error submitting scaling request: %w", err)
	}
	c.printJobWarnings(reply.Warnings)
	return c.followRegistration("Job scale successful", &job.Job, reply, o.detach)
}

var _ = register[jobScalingEvents](&command{
	name:     "job scaling-events",
	args:     "<job>",
	synopsis: "List the latest scaling events of a job",
	complete: completeIDs(contexts.Jobs),
})

type jobScalingEvents struct{}

func (*jobScalingEvents) flags(f *flagSet) { f.verbose() }

func (*jobScalingEvents) run(c *call, args []string) error {
	job, err := c.findJob(args[0])
	if err != nil {
		return err
	}
	status, _, err := c.client.Jobs().ScaleStatus(job.id(), c.query(job.namespace()))
	if err != nil {
		return failf("Error listing scaling events: %w", err)
	}
	type groupEvent struct {
		api.ScalingEvent
		group string
	}
	var events []groupEvent
	for name, group := range sorted(status.TaskGroups) {
		for _, event := range group.Events {
			events = append(events, groupEvent{event, name})
		}
	}
	if len(events) == 0 {
		c.println("No events found")
		return nil
	}
	slices.SortStableFunc(events, func(a, b groupEvent) int { return cmp.Compare(b.Time, a.Time) })
	table := format.NewTable("Task Group|Count|PrevCount|Error|Message|Eval ID|Date")
	table.ShowIf(c.verbose(), "Error", "Message", "Eval ID")
	for _, e := range events {
		count := ""
		if e.Count != nil {
			count = strconv.FormatInt(*e.Count, 10)
		}
		table.Row(e.group, count, e.PreviousCount, e.Error, e.Message, deref(e.EvalID), timestamp(int64(e.Time)))
	}
	c.println(table.String())
	return nil
}
