package state_test

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// Without an attachment the volume would never be detached.
func TestAControllerThatAppearsAfterATakeoverLearnsOfAttachments(t *testing.T) {
	runs := func(nodeID string, task model.CSIPluginTask) model.NodeFacts {
		task.PluginID = "ebs"
		return model.NodeFacts{ID: nodeID, Pool: api.NodePoolDefault, CSI: model.CSIFacts{Plugins: []model.CSIPluginTask{task}}}
	}
	controller := runs("other", model.CSIPluginTask{
		Type: api.CSIPluginTypeController, Healthy: true, Controller: &api.CSIControllerInfo{SupportsAttachDetach: true},
	})
	named := runs("consumer", model.CSIPluginTask{Type: api.CSIPluginTypeNode, Healthy: true, Node: &api.CSINodeInfo{ID: "i-1"}})
	unprobed := runs("consumer", model.CSIPluginTask{Type: api.CSIPluginTypeNode})
	volume := model.VolumeKey{Namespace: api.DefaultNamespace, ID: "data"}

	for _, order := range [][]model.NodeFacts{{named, controller}, {unprobed, controller, named}} {
		store := state.Import(&state.Imported{
			Index:    10,
			Settings: model.Settings{ClusterID: "c", Version: model.LatestVersion, Takeover: &model.Takeover{ID: "t"}},
			CSIClaims: []*model.CSIClaim{{
				ClaimKey: model.ClaimKey{AllocID: "a", Name: "data"}, Volume: volume, PluginID: "ebs", NodeID: "consumer", Stage: model.ClaimTaken,
			}},
		})
		for i, facts := range order {
			test.Nil(t, store.View().CSIAttachment(volume, "consumer"))
			_, err := store.Apply(uint64(11+i), model.Stamp{}, &model.RegisterNode{Facts: facts})
			must.NoError(t, err)
		}
		attachment := store.View().CSIAttachment(volume, "consumer")
		must.NotNil(t, attachment)
		test.Eq(t, "i-1", attachment.ExternalNodeID)
		test.Eq(t, model.Attached, attachment.Stage)
		test.True(t, attachment.ContextUnknown)
	}
}
