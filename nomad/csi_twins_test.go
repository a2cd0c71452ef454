package nomad_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

var csiTwin = model.VolumeKey{Namespace: api.DefaultNamespace, ID: "twin"}

// reserveTwin places a job on a second volume, which then turns out to be the storage
// of csiDisk. That gives the two reservations that 0.1.0 allowed.
func (n *csiNode) reserveTwin() *model.Allocation {
	_, err := n.server.Volumes.RegisterCSIVolume(n.ctx, &api.CSIVolume{
		Namespace: csiTwin.Namespace, ID: csiTwin.ID, PluginID: csiPlugin, ExternalID: "vol-2", Secrets: api.CSISecrets{"key": csiSecret},
		RequestedCapabilities: []*api.CSIVolumeCapability{new(n.view().CSIVolume(csiDisk).Capabilities[0])},
	})
	must.NoError(n.t, err)
	job := service("second", 1).job()
	job.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{"data": {Type: "csi", Source: csiTwin.ID, AccessMode: "single-node-writer", AttachmentMode: "file-system"}}
	alloc, twin := n.place(job), *n.view().CSIVolume(csiTwin)
	twin.ExternalID = n.view().CSIVolume(csiDisk).ExternalID
	_, err = n.server.Core.Apply(&model.PutCSIVolume{Volume: &twin})
	must.NoError(n.t, err)
	return alloc
}

func TestTwinWaitsAtItsClaimForTheUnmountAndTheDetach(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		first, second := w.a.mount("first"), w.b.reserveTwin()
		claim := w.b.claim(second)
		must.StrContains(w.t, claim.after(time.Minute), `of job "first" (through volume disk, which is the same storage) on node a`)
		_, err := w.server.Core.Apply(&model.TakeCSIClaim{ClaimKey: model.ClaimKey{AllocID: second.ID, Name: "data"}})
		must.Eq(w.t, model.Stale, model.KindOf(err))
		_, err = w.server.Volumes.DetachCSIVolume(w.ctx, csiTwin, "a")
		must.ErrorContains(w.t, err, "stays attached to node a")

		w.fail("detach", "Internal")
		w.stopJob(first)
		w.a.unclaim(first)
		w.restartServer(0)
		must.StrContains(w.t, claim.after(time.Minute), `volume "twin" to be detached from node a`)
		w.fail("detach", "")
		must.Eq(w.t, "done", claim.after(time.Minute))
		at, _ := w.seen()
		must.Eq(w.t, "b", at)
	})
}
