package admit

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
	"github.com/drover/drover/model"
)

// MaxVolumeIDBytes bounds the names of volumes and plugins, which become directory names.
const MaxVolumeIDBytes = 240

// The valid modes of volumes, and of requests for them.
var (
	CSIAccessModes  = []string{"single-node-reader-only", "single-node-writer", "multi-node-reader-only", "multi-node-single-writer", "multi-node-multi-writer"}
	HostAccessModes = []string{"single-node-reader-only", "single-node-writer", "single-node-single-writer", "single-node-multi-writer"}
	AttachmentModes = []string{"file-system", "block-device"}
)

func completeVolumes(_ *api.Job, group *api.TaskGroup) {
	for name, volume := range group.Volumes {
		volume.Name, volume.Type = name, cmp.Or(volume.Type, api.CSIVolumeTypeHost)
	}
}

// Volumes checks an admitted job's volumes again, after its counts were changed.
func Volumes(job *api.Job) error {
	found := new(diag.Report)
	for _, group := range job.TaskGroups {
		checkVolumes(found.Scope("job").InGroup(group), job, group)
	}
	if problems := found.Problems(); len(problems) > 0 {
		return &Refusal{Problems: problems}
	}
	return nil
}

func checkVolumes(at diag.Scope, job *api.Job, group *api.TaskGroup) {
	for _, name := range slices.Sorted(maps.Keys(group.Volumes)) {
		checkVolume(at.In("volume "+diag.Quote(name)), job, group, group.Volumes[name])
		checkSharedVolume(at.In("volume "+diag.Quote(name)), job, group, group.Volumes[name])
	}
	for _, task := range group.Tasks {
		for i, mount := range task.VolumeMounts {
			checkVolumeMount(at.InTask(task).InNth("volume_mount", i), group, mount)
		}
		if task.CSIPluginConfig != nil {
			checkCSIPlugin(at.InTask(task).In("csi_plugin"), task.CSIPluginConfig)
		}
	}
}

func checkVolume(at diag.Scope, job *api.Job, group *api.TaskGroup, volume *api.VolumeRequest) {
	at.Require("name", volume.Name)
	at.Require("source", volume.Source)
	texts := []string{volume.Name, volume.Source}
	if options := volume.MountOptions; options != nil {
		texts = append(append(texts, options.FSType), options.MountFlags...)
	}
	if strings.ContainsRune(strings.Join(texts, ""), 0) {
		at.Refuse("", "must not contain a NUL byte")
	}
	if strings.HasSuffix(volume.AccessMode, "-reader-only") && !volume.ReadOnly {
		at.Refuse("read_only", "must be true with access_mode %s", diag.Quote(volume.AccessMode))
	}
	if volume.PerAlloc && runsOnEveryNode(*job.Type) {
		refuseForType(at, "per_alloc", *job.Type)
	}
	if volume.PerAlloc && volume.Sticky {
		at.Refuse("per_alloc", "cannot be combined with sticky")
	}
	if canaries := canariesOf(group); volume.PerAlloc && canaries > 0 {
		at.Refuse("per_alloc", "gives each allocation one volume of its own, so there is none for a canary (canary = %d). "+
			"Set canary = 0 in this group's update block, or share one multi-node volume", canaries)
	}
	switch volume.Type {
	case api.CSIVolumeTypeCSI:
		checkCSIRequest(at, group, volume)
	case api.CSIVolumeTypeHost:
		checkHostRequest(at, volume)
	default:
		at.OneOf("type", volume.Type, api.CSIVolumeTypeHost, api.CSIVolumeTypeCSI)
	}
}

// canariesOf covers the job's update block too, which the defaults have merged into the group.
func canariesOf(group *api.TaskGroup) int { return value(value(group.Update).Canary) }

func checkHostRequest(at diag.Scope, volume *api.VolumeRequest) {
	if volume.AccessMode != "" {
		at.OneOf("access_mode", volume.AccessMode, HostAccessModes...)
	}
	if volume.AttachmentMode != "" {
		at.OneOf("attachment_mode", volume.AttachmentMode, AttachmentModes...)
	}
	if volume.MountOptions != nil {
		at.Refuse("mount_options", "is only for CSI volumes")
	}
}

func checkCSIRequest(at diag.Scope, group *api.TaskGroup, volume *api.VolumeRequest) {
	at.OneOf("access_mode", volume.AccessMode, CSIAccessModes...)
	at.OneOf("attachment_mode", volume.AttachmentMode, AttachmentModes...)
	if volume.MountOptions != nil && volume.AttachmentMode == string(api.CSIVolumeAttachmentModeBlockDevice) {
		at.Refuse("mount_options", "cannot be set for a block device")
	}
	if volume.PerAlloc {
		return
	}
	capacity := model.AccessOf(volume).ClaimCapacity()
	if *group.Count > capacity {
		at.Refuse("access_mode", "%s lets one allocation use the volume at a time, but count is %d. "+
			"Set per_alloc = true to give each its own volume, or %s", diag.Quote(volume.AccessMode), *group.Count, waysToShare(volume))
	}
	// A canary runs beside the allocation that it is to replace, which keeps its claim.
	if canaries := canariesOf(group); canaries > 0 && capacity != model.UnlimitedClaims {
		at.Refuse("access_mode", "%s lets one allocation use the volume at a time, so a canary (canary = %d) could never mount it. "+
			"Set canary = 0 in this group's update block, or %s", diag.Quote(volume.AccessMode), canaries, waysToShare(volume))
	}
}

func waysToShare(volume *api.VolumeRequest) string {
	if volume.AccessMode == string(api.CSIVolumeAccessModeMultiNodeSingleWriter) {
		return "set read_only = true on the volume block, or use multi-node-multi-writer"
	}
	return "use multi-node-multi-writer or multi-node-reader-only if the storage allows it"
}

func checkVolumeMount(at diag.Scope, group *api.TaskGroup, mount *api.VolumeMount) {
	if name := value(mount.Volume); name == "" {
		at.Require("volume", name)
	} else if group.Volumes[name] == nil {
		at.Refuse("volume", "%s is not a volume of the group", diag.Quote(name))
	}
	at.Require("destination", value(mount.Destination))
	if mode := value(mount.PropagationMode); mode != "" {
		at.OneOf("propagation_mode", mode, api.VolumeMountPropagationPrivate, api.VolumeMountPropagationHostToTask, api.VolumeMountPropagationBidirectional)
	}
	if label := value(mount.SELinuxLabel); label != "" {
		at.OneOf("selinux_label", label, "z", "Z")
	}
}

func checkCSIPlugin(at diag.Scope, plugin *api.TaskCSIPluginConfig) {
	at.Require("id", plugin.ID)
	// It becomes the name of a directory on the node.
	if strings.Contains(plugin.ID, "/") || plugin.ID == "." || plugin.ID == ".." || len(plugin.ID) > MaxVolumeIDBytes {
		at.Refuse("id", "must be a file name of at most %d bytes, not %s", MaxVolumeIDBytes, diag.Quote(plugin.ID))
	}
	at.OneOf("type", string(plugin.Type), string(api.CSIPluginTypeNode), string(api.CSIPluginTypeController), string(api.CSIPluginTypeMonolith))
	diag.AtLeast(at, "health_timeout", plugin.HealthTimeout, 0)
	if strings.HasPrefix(path.Clean(plugin.StagePublishBaseDir)+"/", path.Clean(plugin.MountDir)+"/") {
		at.Refuse("stage_publish_base_dir", "%s must not be within mount_dir %s", diag.Quote(plugin.StagePublishBaseDir), diag.Quote(plugin.MountDir))
	}
}
