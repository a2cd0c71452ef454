package state_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	. "github.com/drover/drover/nomad/state/statetest"
)

// running returns a world in which one allocation of job "web" runs on node "n1".
func running(t *testing.T, change ...func(*api.Job)) (w *World, job *model.Job, allocID string) {
	w = New(t)
	w.AddNode("n1")
	spec := Spec("web", api.JobTypeService, 1)
	for _, each := range change {
		each(spec)
	}
	job = w.Register(spec)
	allocID = w.Place(job, "n1")
	w.Report(allocID, api.AllocClientStatusRunning)
	w.CloseEvals()
	return w, job, allocID
}

func TestStoppedAllocationHoldsItsPortUntilConfirmed(t *testing.T) {
	for name, purge := range map[string]bool{"stop": false, "purge": true} {
		t.Run(name, func(t *testing.T) {
			w, job, id := running(t)
			w.Do(&model.StopJob{Job: job.JobKey, Purge: purge, KeepVersions: 3})

			alloc := w.View().Alloc(id)
			must.False(t, alloc.Wanted())
			must.True(t, alloc.MayRun())
			must.Eq(t, `node "n1" to confirm the stop`, alloc.WaitingFor())
			must.Eq(t, []model.Token{model.HostPort{IP: "127.0.0.1", Port: 80}.Token()}, w.View().Usage("n1").Tokens[model.TokenPort])
			must.Eq(t, purge, w.View().Job(job.JobKey) == nil)

			w.Do(&model.Collect{Allocs: []string{id}})
			must.NotNil(t, w.View().Alloc(id))

			before := w.View().CapacityIndex()
			w.Report(id, api.AllocClientStatusComplete)
			must.Eq(t, &model.Usage{NodeID: "n1"}, w.View().Usage("n1"))
			must.Greater(t, before, w.View().CapacityIndex())
		})
	}
}

func TestStoppedJobIsDeadOnlyOnceReleased(t *testing.T) {
	w, job, id := running(t)
	w.Do(&model.StopJob{Job: job.JobKey, KeepVersions: 3})
	summary := w.View().JobSummary(job.JobKey)
	must.Eq(t, model.JobRunning, summary.Status)
	must.Eq(t, 1, summary.Stopping)

	w.Report(id, api.AllocClientStatusComplete)
	must.Eq(t, model.JobDead, w.View().JobSummary(job.JobKey).Status)
}

func TestSecondStopCanStillSkipTheShutdownDelay(t *testing.T) {
	w, job, id := running(t)
	first := w.Do(&model.StopJob{Job: job.JobKey, KeepVersions: 3})
	second := w.Do(&model.StopJob{Job: job.JobKey, NoShutdownDelay: true, KeepVersions: 3})
	must.Eq(t, first.Job.Version, second.Job.Version)
	must.True(t, w.View().Alloc(id).Transition.NoShutdownDelay)
	must.Eq(t, second.Index, w.View().Alloc(id).WantIndex)
}

func TestSuccessorIsAssignedOnlyAfterRelease(t *testing.T) {
	w, job, old := running(t)
	w.Do(&model.StopJob{Job: job.JobKey, Purge: true, KeepVersions: 3})
	job = w.Register(Spec("web", api.JobTypeService, 1))
	next := w.Place(job, "n1", old)

	must.False(t, w.View().Alloc(next).Assigned())
	must.Eq(t, "allocation alloc-1 to be released", w.View().Alloc(next).WaitingFor())
	must.Eq(t, api.TaskGroupSummary{Starting: 1}, w.View().JobSummary(job.JobKey).Groups["g"])

	w.Report(old, api.AllocClientStatusComplete)
	must.True(t, w.View().Alloc(next).Assigned())
	must.Eq(t, 1, w.View().Usage("n1").Amounts[model.AllocSlots])
}

func TestHeldSuccessorIsReleasedAtOnceWhenStopped(t *testing.T) {
	w, job, old := running(t)
	must.True(t, w.Commit(job, model.Plan{Stop: []model.AllocStop{{ID: old}}}))
	next := w.Place(job, "n1", old)
	w.Do(&model.StopJob{Job: job.JobKey, KeepVersions: 3})

	must.True(t, w.View().Alloc(next).Released())
	must.False(t, w.View().Alloc(next).MayRun())
	w.Report(old, api.AllocClientStatusComplete)
	must.False(t, w.View().Alloc(next).Assigned())
}

func TestOutdatedPlansAreRefused(t *testing.T) {
	for name, meanwhile := range map[string]func(*World, *model.Allocation, string){
		"job stopped": func(w *World, _ *model.Allocation, _ string) { w.Do(&model.StopJob{Job: Key("web"), KeepVersions: 3}) },
		"job purged":  func(w *World, _ *model.Allocation, _ string) { w.Do(&model.StopJob{Job: Key("web"), Purge: true}) },
		"job updated": func(w *World, _ *model.Allocation, _ string) { w.Register(Spec("web", api.JobTypeService, 2)) },
		"node down":   func(w *World, _ *model.Allocation, _ string) { w.Do(&model.ExpireNodes{NodeIDs: []string{"n1"}}) },
		"node draining": func(w *World, _ *model.Allocation, _ string) {
			w.Do(&model.SetNodeDrain{NodeID: "n1", Spec: &api.DrainSpec{}})
		},
		"awaited allocation was not stopped": func(_ *World, planned *model.Allocation, other string) { planned.Awaits = []string{other} },
	} {
		t.Run(name, func(t *testing.T) {
			w, job, other := running(t)
			planned := w.NewAlloc(job, "n1")
			meanwhile(w, planned, other)
			must.False(t, w.Commit(job, model.Plan{Place: []*model.Allocation{planned}}))
			must.Nil(t, w.View().Alloc(planned.ID))
		})
	}
}

func TestReportsOnlyMoveForward(t *testing.T) {
	w, _, id := running(t)
	report := func(node string, seq uint64, status string) string {
		w.Do(&model.ReportAllocs{NodeID: node, Allocs: map[string]model.Observation{id: {Seq: seq, Status: status, Released: status == "failed"}}})
		return w.View().Alloc(id).ClientStatus()
	}
	must.Eq(t, "running", report("n1", 1, "pending"), must.Sprint("a repeated report"))
	must.Eq(t, "running", report("n2", 9, "failed"), must.Sprint("another node's report"))
	must.Eq(t, "failed", report("n1", 2, "failed"))
	must.Eq(t, "failed", report("n1", 3, "running"), must.Sprint("a report after release"))
	must.Len(t, 1, w.View().PendingEvals())
}

func TestSilentNodeLosesItsAllocations(t *testing.T) {
	w, _, id := running(t)
	w.Do(&model.ExpireNodes{NodeIDs: []string{"n1"}})

	alloc := w.View().Alloc(id)
	must.Eq(t, api.AllocClientStatusLost, alloc.ClientStatus())
	must.True(t, alloc.Released() && alloc.MayRun() && !alloc.Wanted())
	must.Eq(t, api.NodeStatusDown, w.View().Node("n1").Status)
	must.Len(t, 1, w.View().PendingEvals())

	w.AddNode("n1")
	must.False(t, w.View().Alloc(id).Wanted())
}

func TestDisconnectedAllocation(t *testing.T) {
	disconnected := func(t *testing.T) (*World, *model.Job, string) {
		w, job, id := running(t, func(spec *api.Job) {
			spec.TaskGroups[0].Disconnect = &api.DisconnectStrategy{LostAfter: new(time.Hour)}
		})
		w.Do(&model.ExpireNodes{NodeIDs: []string{"n1"}})
		must.Eq(t, api.AllocClientStatusUnknown, w.View().Alloc(id).ClientStatus())
		must.Eq(t, api.NodeStatusDisconnected, w.View().Node("n1").Status)
		must.Eq(t, 1, w.View().Usage("n1").Amounts[model.AllocSlots])
		return w, job, id
	}
	t.Run("comes back", func(t *testing.T) {
		w, _, id := disconnected(t)
		w.AddNode("n1")
		must.Eq(t, api.AllocClientStatusRunning, w.View().Alloc(id).ClientStatus())
	})
	t.Run("is stopped", func(t *testing.T) {
		w, job, id := disconnected(t)
		w.Do(&model.StopJob{Job: job.JobKey, KeepVersions: 3})
		must.Eq(t, api.AllocClientStatusLost, w.View().Alloc(id).ClientStatus())
		must.Eq(t, api.NodeStatusDown, w.View().Node("n1").Status)
	})
	t.Run("comes back as its time runs out", func(t *testing.T) {
		w, job, id := disconnected(t)
		w.AddNode("n1")
		w.Commit(job, model.Plan{Stop: []model.AllocStop{{ID: id, Lost: true}}})
		must.False(t, w.View().Alloc(id).Released())
	})
}

func TestNodeIDCannotBeTakenOver(t *testing.T) {
	w, _, _ := running(t)
	_, err := w.Try(&model.RegisterNode{Facts: Facts("n1"), SecretHash: "another"})
	must.Eq(t, model.Denied, model.KindOf(err))
}
