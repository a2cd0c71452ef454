package control_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/state/statetest"
)

// version returns a job that differs from that of any other number.
func version(jobType string, number int) *api.Job {
	spec := statetest.Spec("job", jobType, 1)
	spec.Meta = map[string]string{"run": fmt.Sprint(number)}
	return spec
}

func allocIDs(w *statetest.World) (ids []string) {
	for alloc := range w.View().AllocsByPrefix("") {
		ids = append(ids, alloc.ID)
	}
	return ids
}

// collectNow is `system gc`. It leaves evaluations open.
func collectNow(w *statetest.World) {
	for _, cmd := range control.Garbage(w.View(), control.Retention{}, w.Now) {
		w.Do(cmd)
	}
}

func TestOldVersionsOfAResubmittedBatchJobAreCollected(t *testing.T) {
	for _, status := range []string{api.AllocClientStatusComplete, api.AllocClientStatusFailed} {
		w := statetest.New(t)
		w.AddNode("n1")
		var ids []string
		for hour := range 24 {
			ids = append(ids, w.Place(w.Register(version(api.JobTypeBatch, hour)), "n1"))
			w.Report(ids[hour], status)
			collectAfter(w, time.Hour)
		}
		must.Eq(t, ids[23:], allocIDs(w))
		must.LessEq(t, 2, len(slices.Collect(w.View().EvalsByPrefix(""))))
	}
}

func TestAllocationsOfEveryNodeJobsGoWithTheirNode(t *testing.T) {
	for _, jobType := range []string{api.JobTypeSystem, api.JobTypeSysbatch} {
		w := statetest.New(t)
		w.AddNode("stays")
		job := w.Register(version(jobType, 0))
		kept := w.Place(job, "stays")
		w.Report(kept, api.AllocClientStatusFailed)
		for _, node := range []string{"down", "purged"} {
			w.AddNode(node)
			w.Report(w.Place(job, node), api.AllocClientStatusFailed)
		}
		w.Do(&model.ExpireNodes{NodeIDs: []string{"down"}})
		w.Do(&model.PurgeNode{NodeID: "purged"})
		w.Register(version(jobType, 1))
		collectNow(w)
		must.Eq(t, []string{kept}, allocIDs(w))
	}
}

func TestLostSystemAllocationGoesThoughItMayNotBeReplaced(t *testing.T) {
	w := statetest.New(t)
	w.AddNode("n1")
	spec := version(api.JobTypeSystem, 0)
	spec.TaskGroups[0].Disconnect = &api.DisconnectStrategy{Replace: new(false)}
	w.Place(w.Register(spec), "n1")
	w.Do(&model.ExpireNodes{NodeIDs: []string{"n1"}})
	collectAfter(w, 24*time.Hour)
	must.SliceEmpty(t, allocIDs(w))
}

// The node may come back under its ID, and must not do this version's work twice.
func TestFinishedSysbatchWorkOutlivesItsNode(t *testing.T) {
	w, job, done := placed(t, api.JobTypeSysbatch)
	w.AddNode("n2")
	running := w.Place(job, "n2")
	w.Report(done, api.AllocClientStatusComplete)
	w.Do(&model.PurgeNode{NodeID: "n1"})
	collectAfter(w, 100*time.Hour)
	must.Eq(t, []string{done, running}, allocIDs(w))
}

func TestFinishedPartOfARunningBatchJobIsKept(t *testing.T) {
	w := statetest.New(t)
	w.AddNode("n1")
	job := w.Register(statetest.Spec("job", api.JobTypeBatch, 2))
	done, running := w.NewAlloc(job, "n1"), w.NewAlloc(job, "n1")
	running.Index = 1
	w.Commit(job, model.Plan{Place: []*model.Allocation{done, running}})
	w.Report(done.ID, api.AllocClientStatusComplete)
	w.CloseEvals()
	collectNow(w)
	must.Eq(t, []string{done.ID, running.ID}, allocIDs(w))
}

func TestAllocationsOfARemovedGroupAreCollected(t *testing.T) {
	w, _, id := placed(t, api.JobTypeSysbatch)
	w.Report(id, api.AllocClientStatusComplete)
	renamed := version(api.JobTypeSysbatch, 1)
	renamed.TaskGroups[0].Name = new("other")
	w.Register(renamed)
	collectNow(w)
	must.SliceEmpty(t, allocIDs(w))
}

// A job that does not fit always has an open evaluation.
func TestOpenEvaluationKeepsOnlyTheLastAllocationOfASlot(t *testing.T) {
	w := statetest.New(t)
	job := w.Register(version(api.JobTypeService, 0))
	var last string
	for range 5 {
		w.AddNode("n1")
		last = w.Place(job, "n1")
		w.Do(&model.ExpireNodes{NodeIDs: []string{"n1"}})
	}
	collectNow(w)
	must.Eq(t, []string{last}, allocIDs(w))

	w.Do(&model.StopJob{Job: job.JobKey, KeepVersions: 3})
	w.Register(version(api.JobTypeService, 0))
	collectNow(w)
	must.SliceEmpty(t, allocIDs(w))
}

func TestRetentionMayBeWeeks(t *testing.T) {
	w, job, id := placed(t, api.JobTypeService)
	w.Do(&model.StopJob{Job: job.JobKey, KeepVersions: 3})
	w.Report(id, api.AllocClientStatusComplete)
	w.CloseEvals()
	const week = 7 * 24 * time.Hour
	after := func(wait time.Duration) []model.Command {
		return control.Garbage(w.View(), control.Retention{Jobs: 2 * week, Evals: week}, w.Now.Add(wait))
	}
	must.SliceEmpty(t, after(week-time.Second))
	must.Len(t, 2, after(week))
	must.Len(t, 3, after(2*week))
}

func TestScalingEventsOfRemovedGroupsAreDropped(t *testing.T) {
	w := statetest.New(t)
	w.Do(&model.SetClusterVersion{Version: model.LatestVersion})
	for _, name := range []string{"a", "b", "c"} {
		spec := version(api.JobTypeService, 0)
		spec.TaskGroups[0].Name = &name
		w.Do(&model.RecordScaling{Job: w.Register(spec).JobKey, Group: name})
	}
	events := w.View().JobActivity(statetest.Key("job")).ScalingEvents
	must.MapLen(t, 1, events)
	must.MapContainsKey(t, events, "c")
}

func TestStickyDataIsKeptUntilItsHeirHasStarted(t *testing.T) {
	w := statetest.New(t)
	w.AddNode("n1")
	spec := version(api.JobTypeService, 0)
	spec.TaskGroups[0].EphemeralDisk = &api.EphemeralDisk{Sticky: new(true)}
	job := w.Register(spec)
	ids := []string{w.Place(job, "n1")}
	// The second is stopped while it still waits for the first.
	for i := range 2 {
		next := w.NewAlloc(job, "n1")
		next.Previous, next.Awaits = ids[i], ids[:1]
		w.Commit(job, model.Plan{Stop: []model.AllocStop{{ID: ids[i]}}, Place: []*model.Allocation{next}})
		ids = append(ids, next.ID)
	}
	w.Report(ids[0], api.AllocClientStatusComplete)
	collectNow(w)
	must.Eq(t, ids, allocIDs(w))

	w.Report(ids[2], api.AllocClientStatusRunning)
	collectNow(w)
	must.Eq(t, ids[2:], allocIDs(w))
}
