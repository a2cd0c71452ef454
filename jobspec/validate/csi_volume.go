package validate

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/jobspec/internal/diag"
	"github.com/drover/drover/model"
)

const maxVolumeBytes = 128 << 10

// CSIVolume checks a volume that is to be created or registered, and returns
// what is stored of it. No error shows a secret or a mount flag.
func CSIVolume(spec *api.CSIVolume) (*model.CSIVolume, error) {
	found := new(diag.Report)
	at := found.Scope("volume " + diag.Quote(spec.ID))
	at.Require("id", spec.ID)
	at.Require("plugin_id", spec.PluginID)
	// It becomes the name of a directory on the node.
	if strings.Contains(spec.ID, "/") || spec.ID == "." || spec.ID == ".." || len(spec.ID) > admit.MaxVolumeIDBytes {
		at.Refuse("id", "must be a file name of at most %d bytes", admit.MaxVolumeIDBytes)
	}
	if strings.ContainsFunc(spec.ID+spec.Name+spec.PluginID+spec.Namespace+spec.ExternalID, unicode.IsControl) {
		at.Refuse("id", "and name, namespace, plugin_id and external_id must not contain control characters")
	}
	if spec.CloneID != "" && spec.SnapshotID != "" {
		at.Refuse("clone_id", "cannot be combined with snapshot_id")
	}
	diag.AtLeast(at, "capacity_min", spec.RequestedCapacityMin, 0)
	if limit := spec.RequestedCapacityMax; limit != 0 && limit < spec.RequestedCapacityMin {
		at.Refuse("capacity_max", "(%d bytes) must not be below capacity_min (%d bytes)", limit, spec.RequestedCapacityMin)
	}
	options := value(spec.MountOptions)
	volume := &model.CSIVolume{
		CSIHandle: model.CSIHandle{
			VolumeKey: model.VolumeKey{Namespace: spec.Namespace, ID: spec.ID},
			PluginID:  spec.PluginID, ExternalID: spec.ExternalID, Context: spec.Context, Secrets: spec.Secrets,
		},
		Name: cmp.Or(spec.Name, spec.ID), Parameters: spec.Parameters,
		Capabilities: checkVolumeCapabilities(at, spec.RequestedCapabilities),
		FSType:       options.FSType, MountFlags: options.MountFlags,
		MinBytes: spec.RequestedCapacityMin, MaxBytes: spec.RequestedCapacityMax,
		CloneID: spec.CloneID, SnapshotID: spec.SnapshotID,
		RequestedTopologies: checkTopologies(at.In("topology_request"), spec.RequestedTopologies),
	}
	if size := volume.Bytes(); size > maxVolumeBytes {
		at.Refuse("size", "is %d bytes; the limit is %d", size, maxVolumeBytes)
	}
	if problems := found.Problems(); len(problems) > 0 {
		return nil, model.Invalid.Errorf("%s", (&admit.Refusal{Problems: problems}).Error())
	}
	return volume, nil
}

func checkVolumeCapabilities(at diag.Scope, requested []*api.CSIVolumeCapability) (capabilities []api.CSIVolumeCapability) {
	if len(requested) == 0 {
		at.Refuse("capability", "is required: a volume needs at least one")
	}
	for i, each := range requested {
		capability := value(each)
		at.InNth("capability", i).OneOf("access_mode", string(capability.AccessMode), admit.CSIAccessModes...)
		at.InNth("capability", i).OneOf("attachment_mode", string(capability.AttachmentMode), admit.AttachmentModes...)
		capabilities = append(capabilities, capability)
	}
	return capabilities
}

func checkTopologies(at diag.Scope, request *api.CSITopologyRequest) *api.CSITopologyRequest {
	if request == nil || len(request.Required)+len(request.Preferred) == 0 {
		return nil
	}
	for _, topology := range slices.Concat(request.Required, request.Preferred) {
		if len(value(topology).Segments) == 0 {
			at.Refuse("topology", "needs at least one segment")
		}
	}
	return request
}
