package auth

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state/statetest"
)

func TestWhoeverTakesAPurgedNodesIDGetsNoneOfItsRights(t *testing.T) {
	w := statetest.New(t)
	spec := statetest.Spec("db", api.JobTypeService, 1)
	spec.TaskGroups[0].EphemeralDisk = &api.EphemeralDisk{Migrate: new(true)}
	spec.TaskGroups[0].Tasks[0].CSIPluginConfig = &api.TaskCSIPluginConfig{ID: "disks", Type: api.CSIPluginTypeController}
	job := w.Register(spec)
	w.AddNode("a")
	w.AddNode("b")
	next := w.NewAlloc(job, "b")
	next.Previous = w.Place(job, "a")
	must.True(t, w.Commit(job, model.Plan{Place: []*model.Allocation{next}}))
	expect := func(disk, controller bool) {
		t.Helper()
		_, err := migrationGrant(w.View(), model.MigrationToken("b", "hash", next.Previous), "b", next.Previous)
		must.Eq(t, disk, err == nil)
		must.Eq(t, controller, len(core.PluginTypes(w.View(), "b", next.ID, "disks")) > 0)
	}
	expect(true, true)
	w.Do(&model.ExpireNodes{NodeIDs: []string{"b"}})
	// A node that returns still has to unmount through its lost plugin.
	expect(false, true)
	w.Do(&model.PurgeNode{NodeID: "b"})
	w.AddNode("b")
	expect(false, false)
}
