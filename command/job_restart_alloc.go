package command

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/hashicorp/nomad/api"
)

const taskRunning = "running"

// tasksIn returns the tasks of -task that the allocation has.
func (o *jobRestart) tasksIn(a *allocStub) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.TaskStates)), func(name string) bool { return !slices.Contains(o.tasks, name) })
}

// restart restarts or replaces one allocation, and waits until it runs again.
func (o *jobRestart) restart(c *call, listed *allocStub) error {
	// Earlier batches may have taken long.
	a, err := get[allocStub](c, allocPath(listed.ID), c.query(listed.Namespace))
	if err != nil {
		return err
	}
	if reason := o.reasonToSkip(&a); reason != "" {
		c.progressf("Skipping allocation %q because %s", c.id(a.ID), reason)
		return nil
	}
	q := c.query(a.Namespace)
	if o.noShutdownDelay {
		q.Params = map[string]string{"no_shutdown_delay": "true"}
	}
	target := &api.Allocation{ID: a.ID, NodeID: a.NodeID}
	subject := fmt.Sprintf("allocation %q for group %q", c.id(a.ID), a.TaskGroup)
	switch {
	case o.reschedule:
		c.progressf("Rescheduling %s", subject)
		if _, err := c.client.Allocations().Stop(target, q); err != nil {
			return err
		}
		return c.awaitReplacement(listed)
	case o.allTasks:
		c.progressf("Restarting all tasks in %s", subject)
		err = c.client.Allocations().RestartAllTasks(target, q)
	case len(o.tasks) == 0:
		c.progressf("Restarting running tasks in %s", subject)
		err = c.client.Allocations().Restart(target, "", q)
	default:
		for _, task := range o.tasksIn(&a) {
			c.progressf("Restarting task %q in %s", task, subject)
			err = errors.Join(err, c.client.Allocations().Restart(target, task, q))
		}
	}
	if err != nil {
		return err
	}
	return o.awaitTasks(c, &a)
}

// awaitTasks waits until the restarted tasks that were running have started again.
func (o *jobRestart) awaitTasks(c *call, before *allocStub) error {
	var failure error
	err := watch(c.ctx, c, before.Namespace, allocPath(before.ID), func(a allocStub) bool {
		failure = nil
		for name, was := range sorted(before.TaskStates) {
			restarted := was.State == taskRunning && (len(o.tasks) == 0 || slices.Contains(o.tasks, name))
			is := deref(a.TaskStates[name])
			if restarted && (is.StartedAt.Equal(was.StartedAt) || is.Failed) {
				failure = fmt.Errorf("task %q is not running again: the allocation is %q%s", name, a.ClientStatus, inBrackets(failedTasks(&a)))
			}
		}
		return failure == nil || a.released() || a.outOfReach()
	})
	if err != nil {
		return err
	}
	return failure
}

// awaitReplacement waits until another allocation runs in place of one that was stopped.
func (c *call) awaitReplacement(old *allocStub) error {
	next, err := c.findReplacement(old)
	if err != nil {
		return err
	}
	c.progressf("Allocation %q replaced by %[2]q, waiting for %[2]q to start running", c.id(old.ID), c.id(next.ID))
	err = watch(c.ctx, c, old.Namespace, allocPath(next.ID), func(a allocStub) bool {
		next = &a
		return a.ClientStatus != api.AllocClientStatusPending
	})
	if err != nil {
		return err
	}
	if next.ClientStatus != api.AllocClientStatusRunning && (next.ClientStatus != api.AllocClientStatusComplete || !next.wanted()) {
		return fmt.Errorf("its replacement %q is %q%s", c.id(next.ID), next.ClientStatus, inBrackets(failedTasks(next)))
	}
	c.progressf("Allocation %q is %q", c.id(next.ID), next.ClientStatus)
	return nil
}

// findReplacement gives up only after an evaluation that came after the old
// allocation's release, since the new one may need its ports or its room.
func (c *call) findReplacement(old *allocStub) (*allocStub, error) {
	var last *api.Evaluation
	for {
		var next *allocStub
		err := watch(c.ctx, c, old.Namespace, jobPath(old.JobID)+"/allocations", func(allocs []*allocStub) (ended bool) {
			next, ended = successorOf(old, allocs)
			return next != nil || ended
		})
		switch {
		case err != nil || next != nil:
			return next, err
		case last == nil || last.Status == api.EvalStatusCancelled:
		case last.FailedTGAllocs[old.TaskGroup] != nil:
			return nil, fmt.Errorf("its replacement cannot be placed:\n%s", placementReasons(last.FailedTGAllocs[old.TaskGroup], "    "))
		default:
			return nil, errors.New("it was stopped, and the scheduler did not replace it")
		}
		if last, err = c.evaluateJob(old.Namespace, old.JobID); err != nil {
			return nil, err
		}
	}
}

// successorOf also reports whether the old allocation has ended.
func successorOf(old *allocStub, allocs []*allocStub) (next *allocStub, ended bool) {
	i := slices.IndexFunc(allocs, func(a *allocStub) bool { return a.ID == old.ID })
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
	return next, old.released() || old.outOfReach()
}

// evaluateJob has a job evaluated, and returns the evaluation when it has ended.
func (c *call) evaluateJob(namespace, jobID string) (ended *api.Evaluation, err error) {
	id, _, err := c.client.Jobs().ForceEvaluate(jobID, c.write(namespace))
	if err != nil {
		return nil, err
	}
	err = watch(c.ctx, c, namespace, "/v1/evaluation/"+url.PathEscape(id), func(eval api.Evaluation) bool {
		ended = &eval
		return eval.Status != api.EvalStatusPending
	})
	return ended, err
}
