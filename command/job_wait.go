package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

// checkJobEnds refuses -wait for a job that has no end.
func checkJobEnds(job *api.Job) error {
	kind := cmp.Or(deref(job.Type), api.JobTypeService)
	switch {
	case job.IsPeriodic():
		kind = "periodic"
	case job.IsParameterized():
		kind = "parameterized"
	case kind == api.JobTypeBatch, kind == api.JobTypeSysbatch:
		return nil
	}
	return failf("The -wait flag needs a batch or sysbatch job that runs once, and %q is a %s job.", deref(job.ID), kind)
}

// awaitJobEnd waits until a batch job that was just registered has nothing
// left to do, and fails unless all its work completed.
func (c *call) awaitJobEnd(jobID string, reply *api.JobRegisterResponse) error {
	defer c.catchInterrupt()()
	job, unplaced, err := c.followToEnd(jobID, reply)
	switch {
	case c.ctx.Err() != nil:
		return failf("Interrupted. Job %q goes on.", jobID)
	case isNotFound(err):
		return failf("Job %q was purged before it ended", jobID)
	case err != nil:
		return failf("Error waiting for job %q: %w", jobID, err)
	case deref(job.Stop):
		return failf("Job %q was stopped", jobID)
	case replacedSince(job, reply):
		return failf("Job %q was replaced by version %d before it ended", jobID, deref(job.Version))
	}

	var allocs []*allocStub
	err = watch(c.ctx, c, "", jobPath(jobID)+"/allocations", func(list []*allocStub) bool {
		allocs = finalAllocs(job, list)
		return true
	})
	if err != nil {
		return failf("Error querying job allocations: %w", err)
	}
	if len(allocs) == 0 && unplaced {
		return exitWith(exitUnplaced, failf("Job %q ended without placing an allocation", jobID))
	}
	if failures := c.allocFailures(allocs); len(failures) > 0 {
		return failf("Job %q failed:\n%s", jobID, strings.Join(failures, "\n"))
	}
	c.stagef("Job %q completed", jobID)
	return nil
}

// followToEnd returns the job once it is dead or replaced, and whether its
// first evaluation left something unplaced.
func (c *call) followToEnd(jobID string, reply *api.JobRegisterResponse) (job *jobInfo, unplaced bool, err error) {
	// Until it is evaluated, a job that ran before may still read as dead.
	if reply.EvalID != "" {
		eval, err := c.followEval("", reply.EvalID)
		if err != nil {
			return nil, false, err
		}
		if eval.Status == api.EvalStatusFailed {
			c.warnf("The evaluation failed: %s", format.Text(eval.StatusDescription))
		}
		unplaced = len(eval.FailedTGAllocs) > 0 || eval.Status == api.EvalStatusFailed
	}
	c.stagef("Waiting for job %q to end", jobID)
	defer c.reportAllocChanges(jobID)()
	job, err = c.watchUntilDead(jobID, reply)
	return job, unplaced, err
}

// watchUntilDead trusts "dead" only if it outlasts the evaluations that are
// due, because upstream calls a job dead between a failure and its reschedule.
func (c *call) watchUntilDead(jobID string, reply *api.JobRegisterResponse) (*jobInfo, error) {
	job := new(jobInfo)
	for {
		before := job
		err := watch(c.ctx, c, "", jobPath(jobID), func(next jobInfo) bool {
			if next.WaitingFor != "" && next.WaitingFor != job.WaitingFor {
				c.progressf("Job %q: waiting for %s", jobID, format.Text(next.WaitingFor))
			}
			job = &next
			return deref(job.Status) == jobDead || (replacedSince(job, reply) && !deref(job.Stop))
		})
		if err != nil || replacedSince(job, reply) || deref(job.ModifyIndex) == deref(before.ModifyIndex) {
			return job, err
		}
		err = watch(c.ctx, c, "", jobPath(jobID)+"/evaluations", func(evals []*api.Evaluation) bool {
			return !slices.ContainsFunc(evals, func(e *api.Evaluation) bool {
				return e.Status == api.EvalStatusPending && e.WaitUntil.IsZero()
			})
		})
		if err != nil {
			return nil, err
		}
	}
}

func replacedSince(job *jobInfo, reply *api.JobRegisterResponse) bool {
	return deref(job.JobModifyIndex) > max(reply.JobModifyIndex, reply.EvalCreateIndex)
}

// reportAllocChanges prints what happens to a job's allocations until end is called.
func (c *call) reportAllocChanges(jobID string) (end func()) {
	ctx, cancel := context.WithCancel(c.ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		var reported allocReporter
		// An error costs only these lines; the wait itself reports its own.
		_ = watch(ctx, c, "", jobPath(jobID)+"/allocations", func(allocs []*allocStub) bool {
			if reported == nil {
				reported = allocReporter{}
				for _, a := range allocs {
					reported[a.ID] = a.ClientStatus
				}
			}
			reported.report(c, allocs, 0)
			return false
		})
	})
	return func() {
		cancel()
		reporting.Wait()
	}
}

// finalAllocs returns the last attempt at each piece of the job's present version.
func finalAllocs(job *jobInfo, allocs []*allocStub) []*allocStub {
	slices.SortFunc(allocs, newestFirst)
	var final []*allocStub
	seen := map[string]bool{}
	for _, a := range allocs {
		piece := a.Name
		if deref(job.Type) == api.JobTypeSysbatch {
			piece += " " + a.NodeID
		}
		if a.JobVersion == deref(job.Version) && !seen[piece] {
			final = append(final, a)
			seen[piece] = true
		}
	}
	return final
}

// allocFailures has a line for each allocation that did not run to a good end.
func (c *call) allocFailures(allocs []*allocStub) (lines []string) {
	for _, a := range allocs {
		outcome := fmt.Sprintf("has status %q%s", a.ClientStatus, inBrackets(failedTasks(a)))
		if a.ClientStatus == api.AllocClientStatusComplete {
			if a.DesiredStatus == api.AllocDesiredStatusRun {
				continue
			}
			outcome = "was stopped" + inBrackets(a.DesiredDescription)
		}
		lines = append(lines, fmt.Sprintf("  * Allocation %q of group %q %s", c.id(a.ID), a.TaskGroup, outcome))
	}
	return lines
}

// failedTasks names the tasks that failed, each with its most telling event.
func failedTasks(a *allocStub) string {
	var tasks []string
	for name, state := range sorted(a.TaskStates) {
		if !state.Failed {
			continue
		}
		cause := "failed"
		for _, event := range state.Events {
			switch event.Type {
			case api.TaskTerminated, api.TaskDriverFailure, api.TaskSetupFailure, api.TaskFailedValidation, api.TaskArtifactDownloadFailed:
				cause = eventText(event)
			}
		}
		tasks = append(tasks, fmt.Sprintf("task %q: %s", name, cause))
	}
	return strings.Join(tasks, "; ")
}
