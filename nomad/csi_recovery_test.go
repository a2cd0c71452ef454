package nomad_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

func TestFailedAllocationsVolumeMovesAtTheFirstTry(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		failed := w.a.mount("first")
		w.fail("detach", "Internal")
		// Its node has given up on the unmount.
		must.NoError(w.t, w.a.service.ReportAllocs(w.ctx, &rpc.StatusReport{NodeCredentials: w.a.credentials(), Allocs: map[string]model.Observation{
			failed.ID: {Seq: 100, Status: api.AllocClientStatusFailed, Released: true},
		}}))
		w.stopJob(failed)
		pass(10 * sec)
		w.restartServer(0)
		w.fail("detach", "")
		pass(time.Minute)
		w.expectFree()
		w.b.mount("second")
		w.expectCalls("attach a", "unmount a", "detach a", "attach b")
	})
}

func TestVolumeIsTakenFromANodeThatIsPurged(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		w.a.mount("first")
		w.a.stop()
		_, err := w.server.Nodes.Purge("a")
		must.NoError(w.t, err)
		must.NoError(w.t, w.server.Admin.CollectGarbage())
		pass(10 * sec)
		w.expectFree()
		w.b.mount("second")
	})
}

func TestCallsGoToAnyHealthyController(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		spare := w.newNode("spare", api.CSIPluginTypeController)
		defer spare.stop()
		_, err := w.server.Nodes.SetEligibility("spare", false)
		must.NoError(w.t, err)
		// The servers take it for healthy until its heartbeats have run out.
		w.control.stop()
		w.a.mount("job")
		must.Len(w.t, 2, w.view().CSIControllers(csiPlugin))
	})
}
