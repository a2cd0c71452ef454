package scheduler_test

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
)

// judge does what the leader does about a deployment, and prints that.
func (w *world) judge(d *model.Deployment) {
	view := w.store.View()
	end := &model.SetDeploymentStatus{ID: d.ID}
	switch verdict := control.JudgeDeployment(d, view.AllocsByDeployment(d), w.now); {
	case verdict.Failure != nil:
		var target *model.Job
		end.Status = api.DeploymentStatusFailed
		if end.Description, target = verdict.Failure.Resolve(d, view.JobVersions(d.JobKey())); target != nil {
			end.Revert = &model.RegisterJob{Spec: target.Spec, SpecHash: target.SpecHash, Stable: true, KeepVersions: 6, Trigger: model.TriggerJobRegister}
		}
	case verdict.Succeed:
		end.Status, end.Description = api.DeploymentStatusSuccessful, control.DescribeSuccess(view.EvalsByJob(d.JobKey()))
	case verdict.Promote:
		w.printf("%s: promoted", d.JobID)
		w.apply(&model.PromoteDeployment{ID: d.ID})
		return
	case len(verdict.Replace) > 0:
		w.apply(&model.TransitionAllocs{AllocIDs: verdict.Replace, Transition: model.Transition{Reschedule: true}, Trigger: model.TriggerDeployment})
		return
	default:
		w.printf("%s: deployment v%d stays %s%s", d.JobID, d.JobVersion, d.Status, when(!verdict.Wake.IsZero(), ", for up to %v", verdict.Wake.Sub(w.now)))
		return
	}
	w.printf("%s: %s", d.JobID, end.Description)
	w.apply(end)
}

// printAllocs prints a job's allocations that are not released, as the state has them.
func (w *world) printAllocs(job string) {
	for _, alloc := range w.allocs() {
		if alloc.JobID == job && !alloc.Released() {
			w.printf("%s is %s[%d] v%d on %s, %s/%s%s", w.nameOf(alloc.ID), alloc.GroupName, alloc.Index, alloc.Job.Version,
				alloc.NodeID, alloc.Desired, alloc.ClientStatus(), w.details(alloc))
		}
	}
}

// collect is `system gc`, except that it leaves dead jobs, as a timer's longer retention would.
func (w *world) collect() {
	for _, cmd := range control.Garbage(w.store.View(), control.Retention{Jobs: time.Hour}, w.now) {
		for _, id := range cmd.(*model.Collect).Allocs {
			w.printf("collect %s", w.nameOf(id))
		}
		w.apply(cmd)
	}
}
