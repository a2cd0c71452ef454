package upstream

import (
	"cmp"
	"slices"

	"github.com/hashicorp/nomad/api"
)

func (r *replay) plugin(id string) *csiPlugin {
	p := r.csiPlugins.get(id)
	if p == nil {
		p = &csiPlugin{ID: id, CreateIndex: r.index, CreateTime: r.now.UnixNano(), ModifyTime: r.now.UnixNano()}
		r.csiPlugins.put(p)
	}
	if p.ModifyIndex = r.index; p.Controllers == nil {
		p.Controllers = map[string]csiTask{}
	}
	if p.Nodes == nil {
		p.Nodes = map[string]csiTask{}
	}
	return p
}

func (j *job) pluginIDs() (ids []string) {
	for _, group := range j.TaskGroups {
		for _, task := range group.Tasks {
			if task.CSIPluginConfig != nil {
				ids = append(ids, task.CSIPluginConfig.ID)
			}
		}
	}
	return ids
}

// dropIfUnused removes a plugin that no node runs and no job asks for.
func (r *replay) dropIfUnused(p *csiPlugin) {
	if p != nil && len(p.Controllers)+len(p.Nodes) == 0 && !r.jobs.any(func(j *job) bool { return !j.Stop && slices.Contains(j.pluginIDs(), p.ID) }) {
		r.csiPlugins.remove(p)
	}
}

// pluginsFollowJob takes nil for a job that is new, or is purged.
func pluginsFollowJob(r *replay, old, j *job) {
	if j != nil {
		for _, id := range j.pluginIDs() {
			r.plugin(id)
		}
		return
	}
	for _, id := range old.pluginIDs() {
		if p := r.csiPlugins.get(id); p != nil {
			for _, a := range r.allocsOf[old.key()] {
				p.forget(a)
			}
			p.ModifyIndex = r.index
			r.dropIfUnused(p)
		}
	}
}

func (p *csiPlugin) forget(a *allocation) {
	for _, tasks := range []map[string]csiTask{p.Controllers, p.Nodes} {
		if tasks[a.NodeID].AllocID == a.ID {
			delete(tasks, a.NodeID)
		}
	}
}

func pluginsFollowAlloc(r *replay, a *allocation) {
	if len(r.csiPlugins.rows) == 0 || r.jobs.rows[a.jobKey()] == nil {
		return
	}
	for _, id := range r.jobs.rows[a.jobKey()].pluginIDs() {
		if p := r.csiPlugins.get(id); p != nil {
			if p.ModifyIndex = r.index; a.over() {
				p.forget(a)
			}
			if a.ended() {
				r.dropIfUnused(p)
			}
		}
	}
}

func pluginsFollowNode(r *replay, n *node) {
	follow := func(running map[string]csiTask, tasksOf func(*csiPlugin) map[string]csiTask) {
		for id, task := range running {
			if !task.Healthy && r.csiPlugins.get(id) == nil {
				continue
			}
			p := r.plugin(id)
			if _, had := tasksOf(p)[n.ID]; had || task.Healthy {
				tasksOf(p)[n.ID], p.Provider, p.Version = task, cmp.Or(task.Provider, p.Provider), cmp.Or(task.ProviderVersion, p.Version)
			}
		}
		for _, p := range r.csiPlugins.rows {
			_, had := tasksOf(p)[n.ID]
			if _, has := running[p.ID]; had && !has {
				delete(tasksOf(p), n.ID)
				p.ModifyIndex = r.index
				r.dropIfUnused(p)
			}
		}
	}
	follow(n.CSIControllerPlugins, func(p *csiPlugin) map[string]csiTask { return p.Controllers })
	follow(n.CSINodePlugins, func(p *csiPlugin) map[string]csiTask { return p.Nodes })
}

func nodeLeaves(r *replay, n *node) {
	for _, p := range r.csiPlugins.rows {
		if n.CSIControllerPlugins[p.ID].PluginID != "" || n.CSINodePlugins[p.ID].PluginID != "" {
			p.ModifyIndex = r.index
		}
	}
	pluginsFollowNode(r, &node{ID: n.ID})
	if n.GCVolumesOnNodeGC {
		r.hostVolumes.removeIf(func(v *hostVolume) bool { return v.NodeID == n.ID })
	}
}

func deleteCSIPlugin(r *replay, e *struct {
	partial
	ID string
}) {
	r.dropIfUnused(r.csiPlugins.get(e.ID))
}

func putCSIVolumes(r *replay, e *struct {
	request
	Volumes                   []*csiVolume
	PolicyOverride, Timestamp dropped
}) {
	for _, v := range e.Volumes {
		old := r.csiVolumes.rows[v.key()]
		if r.namespaces.get(v.Namespace) == nil || old != nil && (old.ExternalID != v.ExternalID || old.PluginID != v.PluginID || old.Provider != v.Provider) {
			return
		}
	}
	for _, v := range e.Volumes {
		v.CreateIndex, v.ModifyIndex = r.created(value(r.csiVolumes.rows[v.key()]).CreateIndex), r.index
		r.csiVolumes.put(v)
	}
}

func deleteCSIVolumes(r *replay, e *struct {
	request
	VolumeIDs []string
	Force     bool
}) {
	for _, id := range e.VolumeIDs {
		v := r.csiVolumes.in(e.Namespace, id)
		if v == nil {
			return
		}
		for _, claims := range []map[string]csiClaim{v.ReadClaims, v.WriteClaims} {
			for allocID := range claims {
				if a := r.allocs.get(allocID); !e.Force || a != nil && !a.over() {
					return
				}
			}
		}
	}
	for _, id := range e.VolumeIDs {
		r.csiVolumes.remove(r.csiVolumes.in(e.Namespace, id))
	}
}

// What a claim is for, and the first and last of its states. Those between are steps of its release.
const (
	claimToRead, claimToWrite = 0, 1
	claimTaken, claimFreed    = 0, 3
)

func claimCSIVolume(r *replay, e *struct {
	request
	csiClaim
	VolumeID     string
	Claim, State int
	Timestamp    int64
}) {
	v := r.csiVolumes.in(e.Namespace, e.VolumeID)
	if v == nil {
		return
	}
	id := e.AllocationID
	set := func(claims *map[string]csiClaim) {
		if *claims == nil {
			*claims = map[string]csiClaim{}
		}
		(*claims)[id] = e.csiClaim
	}
	free := func() {
		delete(v.ReadClaims, id)
		delete(v.WriteClaims, id)
		delete(v.PastClaims, id)
	}
	switch {
	case e.State == claimFreed:
		if free(); len(v.ReadClaims)+len(v.WriteClaims) == 0 {
			v.AccessMode, v.AttachmentMode = "", ""
		}
	case e.Claim != claimToRead && e.Claim != claimToWrite:
		// The collector of garbage only wakes the volume's watcher.
	case e.State != claimTaken:
		set(&v.PastClaims)
	case r.allocs.get(id) == nil || !v.admits(id, e.Claim == claimToWrite, cmp.Or(v.AccessMode, e.AccessMode)):
		return
	default:
		free()
		v.AccessMode, v.AttachmentMode = cmp.Or(v.AccessMode, e.AccessMode), cmp.Or(v.AttachmentMode, e.AttachmentMode)
		if e.Claim == claimToWrite {
			set(&v.WriteClaims)
		} else {
			set(&v.ReadClaims)
		}
	}
	v.ModifyIndex, v.ModifyTime = r.index, e.Timestamp
}

// admits settles the race of allocations that were placed before any had its claim.
func (v *csiVolume) admits(allocID string, writes bool, mode api.CSIVolumeAccessMode) bool {
	_, isReader := v.ReadClaims[allocID]
	_, isWriter := v.WriteClaims[allocID]
	switch {
	case writes && isWriter, !writes && isReader:
		return true
	case mode == api.CSIVolumeAccessModeSingleNodeReader:
		return !writes && len(v.ReadClaims) == 0
	case mode == api.CSIVolumeAccessModeMultiNodeReader:
		return !writes
	case mode == api.CSIVolumeAccessModeSingleNodeWriter:
		return len(v.WriteClaims) == 0 && (writes || len(v.ReadClaims) == 0)
	case mode == api.CSIVolumeAccessModeMultiNodeSingleWriter:
		return !writes || len(v.WriteClaims) == 0
	}
	return true
}

func putHostVolume(r *replay, e *struct {
	request
	Volume         hostVolume
	PolicyOverride dropped
}) {
	v := &e.Volume
	n := r.nodes.get(v.NodeID)
	if n == nil || r.namespaces.get(v.Namespace) == nil {
		return
	}
	if old := r.hostVolumes.get(v.ID); old != nil {
		v.CreateIndex, v.CreateTime = old.CreateIndex, old.CreateTime
	} else {
		v.CreateIndex = r.index
	}
	if _, offered := n.HostVolumes[v.Name]; offered {
		v.State = api.HostVolumeStateReady
	}
	v.NodePool, v.ModifyIndex = n.NodePool, r.index
	r.hostVolumes.put(v)
}

func hostVolumesFollowNode(r *replay, n *node) {
	for _, v := range r.hostVolumes.rows {
		if v.NodeID != n.ID {
			continue
		}
		state := v.State
		if _, offered := n.HostVolumes[v.Name]; offered {
			state = api.HostVolumeStateReady
		} else if state == api.HostVolumeStateReady {
			state = api.HostVolumeStateUnavailable
		}
		if state != v.State || v.NodePool != n.NodePool {
			v.State, v.NodePool, v.ModifyIndex = state, n.NodePool, r.index
		}
	}
}

func deleteHostVolume(r *replay, e *struct {
	request
	VolumeID string
	Force    dropped
}) {
	r.hostVolumes.remove(r.hostVolumes.get(e.VolumeID))
}
