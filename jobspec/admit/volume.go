package admit

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

var _ = addFeatures([]feature{
	{verdict: honoured, name: "`volume`, `volume_mount`", fields: "TaskGroup.Volumes VolumeRequest.Name Type Source ReadOnly AccessMode AttachmentMode MountOptions PerAlloc ExtraKeysHCL " +
		"CSIMountOptions.FSType MountFlags ExtraKeysHCL Task.VolumeMounts VolumeMount.Volume Destination ReadOnly PropagationMode SELinuxLabel"},
	{verdict: refused, name: "`volume.sticky`", fields: "VolumeRequest.Sticky", note: "a replacement could get another node's volume of that name; use `per_alloc`, or names that one node has"},
	{verdict: honoured, name: "`csi_plugin`", fields: "Task.CSIPluginConfig TaskCSIPluginConfig.ID Type MountDir StagePublishBaseDir HealthTimeout"},
})

var (
	_ = completesGroups(completeVolumes)
	_ = checksGroups(checkVolumes)
)

var (
	csiAccessModes  = []string{"single-node-reader-only", "single-node-writer", "multi-node-reader-only", "multi-node-single-writer", "multi-node-multi-writer"}
	hostAccessModes = []string{"single-node-reader-only", "single-node-writer", "single-node-single-writer", "single-node-multi-writer"}
	attachmentModes = []string{"file-system", "block-device"}
)

func completeVolumes(_ *api.Job, group *api.TaskGroup) {
	for name, volume := range group.Volumes {
		volume.Name, volume.Type = name, cmp.Or(volume.Type, api.CSIVolumeTypeHost)
	}
}

// Volumes checks an admitted job's volumes again, after its counts were changed.
func Volumes(job *api.Job) error {
	found := new(findings)
	for _, group := range job.TaskGroups {
		checkVolumes(place{findings: found}.inGroup(group), job, group)
	}
	if problems := found.problems.lines(); len(problems) > 0 {
		return &Refusal{Problems: problems}
	}
	return nil
}

func checkVolumes(p place, job *api.Job, group *api.TaskGroup) {
	for _, name := range slices.Sorted(maps.Keys(group.Volumes)) {
		checkVolume(p.in("volume "+quote(name)), job, group, group.Volumes[name])
	}
	for _, task := range group.Tasks {
		for i, mount := range task.VolumeMounts {
			checkVolumeMount(p.inTask(task).inNth("volume_mount", i), group, mount)
		}
		if task.CSIPluginConfig != nil {
			checkCSIPlugin(p.inTask(task).in("csi_plugin"), task.CSIPluginConfig)
		}
	}
}

func checkVolume(p place, job *api.Job, group *api.TaskGroup, volume *api.VolumeRequest) {
	p.require("name", volume.Name)
	p.require("source", volume.Source)
	texts := []string{volume.Name, volume.Source}
	if options := volume.MountOptions; options != nil {
		texts = append(append(texts, options.FSType), options.MountFlags...)
	}
	if strings.ContainsRune(strings.Join(texts, ""), 0) {
		p.refuse("", "must not contain a NUL byte")
	}
	if strings.HasSuffix(volume.AccessMode, "-reader-only") && !volume.ReadOnly {
		p.refuse("read_only", "must be true with access_mode %s", quote(volume.AccessMode))
	}
	if volume.PerAlloc && runsOnEveryNode(*job.Type) {
		p.refuseForType("per_alloc", *job.Type)
	}
	if volume.PerAlloc && volume.Sticky {
		p.refuse("per_alloc", "cannot be combined with sticky")
	}
	if canaries := canariesOf(group); volume.PerAlloc && canaries > 0 {
		p.refuse("per_alloc", "gives each allocation one volume of its own, so there is none for a canary (canary = %d). "+
			"Set canary = 0 in this group's update block, or share one multi-node volume", canaries)
	}
	switch volume.Type {
	case api.CSIVolumeTypeCSI:
		checkCSIRequest(p, group, volume)
	case api.CSIVolumeTypeHost:
		checkHostRequest(p, volume)
	default:
		p.oneOf("type", volume.Type, api.CSIVolumeTypeHost, api.CSIVolumeTypeCSI)
	}
}

// canariesOf counts those of the job's update block too, which is merged by now.
func canariesOf(group *api.TaskGroup) int { return value(value(group.Update).Canary) }

func checkHostRequest(p place, volume *api.VolumeRequest) {
	if volume.AccessMode != "" {
		p.oneOf("access_mode", volume.AccessMode, hostAccessModes...)
	}
	if volume.AttachmentMode != "" {
		p.oneOf("attachment_mode", volume.AttachmentMode, attachmentModes...)
	}
	if volume.MountOptions != nil {
		p.refuse("mount_options", "is only for CSI volumes")
	}
}

func checkCSIRequest(p place, group *api.TaskGroup, volume *api.VolumeRequest) {
	p.oneOf("access_mode", volume.AccessMode, csiAccessModes...)
	p.oneOf("attachment_mode", volume.AttachmentMode, attachmentModes...)
	if volume.MountOptions != nil && volume.AttachmentMode == string(api.CSIVolumeAttachmentModeBlockDevice) {
		p.refuse("mount_options", "cannot be set for a block device")
	}
	if volume.PerAlloc {
		return
	}
	capacity := model.AccessOf(volume).ClaimCapacity()
	if *group.Count > capacity {
		p.refuse("access_mode", "%s lets one allocation use the volume at a time, but count is %d. "+
			"Set per_alloc = true to give each its own volume, or %s", quote(volume.AccessMode), *group.Count, waysToShare(volume))
	}
	// A canary runs beside the allocation that it is to replace, which keeps its claim.
	if canaries := canariesOf(group); canaries > 0 && capacity != model.UnlimitedClaims {
		p.refuse("access_mode", "%s lets one allocation use the volume at a time, so a canary (canary = %d) could never mount it. "+
			"Set canary = 0 in this group's update block, or %s", quote(volume.AccessMode), canaries, waysToShare(volume))
	}
}

func waysToShare(volume *api.VolumeRequest) string {
	if volume.AccessMode == string(api.CSIVolumeAccessModeMultiNodeSingleWriter) {
		return "set read_only = true on the volume block, or use multi-node-multi-writer"
	}
	return "use multi-node-multi-writer or multi-node-reader-only if the storage allows it"
}

func checkVolumeMount(p place, group *api.TaskGroup, mount *api.VolumeMount) {
	if name := value(mount.Volume); name == "" {
		p.require("volume", name)
	} else if group.Volumes[name] == nil {
		p.refuse("volume", "%s is not a volume of the group", quote(name))
	}
	p.require("destination", value(mount.Destination))
	if mode := value(mount.PropagationMode); mode != "" {
		p.oneOf("propagation_mode", mode, api.VolumeMountPropagationPrivate, api.VolumeMountPropagationHostToTask, api.VolumeMountPropagationBidirectional)
	}
	if label := value(mount.SELinuxLabel); label != "" {
		p.oneOf("selinux_label", label, "z", "Z")
	}
}

func checkCSIPlugin(p place, plugin *api.TaskCSIPluginConfig) {
	p.require("id", plugin.ID)
	// It becomes the name of a directory on the node.
	if strings.Contains(plugin.ID, "/") || plugin.ID == "." || plugin.ID == ".." || len(plugin.ID) > maxVolumeIDBytes {
		p.refuse("id", "must be a file name of at most %d bytes, not %s", maxVolumeIDBytes, quote(plugin.ID))
	}
	p.oneOf("type", string(plugin.Type), string(api.CSIPluginTypeNode), string(api.CSIPluginTypeController), string(api.CSIPluginTypeMonolith))
	atLeast(p, "health_timeout", plugin.HealthTimeout, 0)
	if strings.HasPrefix(path.Clean(plugin.StagePublishBaseDir)+"/", path.Clean(plugin.MountDir)+"/") {
		p.refuse("stage_publish_base_dir", "%s must not be within mount_dir %s", quote(plugin.StagePublishBaseDir), quote(plugin.MountDir))
	}
}
