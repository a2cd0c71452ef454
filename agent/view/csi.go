package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// CSIVolume is a volume. It has no secret and no mount flag.
type CSIVolume struct {
	ID         string
	Name       string
	ExternalID string
	Namespace  string

	RequestedTopologies   *api.CSITopologyRequest
	Topologies            []*api.CSITopology
	AccessMode            api.CSIVolumeAccessMode
	AttachmentMode        api.CSIVolumeAttachmentMode
	MountOptions          *api.CSIMountOptions
	Secrets               api.CSISecrets
	Parameters            map[string]string
	Context               map[string]string
	Capacity              int64
	RequestedCapacityMin  int64
	RequestedCapacityMax  int64
	RequestedCapabilities []api.CSIVolumeCapability
	CloneID               string
	SnapshotID            string

	// ReadAllocs and WriteAllocs have only keys. Allocations has the rest.
	ReadAllocs  map[string]*Allocation
	WriteAllocs map[string]*Allocation
	Allocations []*AllocationStub
	// WaitingFor lists what the servers have yet to see done about the volume.
	WaitingFor []string `json:",omitempty"`

	Schedulable         bool
	PluginID            string
	Provider            string
	ProviderVersion     string
	ControllerRequired  bool
	ControllersHealthy  int
	ControllersExpected int
	NodesHealthy        int
	NodesExpected       int
	ResourceExhausted   *time.Time

	CreateIndex uint64
	ModifyIndex uint64
	CreateTime  int64
	ModifyTime  int64
}

// NewCSIVolume shows a volume of the plugin.
func NewCSIVolume(v *state.View, volume *model.CSIVolume, plugin *CSIPlugin) *CSIVolume {
	shown := &CSIVolume{
		ID: volume.ID, Name: volume.Name, ExternalID: volume.ExternalID, Namespace: volume.Namespace,
		RequestedTopologies: volume.RequestedTopologies, Topologies: append([]*api.CSITopology{}, volume.Topologies...),
		MountOptions: &api.CSIMountOptions{FSType: volume.FSType}, Parameters: orEmptyMap(volume.Parameters), Context: orEmptyMap(volume.Context),
		Capacity: volume.CapacityBytes, RequestedCapacityMin: volume.MinBytes, RequestedCapacityMax: volume.MaxBytes,
		RequestedCapabilities: volume.Capabilities, CloneID: volume.CloneID, SnapshotID: volume.SnapshotID,
		ReadAllocs: map[string]*Allocation{}, WriteAllocs: map[string]*Allocation{}, Allocations: []*AllocationStub{},

		Schedulable: plugin.NodesHealthy > 0 && (!plugin.attaches || plugin.ControllersHealthy > 0),
		PluginID:    volume.PluginID, Provider: plugin.Provider, ProviderVersion: plugin.Version, ControllerRequired: plugin.ControllerRequired,
		ControllersHealthy: plugin.ControllersHealthy, ControllersExpected: plugin.ControllersExpected,
		NodesHealthy: plugin.NodesHealthy, NodesExpected: plugin.NodesExpected,

		CreateIndex: volume.CreateIndex, ModifyIndex: volume.ModifyIndex, CreateTime: unixNano(volume.CreateTime), ModifyTime: unixNano(volume.ModifyTime),
	}
	if volume.HasMountFlags() {
		shown.MountOptions.MountFlags = []string{model.Redacted}
	}
	for _, claim := range v.CSIClaimsByVolume(volume.VolumeKey) {
		shown.addClaim(claim, v.Alloc(claim.AllocID))
	}
	for _, attachment := range v.CSIAttachments(volume.VolumeKey) {
		if attachment.Stage == model.Attaching || attachment.Stage == model.Detaching {
			shown.WaitingFor = append(shown.WaitingFor, v.AttachmentWait(attachment))
		}
	}
	if volume.NodeExpansionDue {
		shown.WaitingFor = append(shown.WaitingFor, "a node that has it mounted to grow its file system")
	}
	return shown
}

func (shown *CSIVolume) addClaim(claim *model.CSIClaim, alloc *model.Allocation) {
	if shown.AccessMode == "" || !claim.ReadOnly {
		shown.AccessMode, shown.AttachmentMode = claim.Capability.AccessMode, claim.Capability.AttachmentMode
	}
	if claim.ReadOnly {
		shown.ReadAllocs[claim.AllocID] = nil
	} else {
		shown.WriteAllocs[claim.AllocID] = nil
	}
	// One allocation's claims are adjacent in the list.
	if n := len(shown.Allocations); alloc != nil && (n == 0 || shown.Allocations[n-1].ID != alloc.ID) {
		shown.Allocations = append(shown.Allocations, NewAllocationStub(alloc, StubFields{TaskStates: true}))
	}
	if claim.Stage == model.ClaimAbandoned {
		shown.WaitingFor = append(shown.WaitingFor, "node "+model.ShortID(claim.NodeID)+" to unmount it for "+claim.Holder())
	}
	shown.ModifyIndex = max(shown.ModifyIndex, claim.ModifyIndex)
}

func orEmptyMap(m map[string]string) map[string]string {
	if m == nil {
		return map[string]string{}
	}
	return m
}

// Stub is the volume in a list.
func (shown *CSIVolume) Stub() *api.CSIVolumeListStub {
	return &api.CSIVolumeListStub{
		ID: shown.ID, Namespace: shown.Namespace, Name: shown.Name, ExternalID: shown.ExternalID, Topologies: shown.Topologies,
		AccessMode: shown.AccessMode, AttachmentMode: shown.AttachmentMode, CurrentReaders: len(shown.ReadAllocs), CurrentWriters: len(shown.WriteAllocs),
		Schedulable: shown.Schedulable, PluginID: shown.PluginID, Provider: shown.Provider, ControllerRequired: shown.ControllerRequired,
		ControllersHealthy: shown.ControllersHealthy, ControllersExpected: shown.ControllersExpected, NodesHealthy: shown.NodesHealthy, NodesExpected: shown.NodesExpected,
		CreateIndex: shown.CreateIndex, ModifyIndex: shown.ModifyIndex, CreateTime: shown.CreateTime, ModifyTime: shown.ModifyTime,
	}
}

// CSIPlugin is a plugin, with its tasks by node ID.
type CSIPlugin struct {
	ID                  string
	Provider            string
	Version             string
	ControllerRequired  bool
	Controllers         map[string]*api.CSIInfo
	Nodes               map[string]*api.CSIInfo
	Allocations         []*AllocationStub
	ControllersHealthy  int
	ControllersExpected int
	NodesHealthy        int
	NodesExpected       int

	CreateIndex uint64
	ModifyIndex uint64
	CreateTime  int64
	ModifyTime  int64

	attaches bool
}

// NewCSIPlugin shows a plugin, also one that is gone, without its Allocations.
func NewCSIPlugin(v *state.View, id string) *CSIPlugin {
	shown := &CSIPlugin{ID: id, Controllers: map[string]*api.CSIInfo{}, Nodes: map[string]*api.CSIInfo{}}
	if plugin := v.CSIPlugin(id); plugin != nil {
		shown.Provider, shown.Version, shown.ControllerRequired, shown.attaches = plugin.Provider, plugin.Version, plugin.Controller != nil, plugin.Attaches()
		shown.CreateIndex, shown.ModifyIndex = plugin.CreateIndex, plugin.ModifyIndex
		shown.CreateTime, shown.ModifyTime = unixNano(plugin.CreateTime), unixNano(plugin.ModifyTime)
	}
	for _, node := range v.CSIPluginNodes(id) {
		if info := controllerInfo(node, id); info != nil {
			shown.Controllers[node.ID] = info
		}
		if info := nodePluginInfo(node, id); info != nil {
			shown.Nodes[node.ID] = info
		}
	}
	shown.ControllersHealthy, shown.NodesHealthy = countHealthy(shown.Controllers), countHealthy(shown.Nodes)
	for _, job := range v.CSIPluginJobs(id) {
		shown.expect(job, v.JobSummary(job.JobKey))
	}
	return shown
}

func (shown *CSIPlugin) expect(job *model.Job, summary *model.JobSummary) {
	for _, group := range job.Spec.TaskGroups {
		count := *group.Count
		if counts := summary.Groups[*group.Name]; job.RunsOnEveryNode() {
			count = counts.Queued + counts.Starting + counts.Running + counts.Unknown
		}
		for _, task := range group.Tasks {
			plugin := task.CSIPluginConfig
			if plugin == nil || plugin.ID != shown.ID {
				continue
			}
			if plugin.Type != api.CSIPluginTypeNode {
				shown.ControllersExpected += count
			}
			if plugin.Type != api.CSIPluginTypeController {
				shown.NodesExpected += count
			}
		}
	}
}

// WithAllocations adds the allocations of the plugin's tasks, newest first.
func (shown *CSIPlugin) WithAllocations(v *state.View) *CSIPlugin {
	seen := map[string]bool{}
	for _, infos := range []map[string]*api.CSIInfo{shown.Controllers, shown.Nodes} {
		for _, info := range infos {
			if alloc := v.Alloc(info.AllocID); alloc != nil && !seen[alloc.ID] {
				seen[alloc.ID] = true
				shown.Allocations = append(shown.Allocations, NewAllocationStub(alloc, StubFields{TaskStates: true}))
			}
		}
	}
	slices.SortFunc(shown.Allocations, func(a, b *AllocationStub) int {
		return cmp.Or(cmp.Compare(b.CreateIndex, a.CreateIndex), cmp.Compare(a.ID, b.ID))
	})
	return shown
}

// Stub is the plugin in a list.
func (shown *CSIPlugin) Stub() *api.CSIPluginListStub {
	return &api.CSIPluginListStub{
		ID: shown.ID, Provider: shown.Provider, ControllerRequired: shown.ControllerRequired,
		ControllersHealthy: shown.ControllersHealthy, ControllersExpected: shown.ControllersExpected,
		NodesHealthy: shown.NodesHealthy, NodesExpected: shown.NodesExpected, CreateIndex: shown.CreateIndex, ModifyIndex: shown.ModifyIndex,
	}
}

func countHealthy(infos map[string]*api.CSIInfo) (count int) {
	for _, info := range infos {
		if info.Healthy {
			count++
		}
	}
	return count
}

func pluginInfo(node *model.Node, task *model.CSIPluginTask) *api.CSIInfo {
	info := &api.CSIInfo{
		PluginID: task.PluginID, AllocID: task.AllocID, Healthy: task.Healthy, HealthDescription: task.HealthDescription, UpdateTime: task.UpdateTime,
		RequiresControllerPlugin: task.RequiresController, RequiresTopologies: task.RequiresTopologies,
	}
	if !node.Ready() {
		info.Healthy, info.HealthDescription = false, "the node is "+node.Status
	}
	return info
}

func controllerInfo(node *model.Node, pluginID string) (info *api.CSIInfo) {
	if task := node.CSI.Controller(pluginID); task != nil {
		info = pluginInfo(node, task)
		info.ControllerInfo = cmp.Or(task.Controller, &api.CSIControllerInfo{})
	}
	return info
}

func nodePluginInfo(node *model.Node, pluginID string) (info *api.CSIInfo) {
	if task := node.CSI.NodePlugin(pluginID); task != nil {
		info = pluginInfo(node, task)
		info.NodeInfo = cmp.Or(task.Node, &api.CSINodeInfo{})
	}
	return info
}

// pluginsOn shows a node's plugins of one kind, by ID.
func pluginsOn(node *model.Node, show func(*model.Node, string) *api.CSIInfo) map[string]*api.CSIInfo {
	infos := map[string]*api.CSIInfo{}
	for _, task := range node.CSI.Plugins {
		if info := show(node, task.PluginID); info != nil {
			infos[task.PluginID] = info
		}
	}
	return infos
}
