package objects

import (
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
)

const volumeHCL = `type = "csi"
id = "db"
plugin_id = "disks"
capacity_min = "1.5GiB"
capacity_max = "20G"
capability {
  access_mode = "single-node-writer"
  attachment_mode = "file-system"
}
capability {
  access_mode = "single-node-reader-only"
  attachment_mode = "block-device"
}
mount_options { mount_flags = ["ro", "a=b,c"] }
secrets = { Key = "x" }
parameters { "csi.example.com/Size" = 3 }
topology_request {
  required {
    topology { segments { rack = "1" } }
    topology { segments { rack = "2" } }
  }
}
`

const volumeJSON = `{"type": "csi", "id": "db", "plugin_id": "disks", "capacity_min": 1610612736, "capacity_max": "20 GB",
"capability": [{"access_mode": "single-node-writer", "attachment_mode": "file-system"}, {"access_mode": "single-node-reader-only", "attachment_mode": "block-device"}],
"mount_options": [{"mount_flags": ["ro", "a=b,c"]}], "secrets": [{"Key": "x"}], "parameters": {"csi.example.com/Size": "3"},
"topology_request": {"required": [{"topology": {"segments": {"rack": "1"}}}, {"topology": {"segments": {"rack": "2"}}}]}}`

func TestVolumeFilesReadAlike(t *testing.T) {
	rack := func(name string) *api.CSITopology { return &api.CSITopology{Segments: map[string]string{"rack": name}} }
	want := &api.CSIVolume{
		ID: "db", PluginID: "disks", RequestedCapacityMin: 3 << 29, RequestedCapacityMax: 20e9,
		RequestedCapabilities: []*api.CSIVolumeCapability{
			{AccessMode: "single-node-writer", AttachmentMode: "file-system"},
			{AccessMode: "single-node-reader-only", AttachmentMode: "block-device"},
		},
		MountOptions: &api.CSIMountOptions{MountFlags: []string{"ro", "a=b,c"}},
		Secrets:      api.CSISecrets{"Key": "x"}, Parameters: map[string]string{"csi.example.com/Size": "3"}, Context: map[string]string{},
		RequestedTopologies: &api.CSITopologyRequest{Required: []*api.CSITopology{rack("1"), rack("2")}},
	}
	for _, text := range []string{volumeHCL, volumeJSON, "\ufeff" + strings.ReplaceAll(volumeHCL, "\n", "\r\n")} {
		kind, err := VolumeType("v", []byte(text))
		must.NoError(t, err)
		must.Eq(t, "csi", kind)
		got, err := ParseCSIVolume("v", []byte(text))
		must.NoError(t, err)
		must.Eq(t, want, got)
	}
}

func TestVolumeFileMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`plugin = "x"`:                  "v:1: plugin: unknown key",
		`capacity_min = "ten"`:          "capacity_min: must be a size",
		`capacity_min = "9EiB"`:         "capacity_min: must be a size",
		`access_mode = "x"`:             "belongs in a capability block",
		`capability { acess = "x" }`:    "capability.acess: unknown key",
		`secrets { key = ["hunter2"] }`: "secrets.key: must be a single value",
	} {
		_, err := ParseCSIVolume("v", []byte(text))
		must.ErrorContains(t, err, want)
		must.StrNotContains(t, err.Error(), "hunter2")
	}
	_, err := VolumeType("v", []byte(`id = "db"`))
	must.ErrorContains(t, err, "gives no type")
}
