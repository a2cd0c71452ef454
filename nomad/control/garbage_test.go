package control_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/state/statetest"
)

var retention = control.Retention{Jobs: 4 * time.Hour, Evals: time.Hour, BatchEvals: 2 * time.Hour, Deployments: time.Hour, Nodes: 24 * time.Hour}

func collectAfter(w *statetest.World, wait time.Duration) {
	w.CloseEvals()
	w.Now = w.Now.Add(wait)
	for _, cmd := range control.Garbage(w.View(), retention, w.Now) {
		w.Do(cmd)
	}
}

func placed(t *testing.T, jobType string) (*statetest.World, *model.Job, string) {
	w := statetest.New(t)
	w.AddNode("n1")
	job := w.Register(statetest.Spec("job", jobType, 1))
	return w, job, w.Place(job, "n1")
}

func TestGarbageWaitsForReleaseAndRetention(t *testing.T) {
	w, job, id := placed(t, api.JobTypeService)
	w.Do(&model.StopJob{Job: job.JobKey, KeepVersions: 3})
	collectAfter(w, 100*time.Hour)
	must.NotNil(t, w.View().Alloc(id))
	must.NotNil(t, w.View().Job(job.JobKey))

	w.Report(id, api.AllocClientStatusComplete)
	collectAfter(w, 59*time.Minute)
	must.NotNil(t, w.View().Alloc(id))
	collectAfter(w, time.Minute)
	must.Nil(t, w.View().Alloc(id))
	must.SliceEmpty(t, slices.Collect(w.View().EvalsByPrefix("")))
	must.Eq(t, api.TaskGroupSummary{}, w.View().JobSummary(job.JobKey).Groups["g"])
	collectAfter(w, 4*time.Hour)
	must.Nil(t, w.View().Job(job.JobKey))
}

func TestFinishedBatchWorkGoesOnlyWithItsJob(t *testing.T) {
	w, job, id := placed(t, api.JobTypeBatch)
	w.Report(id, api.AllocClientStatusComplete)
	collectAfter(w, 3*time.Hour)
	must.NotNil(t, w.View().Alloc(id))
	collectAfter(w, time.Hour)
	must.Nil(t, w.View().Alloc(id))
	must.Nil(t, w.View().Job(job.JobKey))
}

func TestFailureThatWasNotRescheduledIsKept(t *testing.T) {
	w, job, id := placed(t, api.JobTypeService)
	w.Report(id, api.AllocClientStatusFailed)
	collectAfter(w, 100*time.Hour)
	must.NotNil(t, w.View().Alloc(id))

	next := w.NewAlloc(job, "n1")
	next.Previous = id
	w.Commit(job, model.Plan{Stop: []model.AllocStop{{ID: id}}, Place: []*model.Allocation{next}})
	collectAfter(w, time.Hour)
	must.Nil(t, w.View().Alloc(id))
}

func TestTaggedJobIsKept(t *testing.T) {
	w, job, id := placed(t, api.JobTypeBatch)
	w.Report(id, api.AllocClientStatusComplete)
	w.Do(&model.TagJobVersion{Job: job.JobKey, Name: "keep"})
	collectAfter(w, 100*time.Hour)
	must.NotNil(t, w.View().Job(job.JobKey))
}

func TestFailedDeploymentOfTheCurrentVersionIsKept(t *testing.T) {
	w, job, _ := placed(t, api.JobTypeService)
	w.Commit(job, model.Plan{Deployment: &model.Deployment{
		ID: "d1", Namespace: job.Namespace, JobID: job.ID, JobModifyIndex: job.JobModifyIndex, Status: api.DeploymentStatusFailed,
	}})
	collectAfter(w, 100*time.Hour)
	must.NotNil(t, w.View().Deployment("d1"))

	w.Register(statetest.Spec("job", api.JobTypeService, 2))
	collectAfter(w, 0)
	must.Nil(t, w.View().Deployment("d1"))
}

func TestOnlyDownNodesAreCollected(t *testing.T) {
	w, _, _ := placed(t, api.JobTypeService)
	collectAfter(w, 100*time.Hour)
	w.Do(&model.ExpireNodes{NodeIDs: []string{"n1"}})
	collectAfter(w, 23*time.Hour)
	must.NotNil(t, w.View().Node("n1"))
	collectAfter(w, time.Hour)
	must.Nil(t, w.View().Node("n1"))
}

func TestLostAllocationIsKeptUntilItsJobHasDealtWithIt(t *testing.T) {
	w := statetest.New(t)
	w.AddNode("n1")
	spec := statetest.Spec("job", api.JobTypeService, 1)
	spec.TaskGroups[0].Disconnect = &api.DisconnectStrategy{StopOnClientAfter: new(time.Hour)}
	id := w.Place(w.Register(spec), "n1")
	w.Do(&model.ExpireNodes{NodeIDs: []string{"n1"}})
	for _, cmd := range control.Garbage(w.View(), control.Retention{}, w.Now) {
		w.Do(cmd)
	}
	must.NotNil(t, w.View().Alloc(id))
	must.NotNil(t, w.View().Node("n1"))

	collectAfter(w, 24*time.Hour)
	must.Nil(t, w.View().Alloc(id))
	must.Nil(t, w.View().Node("n1"))
}

func TestOriginalThatOutlivedItsStandInHoldsItsPlace(t *testing.T) {
	w, job, id := placed(t, api.JobTypeBatch)
	standIn := w.NewAlloc(job, "n1")
	standIn.Previous = id
	w.Commit(job, model.Plan{Place: []*model.Allocation{standIn}})
	w.Commit(job, model.Plan{Stop: []model.AllocStop{{ID: standIn.ID}}})
	w.Report(id, api.AllocClientStatusComplete)
	collectAfter(w, 3*time.Hour)
	must.NotNil(t, w.View().Alloc(id))
}
