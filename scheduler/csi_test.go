package scheduler_test

import (
	"cmp"
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const scenarioPlugin = "disks"

func zone(name string) *api.CSITopology {
	return &api.CSITopology{Segments: map[string]string{"zone": name}}
}

func csiFacts(node string, s settings) (facts model.CSIFacts) {
	if s["csi"] == "" {
		return facts
	}
	task := model.CSIPluginTask{PluginID: scenarioPlugin, Type: api.CSIPluginType(s["csi"]), Healthy: s["csi_health"] != "bad"}
	task.Node = &api.CSINodeInfo{ID: node, MaxVolumes: int64(s.number("max_volumes", 0)), AccessibleTopology: zone(s["zone"])}
	task.Controller = &api.CSIControllerInfo{SupportsAttachDetach: true}
	return model.CSIFacts{Plugins: []model.CSIPluginTask{task}}
}

// volumeBlock is what a job's settings say about its one volume.
func volumeBlock(s settings) string {
	return when(s["volume"] != "", `volume "v" { type = "csi"; source = %q; access_mode = %q; attachment_mode = "file-system"; read_only = %s; per_alloc = %s }`,
		s["volume"], cmp.Or(s["mode"], "single-node-writer"), cmp.Or(s["read_only"], "false"), cmp.Or(s["per_alloc"], "false"))
}

func (w *world) doToVolume(verb, name string, s settings) (known bool) {
	claim := func() model.ClaimKey {
		var number int
		_, _ = fmt.Sscanf(name, "a%d", &number) // a bad name ends in a panic below
		return model.ClaimKey{AllocID: w.allocIDs[number-1], Name: "v"}
	}
	switch verb {
	case "volume":
		volume := &model.CSIVolume{
			CSIHandle:    model.CSIHandle{VolumeKey: model.VolumeKey{Namespace: jobKey(name).Namespace, ID: jobKey(name).ID}, PluginID: scenarioPlugin, ExternalID: s["storage"]},
			Capabilities: []api.CSIVolumeCapability{{AccessMode: api.CSIVolumeAccessMode(cmp.Or(s["mode"], "single-node-writer")), AttachmentMode: "file-system"}},
		}
		if s["zone"] != "" {
			volume.Topologies = []*api.CSITopology{zone(s["zone"])}
		}
		w.apply(&model.PutCSIVolume{Volume: volume})
	case "mount":
		w.apply(&model.TakeCSIClaim{ClaimKey: claim()})
	case "unmount":
		w.apply(&model.ReleaseCSIClaim{ClaimKey: claim()})
	default:
		return false
	}
	return true
}
