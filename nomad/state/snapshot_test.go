package state_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func saved(t must.T, store *state.Store) string {
	var out strings.Builder
	must.NoError(t, store.View().Save(&out))
	return out.String()
}

func TestSnapshotKeepsTheJobOfAPurgedAllocation(t *testing.T) {
	w, job, id := running(t)
	w.Do(&model.StopJob{Job: job.JobKey, Purge: true})

	restored := state.New()
	before := restored.Watch()
	must.NoError(t, restored.Restore(strings.NewReader(saved(t, w.Store))))
	must.Eq(t, model.Hash(job), model.Hash(restored.View().Alloc(id).Job))
	must.NoError(t, before.Wait(t.Context()), must.Sprint("a restore wakes every reader"))
}

func TestRestoreEndsABlockingQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, job, _ := running(t)
		snapshot := saved(t, w.Store)
		stopped := w.Do(&model.StopJob{Job: job.JobKey, KeepVersions: 3})
		go func() {
			time.Sleep(time.Second)
			must.NoError(t, w.Restore(strings.NewReader(snapshot)))
		}()
		index, err := w.Block(t.Context(), stopped.Index, func(view *state.View) error {
			view.Job(job.JobKey)
			return nil
		})
		must.NoError(t, err)
		must.Eq(t, job.ModifyIndex, index)
	})
}

func TestBadSnapshotChangesNothing(t *testing.T) {
	w, _, _ := running(t)
	good := saved(t, w.Store)
	for want, bad := range map[string]string{
		"not a Drover snapshot":   "\x1f\x8b\x08 an archive",
		"by a newer Drover":       strings.Replace(good, "drover-snapshot 1", fmt.Sprint("drover-snapshot ", model.LatestVersion+1), 1),
		"cut short":               good[:len(good)/2],
		"checksum does not match": strings.Replace(good, `"CPU":100,`, `"CPU":101,`, 1),
		`table "nooks"`:           strings.Replace(good, `"nodes"`, `"nooks"`, 1),
		`unknown field "Later"`:   strings.Replace(good, `"SecretHash"`, `"Later":1,"SecretHash"`, 1),
		`unknown field "Newer"`:   strings.Replace(good, `"SpecHash"`, `"Newer":1,"SpecHash"`, 1),
		"no job number 7":         strings.Replace(good, `"Job":1`, `"Job":7`, 1),
		"corrupt record":          strings.Replace(good, `"Row":{`, `"Row":[`, 1),
	} {
		must.ErrorContains(t, w.Restore(strings.NewReader(bad)), want)
		must.Eq(t, good, saved(t, w.Store))
	}
}
