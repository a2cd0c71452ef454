package csinode

import (
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/csiplugin/shared"
	"github.com/drover/drover/regression/harness"
)

func TestPluginsOtherTasksStayUntilTheUnmount(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Layout{Combined: 1})
	s.Submit(s.csi.Job(harness.CSISettings{Type: "monolith"}, "task \"daemon\" {\n"+s.Probe(harness.Probe{Name: "daemon"})+"}"))
	s.csi.AwaitHealthy(1, 1)
	daemon := s.AwaitEvent("daemon", harness.Started)
	s.createVolume(exclusive, "")
	s.Submit(harness.OneTask("app", "service", harness.CSIVolumeBlock("db", exclusive, ""), s.csi.Consumer(time.Second)))
	s.awaitStarts(1)

	s.csi.Break("NodeUnpublishVolume", harness.CSIFault{Hang: true})
	stop := s.Spawn("job", "stop", "app", "csi-monolith")
	// Nor does a collection take the volume from a task that is slow to exit.
	s.Await("the consumer's signal", func() bool { return len(s.csi.Writers("db", shared.Signalled)) > 0 })
	must.NoError(t, s.API().System().GarbageCollect())
	s.awaitReason("csi-monolith", "to release its volumes")
	must.True(t, daemon.Alive())
	must.Len(t, 2, s.csi.Mounts(s.client))
	must.SliceEmpty(t, s.csi.Journal().Begun("ControllerUnpublishVolume"))
	s.csi.Mend("NodeUnpublishVolume")
	must.Zero(t, stop.Wait().Code)
	must.Len(t, 1, s.csi.Writers("db", shared.LastWrite))
	must.Eq(t, steps, s.csi.Journal().Steps(s.client.Name))
}

func TestNewcomerMountsWhileAnotherUnmounts(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Layout{Combined: 1})
	s.csi.Deploy(harness.CSISettings{Type: "monolith"})
	const hidden = "secrets { key = \"hunter2\" }\nmount_options { mount_flags = [\"noatime\"] }\nparameters { tier = \"fast\" }"
	s.createVolume(manyWriters, hidden)
	s.consume("old", manyWriters, "")
	s.awaitStarts(1)
	// Writing a volume again and reading it lose nothing that a mount needs.
	s.createVolume(manyWriters, hidden)
	s.MustRun("volume", "status")
	s.MustRun("volume", "status", "db")

	s.csi.Break("NodeUnpublishVolume", harness.CSIFault{Hang: true})
	stop := s.Spawn("job", "stop", "old")
	s.awaitCall("NodeUnpublishVolume")
	s.consume("new", manyWriters, "")
	s.awaitReason("new", `to mount volume "db"`)
	must.False(t, s.Within(200*time.Millisecond, func() bool { return len(s.csi.Journal().Begun("NodeStageVolume")) > 1 }))
	s.csi.Mend("NodeUnpublishVolume")
	must.Zero(t, stop.Wait().Code)
	s.awaitStarts(2)
	must.Len(t, 2, s.csi.Mounts(s.client))
	for _, method := range []string{"NodeStageVolume", "NodePublishVolume"} {
		for _, part := range []string{"vol-db", "hunter2", "noatime", "fast"} {
			must.StrContains(t, s.csi.Journal().Begun(method)[1].Request, part)
		}
	}

	// A plugin that crashes after a restart of the agent gets its directories again.
	s.client.Restart()
	s.AwaitReady()
	s.kill(s.awaitCall("NodeStageVolume").PID)
	s.MustRun("job", "stop", "new")
	s.mustBeFree()
}
