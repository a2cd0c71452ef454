package admit

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// HostVolume checks a dynamic host volume and gives it its defaults. One with no PluginID is registered, not created.
func HostVolume(volume *model.DynamicVolume) error {
	found := new(findings)
	p := place{findings: found, name: "volume"}
	checkName(p, "name", volume.Name, maxVolumeIDBytes)
	if strings.ContainsRune(volume.Name+volume.HostPath, 0) {
		p.refuse("", "must not contain a NUL byte")
	}
	atLeast(p, "capacity_min", volume.RequestedCapacityMinBytes, 0)
	if volume.RequestedCapacityMaxBytes != 0 {
		atLeast(p, "capacity_max", volume.RequestedCapacityMaxBytes, volume.RequestedCapacityMinBytes)
	}
	if volume.RequestedCapabilities = slices.DeleteFunc(volume.RequestedCapabilities, isNil); len(volume.RequestedCapabilities) == 0 {
		volume.RequestedCapabilities = []*api.HostVolumeCapability{{
			AttachmentMode: api.HostVolumeAttachmentModeFilesystem, AccessMode: api.HostVolumeAccessModeSingleNodeWriter,
		}}
	}
	for i, capability := range volume.RequestedCapabilities {
		p.inNth("capability", i).oneOf("access_mode", string(capability.AccessMode), hostAccessModes...)
		p.inNth("capability", i).oneOf("attachment_mode", string(capability.AttachmentMode), attachmentModes...)
	}
	volume.Constraints = slices.DeleteFunc(volume.Constraints, isNil)
	checkConstraints(p, volume.Constraints)
	if slices.ContainsFunc(volume.Constraints, func(c *api.Constraint) bool { return strings.HasPrefix(c.Operand, "distinct_") }) {
		p.refuse("constraint", "cannot be distinct_hosts or distinct_property: a node has one volume of a name in any case")
	}
	switch volume.PluginID {
	case "":
		p.require("node_id", volume.NodeID)
		if !path.IsAbs(volume.HostPath) {
			p.refuse("host_path", "must be an absolute path")
		}
	case model.MkdirPlugin:
		checkMkdirParameters(p.in("parameters"), volume.Parameters)
	default:
		p.refuse("plugin_id", "%s is not supported: Drover has only the built-in plugin mkdir", quote(volume.PluginID))
	}
	if problems := found.problems.lines(); len(problems) > 0 {
		return model.Invalid.Errorf("volume validation failed: %v", strings.Join(problems, "; "))
	}
	return Stored("the volume", volume)
}

func isNil[T any](pointer *T) bool { return pointer == nil }

func checkMkdirParameters(p place, parameters map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		switch key {
		case "mode":
			if _, err := strconv.ParseUint(parameters[key], 8, 12); err != nil {
				p.refuse(key, `must be an octal number such as "0750"`)
			}
		case "uid", "gid":
			if _, err := strconv.ParseUint(parameters[key], 10, 31); err != nil {
				p.refuse(key, "must be a number")
			}
		default:
			p.refuse("", "has %s, but mkdir takes only mode, uid and gid", quote(key))
		}
	}
}
