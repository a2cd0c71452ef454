package validate

import (
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

func TestStoredObjectsAreBounded(t *testing.T) {
	for _, check := range []func(meta map[string]string) error{
		func(meta map[string]string) error { return Namespace(&api.Namespace{Name: "a", Meta: meta}) },
		func(meta map[string]string) error { return NodePool(&api.NodePool{Name: "a", Meta: meta}) },
		func(meta map[string]string) error {
			volume := new(model.DynamicVolume)
			volume.Name, volume.NodeID, volume.HostPath, volume.Parameters = "a", "n", "/a", meta
			return HostVolume(volume)
		},
	} {
		must.NoError(t, check(map[string]string{"a": strings.Repeat("x", maxObjectBytes-1000)}))
		must.ErrorContains(t, check(map[string]string{"a": strings.Repeat("x", maxObjectBytes)}), "the limit is 131072")
	}
}

func TestBadCSIVolumesAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(*api.CSIVolume){
		"id must be a file name":    func(v *api.CSIVolume) { v.ID = "../x" },
		"control characters":        func(v *api.CSIVolume) { v.Name = "a\x00" },
		"plugin_id is required":     func(v *api.CSIVolume) { v.PluginID = "" },
		"capability is required":    func(v *api.CSIVolume) { v.RequestedCapabilities = nil },
		"capability 1: access_mode": func(v *api.CSIVolume) { v.RequestedCapabilities[0] = nil },
		"below capacity_min":        func(v *api.CSIVolume) { v.RequestedCapacityMin, v.RequestedCapacityMax = 2, 1 },
		"clone_id cannot":           func(v *api.CSIVolume) { v.CloneID, v.SnapshotID = "a", "b" },
		"at least one segment": func(v *api.CSIVolume) {
			v.RequestedTopologies = &api.CSITopologyRequest{Required: []*api.CSITopology{nil}}
		},
		"the limit is": func(v *api.CSIVolume) { v.Secrets = api.CSISecrets{"a": string(make([]byte, maxVolumeBytes))} },
	} {
		volume := &api.CSIVolume{ID: "v[0]", PluginID: "p", RequestedCapabilities: []*api.CSIVolumeCapability{{AccessMode: "single-node-writer", AttachmentMode: "file-system"}}}
		_, err := CSIVolume(volume)
		must.NoError(t, err)
		spoil(volume)
		_, err = CSIVolume(volume)
		must.ErrorContains(t, err, want)
	}
}
