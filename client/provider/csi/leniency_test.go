package csi

import (
	"testing"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

func TestTopologiesThatThePluginReportsMatchAsTheSpecificationSays(t *testing.T) {
	reaches := func(volume, node *spec.Topology) bool {
		return (&model.CSIVolume{Topologies: []*api.CSITopology{topologyOf(volume)}}).ReachableFrom(topologyOf(node))
	}
	at := func(name, value string) *spec.Topology {
		return &spec.Topology{Segments: map[string]string{name: value}}
	}
	must.True(t, reaches(new(spec.Topology), nil))
	must.True(t, reaches(at("Zone", "a"), at("zone", "a")))
	must.False(t, reaches(at("zone", "A"), at("zone", "a")))
	must.False(t, reaches(at("zone", "a"), nil))
}

func TestMessagesHideCredentialsOfJoinedFlagsAndThePublishContext(t *testing.T) {
	request := &spec.NodeStageVolumeRequest{
		PublishContext:   map[string]string{"device": "/dev/xvdf", "chapPassword": "hunter2"},
		VolumeCapability: capability(model.CSICapability{AccessMode: "single-node-writer", MountFlags: []string{"ro,password=sesame,hard"}}),
	}
	must.Eq(t, "/dev/xvdf: [REDACTED] and [REDACTED] are wrong", redact("/dev/xvdf: hunter2 and sesame are wrong", request))
}
