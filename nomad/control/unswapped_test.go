package control_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/nomad/state/statetest"
)

// takeOver makes the world's state one that a takeover has just seeded.
func takeOver(w *statetest.World) {
	v := w.View()
	in := &state.Imported{
		Index: v.AppliedIndex(), Settings: *v.Settings(), Namespaces: []*api.Namespace{v.Namespace(api.DefaultNamespace)},
		Pools: []*api.NodePool{v.NodePool(api.NodePoolDefault)}, Nodes: v.Nodes(), Jobs: slices.Collect(v.JobsByPrefix(api.DefaultNamespace, "")),
		Allocs: slices.Collect(v.AllocsByPrefix("")), Deployments: v.ActiveDeployments(),
	}
	in.Versions, in.Settings.Takeover = in.Jobs, &model.Takeover{ID: "id", Time: w.Now, Index: in.Index}
	for _, node := range in.Nodes {
		node.Unswapped = true
	}
	w.Store = state.Import(in)
}

func TestUnswappedNodeIsNeverLost(t *testing.T) {
	w := statetest.New(t)
	w.AddNode("n1")
	w.AddNode("n2")
	job := w.Register(statetest.Spec("web", api.JobTypeService, 1))
	old := w.Place(job, "n1")
	w.Judge(old, true)
	takeOver(w)
	w.AddNode("n2")
	w.Do(&model.ExpireNodes{NodeIDs: []string{"n1"}})
	w.Do(&model.Collect{Nodes: []string{"n1"}})
	must.Eq(t, model.UnswappedDescription, w.View().Node("n1").StatusDescription)
	must.True(t, w.View().Node("n1").Ready())
	must.False(t, w.Commit(job, model.Plan{Place: []*model.Allocation{w.NewAlloc(job, "n1")}}))
	must.Eq(t, "", w.View().Alloc(old).WaitingFor())

	w.Commit(job, model.Plan{Stop: []model.AllocStop{{ID: old}}})
	next := w.Place(job, "n2", old)
	must.Eq(t, model.SwapOf("n1"), w.View().Alloc(old).WaitingFor())
	must.StrHasPrefix(t, model.SwapOf("n1"), w.View().Alloc(next).WaitingFor())

	_, err := w.Try(&model.RegisterNode{Facts: statetest.Facts("n1"), SecretHash: "another"})
	must.Error(t, err)
	must.True(t, w.View().AnyUnswapped())
	w.AddNode("n1")
	must.False(t, w.View().AnyUnswapped())
	must.Eq(t, "", w.View().Node("n1").StatusDescription)
	must.StrHasSuffix(t, "to be released", w.View().Alloc(next).WaitingFor())
	must.False(t, w.View().Alloc(next).Assigned())
}

func TestDeploymentOutlastsTheWaitForASwap(t *testing.T) {
	w := statetest.New(t)
	w.AddNode("n1")
	w.AddNode("n2")
	job := w.Register(statetest.Spec("web", api.JobTypeService, 2))
	placed := []*model.Allocation{w.NewAlloc(job, "n1"), w.NewAlloc(job, "n2")}
	placed[0].DeploymentID, placed[1].DeploymentID = "d", "d"
	w.Commit(job, model.Plan{Place: placed, Deployment: &model.Deployment{
		ID: "d", Namespace: job.Namespace, JobID: job.ID, JobModifyIndex: job.JobModifyIndex, JobCreateIndex: job.CreateIndex, Status: api.DeploymentStatusRunning,
		Groups: map[string]model.DeploymentGroup{"g": {DesiredTotal: 2, ProgressDeadline: time.Minute}},
	}})
	takeOver(w)
	fails := func() bool {
		v := w.View()
		allocs := v.AllocsByDeployment(v.Deployment("d"))
		verdict := control.JudgeDeployment(v.Deployment("d"), allocs, w.Now)
		if v.SwapAwaitedBy(job.JobKey) != "" {
			verdict = verdict.WhileAwaitingSwap(allocs, w.Now)
		}
		return verdict.Failure != nil
	}
	w.Now = w.Now.Add(time.Hour)
	must.False(t, fails())
	w.AddNode("n2")
	w.Now = w.Now.Add(time.Hour)
	must.False(t, fails())
	// A fault on a swapped node is no part of the wait.
	w.Judge(placed[1].ID, false)
	must.True(t, fails())

	w.AddNode("n1")
	must.False(t, fails())
	w.Now = w.Now.Add(time.Minute)
	must.True(t, fails())
}

func TestDrainLosesNoTimeToASwap(t *testing.T) {
	for waited, left := range map[time.Duration]time.Duration{time.Second: 50*time.Minute - time.Second, 5 * time.Hour: 50 * time.Minute} {
		w := statetest.New(t)
		w.AddNode("n1")
		work := w.Place(w.Register(statetest.Spec("work", api.JobTypeBatch, 1)), "n1")
		w.Report(work, api.AllocClientStatusRunning)
		w.Do(&model.SetNodeDrain{NodeID: "n1", Spec: &api.DrainSpec{Deadline: time.Hour}})
		w.Now = w.Now.Add(10 * time.Minute)
		takeOver(w)

		w.Now = w.Now.Add(waited)
		step := control.StepDrains(w.View(), w.Now)
		must.SliceEmpty(t, step.Migrate)
		must.True(t, step.Wake.IsZero() || step.Wake.After(w.Now))
		w.AddNode("n1")
		must.True(t, w.View().Node("n1").Ineligible)
		must.Eq(t, control.DrainStep{Wake: w.Now.Add(left)}, control.StepDrains(w.View(), w.Now))
		must.Eq(t, []string{work}, control.StepDrains(w.View(), w.Now.Add(left)).Migrate)
	}
}

func TestDrainOfASwappedNodeWaitsWithItsService(t *testing.T) {
	w := statetest.New(t)
	for _, id := range []string{"n1", "n2", "n3"} {
		w.AddNode(id)
	}
	job := w.Register(statetest.Spec("web", api.JobTypeService, 2))
	moving, last := w.Place(job, "n1"), w.Place(job, "n2")
	w.Judge(moving, true)
	w.Judge(last, true)
	takeOver(w)
	w.AddNode("n2")
	w.AddNode("n3")
	w.Commit(job, model.Plan{Stop: []model.AllocStop{{ID: moving}}})
	w.Place(job, "n3", moving)
	w.Do(&model.SetNodeDrain{NodeID: "n2", Spec: &api.DrainSpec{Deadline: time.Minute}})

	w.Now = w.Now.Add(time.Hour)
	must.SliceEmpty(t, control.StepDrains(w.View(), w.Now).Migrate)
	w.Do(&model.PurgeNode{NodeID: "n1"})
	must.Eq(t, control.DrainStep{Wake: w.Now.Add(time.Minute)}, control.StepDrains(w.View(), w.Now))
}
