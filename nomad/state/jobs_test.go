package state_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	. "github.com/drover/drover/nomad/state/statetest"
)

func TestUnchangedJobIsEvaluatedButNotStoredAgain(t *testing.T) {
	w := New(t)
	first := w.Register(Spec("web", api.JobTypeService, 0))
	cmd := w.Registration(Spec("web", api.JobTypeService, 0))
	cmd.Source = &api.JobSubmission{Source: "# reworded"}
	again := w.Do(cmd)
	must.Eq(t, "# reworded", w.View().JobSource(first.JobKey, 0).Submission.Source)
	must.Eq(t, first.JobModifyIndex, again.Job.JobModifyIndex)
	must.Eq(t, 0, again.Job.Group("g").Count)
	must.Len(t, 1, again.EvalIDs)
}

func TestRunIndexMovesOnlyWithARunAfterAStop(t *testing.T) {
	w := New(t)
	first := w.Register(Spec("web", api.JobTypeService, 1))
	must.Eq(t, first.RunIndex, w.Register(Spec("web", api.JobTypeService, 2)).RunIndex)
	w.Do(&model.StopJob{Job: first.JobKey, KeepVersions: 3})
	again := w.Register(Spec("web", api.JobTypeService, 2))
	must.Eq(t, again.JobModifyIndex, again.RunIndex)
	must.Eq(t, first.CreateIndex, again.CreateIndex)
	must.Eq(t, 3, again.Version)
}

func TestPruningKeepsTaggedAndStableVersions(t *testing.T) {
	w := New(t)
	for count := range 8 {
		cmd := w.Registration(Spec("web", api.JobTypeService, count))
		cmd.Source = &api.JobSubmission{Source: "text"}
		job := w.Do(cmd).Job
		switch count {
		case 0:
			w.Do(&model.TagJobVersion{Job: job.JobKey, Name: "first"})
		case 1, 2:
			w.Do(&model.MarkJobStable{Job: job.JobKey, Version: job.Version, Stable: true})
		}
	}
	var kept []uint64
	for _, version := range w.View().JobVersions(Key("web")) {
		kept = append(kept, version.Version)
	}
	must.Eq(t, []uint64{7, 6, 5, 2, 0}, kept)
	must.NotNil(t, w.View().JobSource(Key("web"), 2))
	must.Nil(t, w.View().JobSource(Key("web"), 3))
}

func TestRefusedRegistrationStoresNothing(t *testing.T) {
	for want, change := range map[string]func(*model.RegisterJob){
		"Enforcing job modify index 0: job already exists": func(c *model.RegisterJob) { c.EnforceIndex = new(uint64(0)) },
		"conflicting job modify index: 2":                  func(c *model.RegisterJob) { c.EnforceIndex = new(uint64(7)) },
		`nonexistent namespace "nope"`:                     func(c *model.RegisterJob) { c.Spec.Namespace = new("nope") },
		`nonexistent node pool "nope"`:                     func(c *model.RegisterJob) { c.Spec.NodePool = new("nope") },
		`from type "service" to "batch"`:                   func(c *model.RegisterJob) { c.Spec.Type = new("batch") },
	} {
		w := New(t)
		w.Register(Spec("web", api.JobTypeService, 1))
		before := saved(t, w.Store)
		cmd := w.Registration(Spec("web", api.JobTypeService, 2))
		change(cmd)
		_, err := w.Try(cmd)
		must.ErrorContains(t, err, want)
		must.Eq(t, before, saved(t, w.Store))
	}
}

func TestJobsWithOnePrefixDoNotMix(t *testing.T) {
	w := New(t)
	w.AddNode("n1")
	w.Place(w.Register(Spec("web", api.JobTypeService, 1)), "n1")
	w.Place(w.Register(Spec("web-2", api.JobTypeService, 1)), "n1")
	must.Len(t, 1, w.View().AllocsByJob(Key("web")))
	must.Len(t, 1, w.View().JobVersions(Key("web")))
}

func TestNamespaceAndPoolInUseCannotBeDeleted(t *testing.T) {
	w := New(t)
	w.Do(&model.PutNamespace{Namespace: api.Namespace{Name: "team"}})
	w.Do(&model.PutNodePool{Pool: api.NodePool{Name: "gpu"}})
	spec := Spec("web", api.JobTypeService, 1)
	spec.Namespace, spec.NodePool = new("team"), new("gpu")
	job := w.Register(spec)

	deletions := []model.Command{&model.DeleteNodePool{Name: "gpu"}, &model.DeleteNamespace{Name: "team"}}
	for _, deletion := range deletions {
		_, err := w.Try(deletion)
		must.ErrorContains(t, err, "has non-terminal jobs")
	}
	w.Do(&model.StopJob{Job: job.JobKey, KeepVersions: 3})
	for _, deletion := range deletions {
		w.Do(deletion)
	}
	must.Nil(t, w.View().Job(job.JobKey))
}

func TestBlockWakesOnlyForWhatItRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, job, id := running(t)
		block := func(after uint64) <-chan uint64 {
			woke := make(chan uint64, 1)
			go func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				index, _ := w.Block(ctx, after, func(view *state.View) error {
					view.AllocsByJob(job.JobKey)
					return nil
				})
				woke <- index
			}()
			synctest.Wait()
			return woke
		}
		first := <-block(0)
		must.Eq(t, w.View().Alloc(id).ModifyIndex, first)

		woke := block(first)
		w.Place(w.Register(Spec("other", api.JobTypeService, 1)), "n1")
		must.Eq(t, first, <-woke, must.Sprint("only the timeout ends the wait"))

		start := time.Now()
		woke = block(first)
		w.Report(id, api.AllocClientStatusFailed)
		second := <-woke
		must.Greater(t, first, second)

		woke = block(second)
		deleted := w.Do(&model.Collect{Allocs: []string{id}})
		must.Eq(t, deleted.Index, <-woke)
		must.Eq(t, start, time.Now())
	})
}
