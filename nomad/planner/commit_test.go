package planner

import (
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state/statetest"
)

// planOf returns a plan that places allocations on the nodes and completes the job's evaluation.
func planOf(w *statetest.World, name string, count int, nodeOf func(int) string) *model.Plan {
	outcome := w.Do(w.Registration(statetest.Spec(name, api.JobTypeService, count)))
	done := *w.View().Eval(outcome.EvalID())
	done.Status = api.EvalStatusComplete
	plan := &model.Plan{Job: outcome.Job.JobKey, JobModifyIndex: outcome.Job.JobModifyIndex, Evals: []*model.Evaluation{&done}}
	for i := range count {
		plan.Place = append(plan.Place, w.NewAlloc(outcome.Job, nodeOf(i)))
	}
	return plan
}

func commitAll(t *testing.T, w *statetest.World, plans ...*model.Plan) (entries int, refused bool) {
	before := len(w.Log)
	committer := planCommitter{submit: func(cmd model.Command) func() (model.Outcome, error) {
		outcome, err := w.Try(cmd)
		must.Less(t, 512<<10, len(w.Log[len(w.Log)-1]))
		return func() (model.Outcome, error) { return outcome, err }
	}}
	for _, plan := range plans {
		committer.add(plan)
	}
	refused, err := committer.finish()
	must.NoError(t, err)
	return len(w.Log) - before, refused
}

func onFirstNode(int) string { return "n1" }

func TestSmallPlansShareAnEntry(t *testing.T) {
	w := statetest.New(t)
	w.AddNode("n1")
	entries, refused := commitAll(t, w, planOf(w, "a", 20, onFirstNode), nil, planOf(w, "b", 20, onFirstNode))
	must.Eq(t, 1, entries)
	must.False(t, refused)
	must.Eq(t, 40, w.View().Usage("n1").Amounts[model.AllocSlots])
}

func TestLargePlanIsSplit(t *testing.T) {
	w := statetest.New(t)
	w.AddNode("n1")
	_, refused := commitAll(t, w, planOf(w, "big", 2000, onFirstNode))
	must.False(t, refused)
	must.Eq(t, 2000, w.View().Usage("n1").Amounts[model.AllocSlots])
	must.SliceEmpty(t, w.View().PendingEvals())
}

func TestPartlyRefusedPlanLeavesItsEvaluationOpen(t *testing.T) {
	w := statetest.New(t)
	w.AddNode("n1")
	_, refused := commitAll(t, w, planOf(w, "big", 1000, func(i int) string {
		if i == 500 {
			return "gone"
		}
		return "n1"
	}))
	must.True(t, refused)
	must.Eq(t, 1000-core.EntryItems, w.View().Usage("n1").Amounts[model.AllocSlots])
	must.Len(t, 1, w.View().PendingEvals())
}

func TestLargeAllocationsTakeMoreOfAnEntry(t *testing.T) {
	w := statetest.New(t)
	w.AddNode("n1")
	plan := planOf(w, "ports", 100, onFirstNode)
	for _, alloc := range plan.Place {
		alloc.Resources.Ports = slices.Repeat([]model.Port{{Label: "rtp", Shared: true}}, 200)
	}
	_, refused := commitAll(t, w, plan)
	must.False(t, refused)
	must.Eq(t, 100, w.View().Usage("n1").Amounts[model.AllocSlots])
}

// largeUpdate returns a plan that replaces 500 allocations for a running deployment.
func largeUpdate(t *testing.T, w *statetest.World) *model.Plan {
	w.AddNode("n1")
	first := planOf(w, "big", 500, onFirstNode)
	commitAll(t, w, first)
	plan := planOf(w, "big", 500, onFirstNode)
	deployment := &model.Deployment{ID: "d", Namespace: plan.Job.Namespace, JobID: plan.Job.ID, Status: api.DeploymentStatusRunning}
	must.True(t, w.Commit(w.View().Job(plan.Job), model.Plan{Deployment: deployment}))
	for i, alloc := range plan.Place {
		old := first.Place[i].ID
		alloc.Previous, alloc.Awaits, alloc.DeploymentID = old, []string{old}, deployment.ID
		plan.Stop = append(plan.Stop, model.AllocStop{ID: old})
	}
	return plan
}

func TestLargeUpdateStopsNothingOnceItsDeploymentHasFailed(t *testing.T) {
	w := statetest.New(t)
	plan := largeUpdate(t, w)
	w.Do(&model.SetDeploymentStatus{ID: "d", Status: api.DeploymentStatusFailed})
	_, refused := commitAll(t, w, plan)
	must.True(t, refused)
	must.Zero(t, w.View().JobSummary(plan.Job).Stopping)
}

func TestLargeUpdateStopsOnlyWhatItReplacesOrHasNoUseFor(t *testing.T) {
	w := statetest.New(t)
	plan := largeUpdate(t, w)
	plan.Place = plan.Place[:490]
	plan.Place[250].NodeID = "gone"
	_, refused := commitAll(t, w, plan)
	must.True(t, refused)
	summary := w.View().JobSummary(plan.Job)
	placed := summary.Unreleased - 500
	must.Between(t, 1, placed, 489)
	must.Eq(t, placed+10, summary.Stopping)
}
