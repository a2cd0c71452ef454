package validate

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/jobspec/internal/diag"
	"github.com/drover/drover/model"
)

// HostVolume checks a dynamic host volume and gives it its defaults. One with no PluginID is registered, not created.
func HostVolume(volume *model.DynamicVolume) error {
	found := new(diag.Report)
	at := found.Scope("volume")
	at.Require("name", volume.Name)
	at.MaxBytes("name", volume.Name, admit.MaxVolumeIDBytes)
	if strings.ContainsRune(volume.Name+volume.HostPath, 0) {
		at.Refuse("", "must not contain a NUL byte")
	}
	diag.AtLeast(at, "capacity_min", volume.RequestedCapacityMinBytes, 0)
	if volume.RequestedCapacityMaxBytes != 0 {
		diag.AtLeast(at, "capacity_max", volume.RequestedCapacityMaxBytes, volume.RequestedCapacityMinBytes)
	}
	if volume.RequestedCapabilities = slices.DeleteFunc(volume.RequestedCapabilities, isNil); len(volume.RequestedCapabilities) == 0 {
		volume.RequestedCapabilities = []*api.HostVolumeCapability{{
			AttachmentMode: api.HostVolumeAttachmentModeFilesystem, AccessMode: api.HostVolumeAccessModeSingleNodeWriter,
		}}
	}
	for i, capability := range volume.RequestedCapabilities {
		at.InNth("capability", i).OneOf("access_mode", string(capability.AccessMode), admit.HostAccessModes...)
		at.InNth("capability", i).OneOf("attachment_mode", string(capability.AttachmentMode), admit.AttachmentModes...)
	}
	volume.Constraints = slices.DeleteFunc(volume.Constraints, isNil)
	admit.CheckConstraints(at, volume.Constraints)
	if slices.ContainsFunc(volume.Constraints, func(c *api.Constraint) bool { return strings.HasPrefix(c.Operand, "distinct_") }) {
		at.Refuse("constraint", "cannot be distinct_hosts or distinct_property: a node has one volume of a name in any case")
	}
	switch volume.PluginID {
	case "":
		at.Require("node_id", volume.NodeID)
		if !path.IsAbs(volume.HostPath) {
			at.Refuse("host_path", "must be an absolute path")
		}
	case model.MkdirPlugin:
		checkMkdirParameters(at.In("parameters"), volume.Parameters)
	default:
		at.Refuse("plugin_id", "%s is not supported: Drover has only the built-in plugin mkdir", diag.Quote(volume.PluginID))
	}
	if problems := found.Problems(); len(problems) > 0 {
		return model.Invalid.Errorf("volume validation failed: %v", strings.Join(problems, "; "))
	}
	return Size("the volume", volume)
}

func checkMkdirParameters(at diag.Scope, parameters map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		switch key {
		case "mode":
			if _, err := strconv.ParseUint(parameters[key], 8, 12); err != nil {
				at.Refuse(key, `must be an octal number such as "0750"`)
			}
		case "uid", "gid":
			if _, err := strconv.ParseUint(parameters[key], 10, 31); err != nil {
				at.Refuse(key, "must be a number")
			}
		default:
			at.Refuse("", "has %s, but mkdir takes only mode, uid and gid", diag.Quote(key))
		}
	}
}
