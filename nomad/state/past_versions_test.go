package state_test

import (
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	. "github.com/drover/drover/nomad/state/statetest"
)

func TestPastVersionGoesBelowTheLatestOfAStoppedJob(t *testing.T) {
	w, key := New(t), Key("web")
	past := func(name, jobType string) error {
		old := w.Registration(Spec("web", jobType, 5))
		_, err := w.Try(&model.TagJobVersion{Job: key, Name: name, Past: &model.PastVersion{Spec: old.Spec, SpecHash: old.SpecHash, TaggedTime: 7}})
		return err
	}
	cmd := w.Registration(Spec("web", api.JobTypeService, 1))
	cmd.Source = &api.JobSubmission{Source: "latest"}
	w.Do(cmd)
	must.ErrorContains(t, past("good", api.JobTypeService), "must be stopped")
	before := w.Do(&model.StopJob{Job: key, KeepVersions: 3}).Job
	must.ErrorContains(t, past("good", api.JobTypeBatch), "cannot update job from type")
	must.NoError(t, past("good", api.JobTypeService))
	must.ErrorContains(t, past("good", api.JobTypeService), "already exists")

	must.NoError(t, w.Restore(strings.NewReader(saved(t, w.Store))))
	view := w.View()
	latest, copied := view.Job(key), view.JobVersion(key, 1)
	must.Eq(t, 2, latest.Version)
	must.True(t, latest.Stop && latest.JobModifyIndex == before.JobModifyIndex && latest.SpecHash == before.SpecHash)
	must.Eq(t, "latest", view.JobSource(key, 2).Submission.Source)
	must.Nil(t, view.JobSource(key, 1))
	must.False(t, copied.Stop)
	must.Eq(t, 5, copied.Group("g").Count)
	must.Eq(t, &api.JobVersionTag{Name: "good", TaggedTime: 7}, copied.Tag)
}
