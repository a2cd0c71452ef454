package csinode

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/csiplugin/shared"
	"github.com/drover/drover/regression/harness"
)

func TestMountThatOutlivedItsClaimIsCleared(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Layout{Combined: 1, ClientConfig: `client { csi_unmount_grace = "1s" }` + "\n"})
	s.csi.Deploy(harness.CSISettings{Type: "monolith"})
	s.createVolume(exclusive, "")
	s.consume("app", exclusive, "")
	s.awaitStarts(1)
	s.csi.Break("NodeUnpublishVolume", harness.CSIFault{Code: "Internal"})
	s.MustRun("job", "stop", "app")
	must.NoError(t, s.API().CSIVolumes().Deregister("db", true, nil))
	s.client.Restart()
	must.Len(t, 2, s.csi.Mounts(s.client))
	s.csi.Mend("NodeUnpublishVolume")
	s.Await("the unmount", func() bool { return len(s.csi.Mounts(s.client)) == 0 })
}

func TestStorageThatIsRegisteredTwiceIsKeptForItsLastUser(t *testing.T) {
	s := withVolume(t, harness.CSISettings{}, manyWriters)
	s.MustRun("volume", "register", s.csi.VolumeFile("twin", manyWriters, `external_id = "`+shared.VolumeID("db")+`"`))
	s.consume("app", manyWriters, "")
	s.Submit(harness.OneTask("other", "service", harness.CSIVolumeBlock("twin", manyWriters, ""), s.csi.Consumer(0)))
	s.awaitStarts(2)

	s.MustRun("job", "stop", "app")
	must.SliceEmpty(t, s.csi.Journal().Begun("ControllerUnpublishVolume"))
	must.StrContains(t, s.Run("volume", "delete", "db").Stderr, "would lose its data too")
	s.MustRun("job", "stop", "other")
	must.Len(t, 1, s.csi.Journal().Done("ControllerUnpublishVolume"))
	s.mustBeFree()
	s.MustRun("volume", "deregister", "twin")
	s.MustRun("volume", "delete", "db")
}
