package follow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/drover/drover/model"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
)

// CheckJobEnds refuses -wait for a job that has no end.
func CheckJobEnds(job *api.Job) error {
	kind := cmp.Or(ptr.Deref(job.Type), api.JobTypeService)
	switch {
	case job.IsPeriodic():
		kind = "periodic"
	case job.IsParameterized():
		kind = "parameterized"
	case kind == api.JobTypeBatch, kind == api.JobTypeSysbatch:
		return nil
	}
	return cli.Failf("The -wait flag needs a batch or sysbatch job that runs once, and %q is a %s job.", ptr.Deref(job.ID), kind)
}

// JobEnd waits until a batch job that was just registered has nothing
// left to do, and fails unless all its work completed.
func JobEnd(c *cli.Call, jobID string, reply *api.JobRegisterResponse) error {
	defer c.CatchInterrupt()()
	job, unplaced, err := followToEnd(c, jobID, reply)
	switch {
	case c.Ctx.Err() != nil:
		return cli.Failf("Interrupted. Job %q goes on.", jobID)
	case cli.IsNotFound(err):
		return cli.Failf("Job %q was purged before it ended", jobID)
	case err != nil:
		return cli.Failf("Error waiting for job %q: %w", jobID, err)
	case ptr.Deref(job.Stop):
		return cli.Failf("Job %q was stopped", jobID)
	case replacedSince(job, reply):
		return cli.Failf("Job %q was replaced by version %d before it ended", jobID, ptr.Deref(job.Version))
	}

	var allocs []*lookup.AllocStub
	err = Watch(c.Ctx, c, "", lookup.JobPath(jobID)+"/allocations", func(list []*lookup.AllocStub) bool {
		allocs = finalAllocs(job, list)
		return true
	})
	if err != nil {
		return cli.Failf("Error querying job allocations: %w", err)
	}
	if len(allocs) == 0 && unplaced {
		return cli.ExitWith(exitUnplaced, cli.Failf("Job %q ended without placing an allocation", jobID))
	}
	if failures := allocFailures(c, allocs); len(failures) > 0 {
		return cli.Failf("Job %q failed:\n%s", jobID, strings.Join(failures, "\n"))
	}
	c.Stagef("Job %q completed", jobID)
	return nil
}

// followToEnd returns the job once it is dead or replaced, and whether its
// first evaluation left something unplaced.
func followToEnd(c *cli.Call, jobID string, reply *api.JobRegisterResponse) (job *lookup.JobInfo, unplaced bool, err error) {
	// Until it is evaluated, a job that ran before may still read as dead.
	if reply.EvalID != "" {
		eval, err := evaluation(c, "", reply.EvalID)
		if err != nil {
			return nil, false, err
		}
		if eval.Status == api.EvalStatusFailed {
			c.Warnf("The evaluation failed: %s", format.Text(eval.StatusDescription))
		}
		unplaced = len(eval.FailedTGAllocs) > 0 || eval.Status == api.EvalStatusFailed
	}
	c.Stagef("Waiting for job %q to end", jobID)
	defer reportAllocChanges(c, jobID)()
	job, err = watchUntilDead(c, jobID, reply)
	return job, unplaced, err
}

// watchUntilDead waits until the job is dead and has no evaluation due. Upstream also
// calls a job dead between a failure and its reschedule.
func watchUntilDead(c *cli.Call, jobID string, reply *api.JobRegisterResponse) (*lookup.JobInfo, error) {
	job := new(lookup.JobInfo)
	for {
		before := job
		err := Watch(c.Ctx, c, "", lookup.JobPath(jobID), func(next lookup.JobInfo) bool {
			if next.WaitingFor != "" && next.WaitingFor != job.WaitingFor {
				c.Progressf("Job %q: waiting for %s", jobID, format.Text(next.WaitingFor))
			}
			job = &next
			return ptr.Deref(job.Status) == model.JobDead || (replacedSince(job, reply) && !ptr.Deref(job.Stop))
		})
		if err != nil || replacedSince(job, reply) || ptr.Deref(job.ModifyIndex) == ptr.Deref(before.ModifyIndex) {
			return job, err
		}
		err = Watch(c.Ctx, c, "", lookup.JobPath(jobID)+"/evaluations", func(evals []*api.Evaluation) bool {
			return !slices.ContainsFunc(evals, func(e *api.Evaluation) bool {
				return e.Status == api.EvalStatusPending && e.WaitUntil.IsZero()
			})
		})
		if err != nil {
			return nil, err
		}
	}
}

func replacedSince(job *lookup.JobInfo, reply *api.JobRegisterResponse) bool {
	return ptr.Deref(job.JobModifyIndex) > max(reply.JobModifyIndex, reply.EvalCreateIndex)
}

// reportAllocChanges prints what happens to a job's allocations until end is called.
func reportAllocChanges(c *cli.Call, jobID string) (end func()) {
	ctx, cancel := context.WithCancel(c.Ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		var reported allocReporter
		// An error only loses progress lines. The main wait reports its own errors.
		_ = Watch(ctx, c, "", lookup.JobPath(jobID)+"/allocations", func(allocs []*lookup.AllocStub) bool {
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

// finalAllocs returns the newest allocation of each name in the job's current version.
// For a sysbatch job that is one per node.
func finalAllocs(job *lookup.JobInfo, allocs []*lookup.AllocStub) []*lookup.AllocStub {
	slices.SortFunc(allocs, lookup.NewestFirst)
	var final []*lookup.AllocStub
	seen := map[string]bool{}
	for _, a := range allocs {
		name := a.Name
		if ptr.Deref(job.Type) == api.JobTypeSysbatch {
			name += " " + a.NodeID
		}
		if a.JobVersion == ptr.Deref(job.Version) && !seen[name] {
			final = append(final, a)
			seen[name] = true
		}
	}
	return final
}

// allocFailures has a line for each allocation that failed or was stopped.
func allocFailures(c *cli.Call, allocs []*lookup.AllocStub) (lines []string) {
	for _, a := range allocs {
		outcome := fmt.Sprintf("has status %q%s", a.ClientStatus, format.InParens(FailedTasks(a)))
		if a.ClientStatus == api.AllocClientStatusComplete {
			if a.DesiredStatus == api.AllocDesiredStatusRun {
				continue
			}
			outcome = "was stopped" + format.InParens(a.DesiredDescription)
		}
		lines = append(lines, fmt.Sprintf("  * Allocation %q of group %q %s", c.ID(a.ID), a.TaskGroup, outcome))
	}
	return lines
}

// FailedTasks names the tasks that failed, each with the last event that gives a cause.
func FailedTasks(a *lookup.AllocStub) string {
	var tasks []string
	for name, state := range format.Sorted(a.TaskStates) {
		if !state.Failed {
			continue
		}
		cause := "failed"
		for _, event := range state.Events {
			switch event.Type {
			case api.TaskTerminated, api.TaskDriverFailure, api.TaskSetupFailure, api.TaskFailedValidation, api.TaskArtifactDownloadFailed:
				cause = show.TaskEvent(event)
			}
		}
		tasks = append(tasks, fmt.Sprintf("task %q: %s", name, cause))
	}
	return strings.Join(tasks, "; ")
}
