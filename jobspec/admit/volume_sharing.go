package admit

import (
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
	"github.com/drover/drover/model"
)

// checkSharedVolume refuses a CSI volume that an earlier group of the job keeps from this one.
// The groups of a batch job can take turns.
func checkSharedVolume(at diag.Scope, job *api.Job, group *api.TaskGroup, volume *api.VolumeRequest) {
	if volume.Type != api.CSIVolumeTypeCSI || *group.Count == 0 || *job.Type == api.JobTypeBatch || *job.Type == api.JobTypeSysbatch {
		return
	}
	for _, other := range job.TaskGroups[:slices.Index(job.TaskGroups, group)] {
		for _, held := range other.Volumes {
			same := held.Type == volume.Type && model.VolumeSource(held, 0) == model.VolumeSource(volume, 0)
			if same && *other.Count > 0 && model.AccessOf(held).Excludes(model.AccessOf(volume)) {
				at.Refuse("source", "%s is also used by group %s, and their access modes let only one allocation use it at a time, so one of the two could never start. "+
					"Put their tasks in one group, or %s", diag.Quote(volume.Source), diag.Quote(*other.Name), waysToShare(volume))
				return
			}
		}
	}
}

// RoomForCanaries refuses an admitted job whose canaries could not start, because its other allocations
// would be the single writers of all host volumes of a name. It calls nodes only if it has to.
func RoomForCanaries(job *api.Job, nodes func() []*model.Node) error {
	found := new(diag.Report)
	for _, group := range job.TaskGroups {
		canaries := canariesOf(group)
		// A system job's canary takes the place of its node's allocation.
		if canaries == 0 || *group.Count == 0 || runsOnEveryNode(*job.Type) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(group.Volumes)) {
			volume := group.Volumes[name]
			if volume.Type != api.CSIVolumeTypeHost || volume.ReadOnly {
				continue
			}
			// Without any such volume the job waits for one, whose modes are not known yet.
			if room := roomForWriters(*job.Namespace, volume, nodes()); room > 0 && room < *group.Count+canaries {
				found.Scope("job").InGroup(group).In("volume "+diag.Quote(name)).Refuse("source",
					"%s is single-node-single-writer on the %d node(s) that have it, so with count = %d a canary (canary = %d) could never mount it. "+
						"Set canary = 0 in this group's update block, or give the volume the capability single-node-multi-writer and ask for that",
					diag.Quote(volume.Source), room, *group.Count, canaries)
			}
		}
	}
	if problems := found.Problems(); len(problems) > 0 {
		return &Refusal{Problems: problems}
	}
	return nil
}

func roomForWriters(namespace string, request *api.VolumeRequest, nodes []*model.Node) (room int) {
	for _, node := range nodes {
		volume, offered := node.HostVolumes[request.Source]
		switch {
		case !offered || !volume.Serves(namespace, request):
		case !volume.ExcludesWriters(request):
			return model.UnlimitedClaims
		default:
			room++
		}
	}
	return room
}
