package csi

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

func TestTwinDoesNotJoinAMountFromBeforeADetach(t *testing.T) {
	old := mountRecord{mountKey: mountKey{"old", "data"}, VolumeID: "disk", PluginID: "disks", ExternalID: "vol-1", Attachment: 10}
	m := &Manager{mounts: map[mountKey]mountRecord{old.mountKey: old}}
	twin := &rpc.CSIMount{
		CSIHandle:  model.CSIHandle{VolumeKey: model.VolumeKey{ID: "twin"}, PluginID: "disks", ExternalID: "vol-1"},
		Attachment: 20, OldestAttachment: 10,
	}
	must.NoError(t, m.checkNoStaleMount(mountKey{"new", "data"}, twin))
	twin.OldestAttachment = 20
	must.ErrorContains(t, m.checkNoStaleMount(mountKey{"new", "data"}, twin), "from before it was detached")
}
