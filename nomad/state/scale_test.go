package state_test

import (
	"context"
	"math"
	"runtime"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/nomad/state/statetest"
)

func TestAWaitingReaderKeepsNoOldState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := statetest.New(t)
		w.AddNode("n1")
		old := weak.Make(w.View().Node("n1"))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() {
			_, _ = w.Block(ctx, math.MaxUint64, func(view *state.View) error {
				view.Job(statetest.Key("other"))
				return nil
			})
		}()
		synctest.Wait()

		w.Do(&model.SetNodeEligibility{NodeID: "n1"})
		runtime.GC()
		must.Nil(t, old.Value())
	})
}

func TestOneEntryHoldsTheReportsOfSeveralNodes(t *testing.T) {
	w, job, first := quietWorld(t, statetest.Spec("job", api.JobTypeService, 3))
	w.AddNode("n2")
	second, foreign := w.Place(job, "n2"), w.Place(job, "n1")
	running := model.Observation{Seq: 1, Status: api.AllocClientStatusRunning}
	w.Do(&model.ReportAllocs{
		NodeID: "n1", Allocs: map[string]model.Observation{first: running},
		Others: []*model.ReportAllocs{{NodeID: "n2", Allocs: map[string]model.Observation{second: running, foreign: running}}},
	})
	for id, status := range map[string]string{first: running.Status, second: running.Status, foreign: api.AllocClientStatusPending} {
		must.Eq(t, status, w.View().Alloc(id).ClientStatus())
	}
}
