package keyring

import (
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/nomad/state/statetest"
)

func TestUpgradeLeavesNoCopyOfAVolumesSecrets(t *testing.T) {
	w := statetest.New(t)
	s, name := New(core.New(w.Store, nil, nil, nil), Config{}), model.VolumeKey{Namespace: api.DefaultNamespace, ID: "db"}
	volume := &model.CSIVolume{
		CSIHandle:    model.CSIHandle{VolumeKey: name, PluginID: "disks", Secrets: map[string]string{"key": "hidden-secret"}},
		Capabilities: []api.CSIVolumeCapability{{AccessMode: "single-node-writer", AttachmentMode: "file-system"}}, MountFlags: []string{"hidden-flag"},
	}
	must.NoError(t, s.SealVolume(volume, func(stored *model.CSIVolume) error {
		must.Eq(t, model.FirstVersion, model.Requires(&model.PutCSIVolume{Volume: stored}).Version)
		_, err := w.Try(&model.PutCSIVolume{Volume: stored})
		return err
	}))
	facts := statetest.Facts("n")
	facts.CSI.Plugins = []model.CSIPluginTask{{
		PluginID: "disks", Type: api.CSIPluginTypeMonolith, Healthy: true, Node: new(api.CSINodeInfo), Controller: &api.CSIControllerInfo{SupportsAttachDetach: true},
	}}
	w.Do(&model.RegisterNode{Facts: facts})
	spec := statetest.Spec("web", api.JobTypeService, 1)
	spec.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{"v": {Type: "csi", Source: "db", AccessMode: "single-node-writer", AttachmentMode: "file-system"}}
	claim := model.ClaimKey{AllocID: w.Place(w.Register(spec), "n"), Name: "v"}
	taken := w.Do(&model.TakeCSIClaim{ClaimKey: claim})
	w.Do(&model.RecordCSIAttachment{Volume: name, NodeID: "n", CreateIndex: taken.Index, Stage: model.Attaching, PublishContext: map[string]string{"chap": "hidden-context"}})
	copies := func() int {
		var snapshot strings.Builder
		must.NoError(t, w.View().Save(&snapshot))
		return strings.Count(snapshot.String(), "hidden-")
	}
	must.Eq(t, 5, copies())

	w.Do(&model.SetClusterVersion{Version: sealsCSISince})
	batch, err := s.resealSomeCSISecrets(w.View(), state.Unsealed, addTestKey(w, "1"))
	must.NoError(t, err)
	w.Do(&model.ResealVariables{CSISecrets: batch})
	must.Zero(t, copies())

	stored := w.View().CSIVolume(name)
	must.True(t, stored.HasMountFlags())
	opened, err := s.OpenVolume(w.View(), stored)
	must.NoError(t, err)
	must.Eq(t, volume.Secrets, opened.Secrets)
	must.Eq(t, volume.MountFlags, opened.WithMountFlags(w.View().CSIClaim(claim).Capability).MountFlags)
	context, err := s.OpenPublishContext(w.View(), w.View().CSIAttachment(name, "n"))
	must.NoError(t, err)
	must.Eq(t, "hidden-context", context["chap"])

	moved := *stored
	moved.ID = "other"
	_, err = s.OpenVolume(w.View(), &moved)
	must.ErrorContains(t, err, "authentication failed")
	addTestKey(w, "2")
	_, err = w.Try(&model.PutCSIVolume{Volume: stored})
	must.ErrorIs(t, err, model.ErrKeyRotated)
}
