package job

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
)

const taskRunning = "running"

// tasksIn returns the tasks of -task that the allocation has.
func (o *jobRestart) tasksIn(a *lookup.AllocStub) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.TaskStates)), func(name string) bool { return !slices.Contains(o.tasks, name) })
}

// restart restarts or replaces one allocation, and waits until it runs again.
func (o *jobRestart) restart(c *cli.Call, listed *lookup.AllocStub) error {
	// Read it again, since it may have changed during earlier batches.
	a, err := lookup.Get[lookup.AllocStub](c, lookup.AllocPath(listed.ID), c.Query(listed.Namespace))
	if err != nil {
		return err
	}
	if reason := o.reasonToSkip(&a); reason != "" {
		c.Progressf("Skipping allocation %q because %s", c.ID(a.ID), reason)
		return nil
	}
	q := c.Query(a.Namespace)
	if o.noShutdownDelay {
		q.Params = map[string]string{"no_shutdown_delay": "true"}
	}
	target := &api.Allocation{ID: a.ID, NodeID: a.NodeID}
	subject := fmt.Sprintf("allocation %q for group %q", c.ID(a.ID), a.TaskGroup)
	switch {
	case o.reschedule:
		c.Progressf("Rescheduling %s", subject)
		if _, err := c.Client.Allocations().Stop(target, q); err != nil {
			return err
		}
		return awaitReplacement(c, listed)
	case o.allTasks:
		c.Progressf("Restarting all tasks in %s", subject)
		err = c.Client.Allocations().RestartAllTasks(target, q)
	case len(o.tasks) == 0:
		c.Progressf("Restarting running tasks in %s", subject)
		err = c.Client.Allocations().Restart(target, "", q)
	default:
		for _, task := range o.tasksIn(&a) {
			c.Progressf("Restarting task %q in %s", task, subject)
			err = errors.Join(err, c.Client.Allocations().Restart(target, task, q))
		}
	}
	if err != nil {
		return err
	}
	return o.awaitTasks(c, &a)
}

// awaitTasks waits until the restarted tasks that were running have started again.
func (o *jobRestart) awaitTasks(c *cli.Call, before *lookup.AllocStub) error {
	var failure error
	err := follow.Watch(c.Ctx, c, before.Namespace, lookup.AllocPath(before.ID), func(a lookup.AllocStub) bool {
		failure = nil
		for name, was := range format.Sorted(before.TaskStates) {
			restarted := was.State == taskRunning && (len(o.tasks) == 0 || slices.Contains(o.tasks, name))
			is := ptr.Deref(a.TaskStates[name])
			if restarted && (is.StartedAt.Equal(was.StartedAt) || is.Failed) {
				failure = fmt.Errorf("task %q is not running again: the allocation is %q%s", name, a.ClientStatus, format.InParens(follow.FailedTasks(&a)))
			}
		}
		return failure == nil || a.IsReleased() || a.Unreachable()
	})
	if err != nil {
		return err
	}
	return failure
}

// awaitReplacement waits until another allocation runs in place of one that was stopped.
func awaitReplacement(c *cli.Call, old *lookup.AllocStub) error {
	next, err := findReplacement(c, old)
	if err != nil {
		return err
	}
	c.Progressf("Allocation %q replaced by %[2]q, waiting for %[2]q to start running", c.ID(old.ID), c.ID(next.ID))
	err = follow.Watch(c.Ctx, c, old.Namespace, lookup.AllocPath(next.ID), func(a lookup.AllocStub) bool {
		next = &a
		return a.ClientStatus != api.AllocClientStatusPending
	})
	if err != nil {
		return err
	}
	if next.ClientStatus != api.AllocClientStatusRunning && (next.ClientStatus != api.AllocClientStatusComplete || !next.Wanted()) {
		return fmt.Errorf("its replacement %q is %q%s", c.ID(next.ID), next.ClientStatus, format.InParens(follow.FailedTasks(next)))
	}
	c.Progressf("Allocation %q is %q", c.ID(next.ID), next.ClientStatus)
	return nil
}

// findReplacement waits for the allocation that replaces old. The new one may need old's
// ports or resources, so it gives up only after an evaluation that ran after old was
// released.
func findReplacement(c *cli.Call, old *lookup.AllocStub) (*lookup.AllocStub, error) {
	var last *api.Evaluation
	for {
		var next *lookup.AllocStub
		err := follow.Watch(c.Ctx, c, old.Namespace, lookup.JobPath(old.JobID)+"/allocations", func(allocs []*lookup.AllocStub) (ended bool) {
			next, ended = successorOf(old, allocs)
			return next != nil || ended
		})
		switch {
		case err != nil || next != nil:
			return next, err
		case last == nil || last.Status == api.EvalStatusCancelled:
		case last.FailedTGAllocs[old.TaskGroup] != nil:
			return nil, fmt.Errorf("its replacement cannot be placed:\n%s", show.PlacementReasons(last.FailedTGAllocs[old.TaskGroup], "    "))
		default:
			return nil, errors.New("it was stopped, and the scheduler did not replace it")
		}
		if last, err = evaluateJob(c, old.Namespace, old.JobID); err != nil {
			return nil, err
		}
	}
}

// successorOf returns old's replacement, if there is one, and whether old has ended.
func successorOf(old *lookup.AllocStub, allocs []*lookup.AllocStub) (next *lookup.AllocStub, ended bool) {
	i := slices.IndexFunc(allocs, func(a *lookup.AllocStub) bool { return a.ID == old.ID })
	if i < 0 {
		return nil, true
	}
	old = allocs[i]
	for _, a := range allocs {
		onSameNode := old.JobType == api.JobTypeSystem && a.NodeID == old.NodeID && a.TaskGroup == old.TaskGroup
		if a.ID == old.NextAllocation || onSameNode && a.CreateIndex > old.CreateIndex {
			next = a
		}
	}
	return next, old.IsReleased() || old.Unreachable()
}

// evaluateJob has a job evaluated, and returns the evaluation when it has ended.
func evaluateJob(c *cli.Call, namespace, jobID string) (ended *api.Evaluation, err error) {
	id, _, err := c.Client.Jobs().ForceEvaluate(jobID, c.Write(namespace))
	if err != nil {
		return nil, err
	}
	err = follow.Watch(c.Ctx, c, namespace, "/v1/evaluation/"+url.PathEscape(id), func(eval api.Evaluation) bool {
		ended = &eval
		return eval.Status != api.EvalStatusPending
	})
	return ended, err
}
