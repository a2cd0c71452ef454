package state_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/statetest"
)

// quietWorld has one allocation of the job on n1, and no open evaluation.
func quietWorld(t *testing.T, spec *api.Job) (*statetest.World, *model.Job, string) {
	w := statetest.New(t)
	w.AddNode("n1")
	job := w.Register(spec)
	id := w.Place(job, "n1")
	w.CloseEvals()
	return w, job, id
}

func TestLowerPriorityRetriesBlockedEvaluations(t *testing.T) {
	spec := statetest.Spec("job", api.JobTypeService, 1)
	w, _, id := quietWorld(t, spec)
	spec.Priority = new(10)
	job := w.Register(spec)
	before := w.View().CapacityIndex()
	must.True(t, w.Commit(job, model.Plan{Update: []model.AllocUpdate{{ID: id}}}))
	must.Greater(t, before, w.View().CapacityIndex())
}

func TestNodeThatClosesRetriesBlockedEvaluations(t *testing.T) {
	for _, cmd := range []model.Command{
		&model.SetNodeEligibility{NodeID: "n1"},
		&model.SetNodeDrain{NodeID: "n1", Spec: &api.DrainSpec{}},
		&model.ExpireNodes{NodeIDs: []string{"n1"}},
		&model.PurgeNode{NodeID: "n1"},
	} {
		w := statetest.New(t)
		w.AddNode("n1")
		index := w.Do(cmd).Index
		must.Eq(t, index, w.View().CapacityIndex(), must.Sprintf("%T", cmd))
	}
}

func TestWorkThatFinishesOnASilentNodeIsEvaluated(t *testing.T) {
	spec := statetest.Spec("job", api.JobTypeBatch, 1)
	spec.TaskGroups[0].Disconnect = &api.DisconnectStrategy{LostAfter: new(time.Hour)}
	w, _, id := quietWorld(t, spec)
	w.Do(&model.ExpireNodes{NodeIDs: []string{"n1"}})
	w.CloseEvals()
	w.Report(id, api.AllocClientStatusComplete)
	must.Len(t, 1, w.View().PendingEvals())
}

func TestReturningNodeGetsOnlyTheSysbatchWorkThatItLost(t *testing.T) {
	for status, evals := range map[string]int{api.AllocClientStatusRunning: 1, api.AllocClientStatusComplete: 0} {
		w, _, id := quietWorld(t, statetest.Spec("job", api.JobTypeSysbatch, 1))
		w.Report(id, status)
		w.Do(&model.ExpireNodes{NodeIDs: []string{"n1"}})
		w.CloseEvals()
		w.AddNode("n1")
		must.Len(t, evals, w.View().PendingEvals(), must.Sprint(status))
	}
}

func TestPlanOfADeploymentThatHasJustFailedIsRefused(t *testing.T) {
	w, job, old := quietWorld(t, statetest.Spec("job", api.JobTypeService, 1))
	beginDeployment(w, job)
	next := w.NewAlloc(job, "n1")
	next.DeploymentID = "d1"
	w.Do(&model.SetDeploymentStatus{ID: "d1", Status: api.DeploymentStatusFailed})
	must.False(t, w.Commit(job, model.Plan{Stop: []model.AllocStop{{ID: old}}, Place: []*model.Allocation{next}}))
	must.True(t, w.View().Alloc(old).Wanted())
}

func beginDeployment(w *statetest.World, job *model.Job) {
	w.Commit(job, model.Plan{Deployment: &model.Deployment{ID: "d1", Namespace: job.Namespace, JobID: job.ID, Status: api.DeploymentStatusRunning}})
}

func TestPauseRetriesBlockedEvaluations(t *testing.T) {
	w, job, _ := quietWorld(t, statetest.Spec("job", api.JobTypeService, 1))
	beginDeployment(w, job)
	index := w.Do(&model.SetDeploymentStatus{ID: "d1", Status: api.DeploymentStatusPaused}).Index
	must.Eq(t, index, w.View().CapacityIndex())
}

func TestNodeThatClosesIsNewsToASystemDeployment(t *testing.T) {
	w, job, _ := quietWorld(t, statetest.Spec("job", api.JobTypeSystem, 1))
	beginDeployment(w, job)
	w.Do(&model.SetNodeEligibility{NodeID: "n1"})
	must.Len(t, 1, w.View().PendingEvals())
}

func TestOlderVersionOnANewNodeIsNewsToASystemDeployment(t *testing.T) {
	spec := statetest.Spec("job", api.JobTypeSystem, 1)
	w, older, _ := quietWorld(t, spec)
	spec.Meta = map[string]string{"release": "2"}
	job := w.Register(spec)
	beginDeployment(w, job)
	w.AddNode("n2")
	w.CloseEvals()
	must.True(t, w.Commit(job, model.Plan{Place: []*model.Allocation{w.NewAlloc(older, "n2")}}))
	must.Len(t, 1, w.View().PendingEvals())
}
