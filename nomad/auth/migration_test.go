package auth

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/statetest"
)

func TestNodeMayFetchADiskForTheSuccessorOfAnAllocationThatNeverStarted(t *testing.T) {
	for _, started := range []bool{false, true} {
		w := statetest.New(t)
		spec := statetest.Spec("db", api.JobTypeService, 1)
		spec.TaskGroups[0].EphemeralDisk = &api.EphemeralDisk{Migrate: new(true)}
		job := w.Register(spec)
		succeed := func(previous, node string) string {
			w.AddNode(node)
			alloc := w.NewAlloc(job, node)
			alloc.Previous = previous
			must.True(t, w.Commit(job, model.Plan{Place: []*model.Allocation{alloc}}))
			return alloc.ID
		}
		first := succeed("", "a")
		allowed := func() bool {
			_, err := migrationGrant(w.View(), model.MigrationToken("b", "hash", first), "b", first)
			return err == nil
		}
		second := succeed(first, "b")
		must.True(t, allowed())
		if started {
			w.Observe(second, func(seen *model.Observation) { seen.Tasks = model.TaskStates{"t": {StartedAt: w.Now}} })
		}
		w.Report(second, api.AllocClientStatusComplete)
		must.False(t, allowed())

		third := succeed(second, "c")
		must.Eq(t, !started, allowed())
		w.Report(third, api.AllocClientStatusComplete)
		must.False(t, allowed())
	}
}
