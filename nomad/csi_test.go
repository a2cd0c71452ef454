package nomad_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

func (w *csiWorld) expectCalls(want ...string) {
	w.t.Helper()
	_, calls := w.seen()
	must.Eq(w.t, want, calls)
}

func (w *csiWorld) expectFree() {
	w.t.Helper()
	at, _ := w.seen()
	must.Eq(w.t, "", at)
	must.NoError(w.t, w.view().CheckCSIVolumeUnused(csiDisk, false))
}

func TestVolumeMovesOverLeaderCrashes(t *testing.T) {
	// Before the call, before its work, before its answer, and after it.
	for _, crashAfter := range []time.Duration{0, csiCallTakes / 4, csiCallTakes * 3 / 4, 2 * csiCallTakes} {
		t.Run(crashAfter.String(), func(t *testing.T) {
			inCSIWorld(t, func(w *csiWorld) {
				overCrash := func(wait *csiWait) {
					pass(crashAfter)
					w.restartServer(0)
					must.Eq(w.t, "done", wait.after(15*sec))
				}
				first := w.a.run("first")
				overCrash(w.a.claim(first))
				w.stopJob(first)
				second := w.b.run("second")
				must.Eq(w.t, []string{first.ID}, second.Awaits)

				overCrash(w.a.unclaim(first))
				w.a.report(first, api.AllocClientStatusComplete)
				overCrash(w.b.claim(second))
				_, calls := w.seen()
				// A new leader cannot know of its predecessor's call, and is told by the plugin.
				calls = slices.Compact(slices.DeleteFunc(calls, func(call string) bool { return call == "overlap" }))
				must.Eq(w.t, []string{"attach a", "detach a", "attach b"}, calls)
			})
		})
	}
}

func TestDetachDoesNotOvertakeAttach(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		alloc := w.a.run("job")
		_, err := w.server.Core.Apply(&model.TakeCSIClaim{ClaimKey: model.ClaimKey{AllocID: alloc.ID, Name: "data"}})
		must.NoError(w.t, err)
		pass(csiCallTakes / 4)
		must.Eq(w.t, "done", w.a.unclaim(alloc).after(10*sec))
		w.expectCalls("attach a", "detach a")
		w.expectFree()
	})
}

func TestAttachIsRetriedUnlessItsErrorIsFinal(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		w.fail("attach", "FailedPrecondition")
		alloc := w.a.run("job")
		claim := w.a.claim(alloc)
		must.Eq(w.t, `waiting for volume "disk" to be attached to node a (the plugin answered FailedPrecondition: no luck with [REDACTED])`, claim.after(time.Minute))

		w.fail("attach", "InvalidArgument")
		w.fail("detach", "InvalidArgument")
		must.StrContains(w.t, claim.after(time.Minute), `error: cannot attach volume "disk": the plugin answered InvalidArgument`)
		must.Eq(w.t, "done", w.a.unclaim(alloc).after(5*sec))
		w.expectFree()
	})
}

func TestDetachWaitsForAControllerThatSucceeds(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		alloc := w.a.mount("job")
		w.control.announce(false)
		unclaim := w.a.unclaim(alloc)
		must.StrContains(w.t, unclaim.after(5*time.Minute), "has no healthy controller")

		w.fail("detach", "Internal")
		w.control.announce(true)
		must.StrContains(w.t, unclaim.after(time.Minute), "Internal")
		w.fail("detach", "")
		must.Eq(w.t, "done", unclaim.after(time.Minute))
		w.expectFree()
	})
}

func TestClaimIsKeptUntilALiveNodeHasUnmounted(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		first := w.a.mount("first")
		w.stopJob(first)
		w.a.announce(false)
		w.a.report(first, api.AllocClientStatusComplete)
		must.NoError(w.t, w.server.Admin.CollectGarbage())
		must.Nil(w.t, w.view().Alloc(first.ID))
		w.restartServer(0)
		pass(time.Minute)
		must.Nil(w.t, w.b.run("second"))
		_, err := w.server.Volumes.DetachCSIVolume(w.ctx, csiDisk, "b")
		must.NoError(w.t, err)
		w.expectCalls("attach a", "detach b")

		w.a.announce(true)
		pass(3 * sec)
		must.Eq(w.t, "done", w.b.claim(w.allocOf("second")).after(10*sec))
		w.expectCalls("attach a", "detach b", "unmount a", "detach a", "attach b")
	})
}

func TestVolumeIsTakenFromANodeThatIsDown(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		w.a.mount("first")
		must.Nil(w.t, w.b.run("second"))
		w.a.stop()
		pass(time.Minute)
		must.Eq(w.t, "done", w.b.claim(w.allocOf("second")).after(5*sec))
		w.expectCalls("attach a", "detach a", "attach b")
	})
}

func TestNodeThatReturnsUnmountsBeforeTheDetach(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		lost := w.a.mount("job")
		w.control.announce(false)
		w.a.stop()
		pass(time.Minute)
		w.stopJob(lost)
		w.a.start(true)
		w.control.announce(true)
		must.Eq(w.t, "done", w.a.unclaim(lost).after(10*sec))
		w.expectCalls("attach a")

		w.a.report(lost, api.AllocClientStatusComplete)
		pass(5 * sec)
		w.expectFree()
	})
}

func TestControllerIsHeldOnlyForConsumersThatStop(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		alloc := w.a.mount("job")
		must.Eq(w.t, "done", w.control.awaitDetaches().after(sec))

		w.stopJob(alloc)
		hold := w.control.awaitDetaches()
		must.Eq(w.t, `waiting for volume "disk" to be detached from node a`, hold.after(time.Minute))
		w.a.unclaim(alloc)
		must.NotEq(w.t, "done", hold.after(csiCallTakes/2))
		must.Eq(w.t, "done", hold.after(csiCallTakes))
	})
}

func TestFileSystemGrowsOnceItIsMounted(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		w.register(1 << 30)
		w.expectCalls("expand control")
		w.a.mount("job")
		pass(time.Minute)
		w.expectCalls("expand control", "attach a", "expand a")
		must.False(w.t, w.view().CSIVolume(csiDisk).NodeExpansionDue)
	})
}

func TestNodeCannotEndAnotherNodesClaim(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		must.StrContains(w.t, w.b.unclaim(w.a.mount("job")).after(10*sec), "is not on node b")
		w.expectCalls("attach a")
	})
}

func TestRevertToACanaryThatCannotMountIsRefused(t *testing.T) {
	inCSIWorld(t, func(w *csiWorld) {
		key := w.a.run("job").JobKey()
		// Only a write that bypasses admission can leave such a version behind.
		good := w.view().Job(key).Spec
		bad := model.Copy(good)
		bad.TaskGroups[0].Update.Canary = new(1)
		for _, spec := range []*api.Job{bad, good} {
			_, err := w.server.Core.Apply(&model.RegisterJob{Spec: spec, SpecHash: model.Hash(spec), KeepVersions: 3})
			must.NoError(w.t, err)
		}
		_, _, err := w.server.Jobs.Revert(key, 1, nil, "")
		must.ErrorContains(w.t, err, "could never mount it")
		must.Eq(w.t, 2, w.view().Job(key).Version)
	})
}
