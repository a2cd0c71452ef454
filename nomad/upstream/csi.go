package upstream

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
)

// csiTask is a plugin in one role on one node. A monolith has one for each role.
type csiTask struct {
	api.CSIInfo
	Provider, ProviderVersion string
}

func (t *csiTask) convert(role api.CSIPluginType) model.CSIPluginTask {
	if t.NodeInfo != nil && t.NodeInfo.MaxVolumes == math.MaxInt64 {
		t.NodeInfo.MaxVolumes = 0
	}
	return model.CSIPluginTask{
		PluginID: t.PluginID, AllocID: t.AllocID, Type: role, Provider: t.Provider, Version: t.ProviderVersion,
		Healthy: t.Healthy, HealthDescription: t.HealthDescription, UpdateTime: t.UpdateTime,
		RequiresController: t.RequiresControllerPlugin, RequiresTopologies: t.RequiresTopologies, Controller: t.ControllerInfo, Node: t.NodeInfo,
	}
}

func (n *node) csiFacts() (facts model.CSIFacts) {
	for _, id := range slices.Sorted(maps.Keys(n.CSINodePlugins)) {
		stored := n.CSINodePlugins[id]
		task := stored.convert(api.CSIPluginTypeNode)
		if controller, has := n.CSIControllerPlugins[id]; has && controller.AllocID == task.AllocID {
			task.Type, task.Controller = api.CSIPluginTypeMonolith, controller.ControllerInfo
		}
		facts.Plugins = append(facts.Plugins, task)
	}
	for _, id := range slices.Sorted(maps.Keys(n.CSIControllerPlugins)) {
		if controller := n.CSIControllerPlugins[id]; controller.AllocID != n.CSINodePlugins[id].AllocID {
			facts.Plugins = append(facts.Plugins, controller.convert(api.CSIPluginTypeController))
		}
	}
	return facts
}

type csiPlugin struct {
	ID, Provider, Version    string
	Controllers, Nodes       map[string]csiTask
	ControllerRequired       bool
	CreateTime, ModifyTime   int64
	CreateIndex, ModifyIndex uint64
	// Drover works these out from nodes and jobs.
	Allocations, ControllerJobs, NodeJobs, ControllersExpected, ControllersHealthy, NodesExpected, NodesHealthy dropped
}

func (p *csiPlugin) key() key { return key{ID: p.ID} }

func (p *csiPlugin) describe() string { return named("CSI plugin", p.ID) }

type csiVolume struct {
	api.CSIVolume
	ReadClaims, WriteClaims, PastClaims map[string]csiClaim
	// The claims have these.
	ReadAllocs, WriteAllocs dropped
}

func (v *csiVolume) key() key { return key{Namespace: v.Namespace, ID: v.ID} }

func (v *csiVolume) describe() string { return namedIn("CSI volume", v.Namespace, v.ID) }

type csiClaim struct {
	AllocationID, NodeID, ExternalNodeID string
	AccessMode                           api.CSIVolumeAccessMode
	AttachmentMode                       api.CSIVolumeAttachmentMode
	// A release that has begun is done again from its start, as each of its calls may be repeated.
	Mode, State dropped
}

func (c *converter) readCSI() {
	plugins := map[string]*model.CSIPlugin{}
	for p := range c.in.csiPlugins.each(c) {
		row := &model.CSIPlugin{
			ID: p.ID, Provider: p.Provider, Version: p.Version,
			CreateIndex: p.CreateIndex, ModifyIndex: p.ModifyIndex, CreateTime: unixNano(p.CreateTime), ModifyTime: unixNano(p.ModifyTime),
		}
		for _, nodeID := range slices.Sorted(maps.Keys(p.Controllers)) {
			row.Controller = cmp.Or(row.Controller, p.Controllers[nodeID].ControllerInfo)
		}
		plugins[p.ID], c.out.CSIPlugins = row, append(c.out.CSIPlugins, row)
	}
	volumes, claims := map[model.VolumeKey]*model.CSIVolume{}, map[model.ClaimKey]bool{}
	for v := range c.in.csiVolumes.each(c) {
		row, err := validate.CSIVolume(&v.CSIVolume)
		if c.refuse(v.describe(), err) {
			continue
		}
		row.CapacityBytes, row.Topologies = v.Capacity, v.Topologies
		row.CreateIndex, row.ModifyIndex, row.CreateTime, row.ModifyTime = v.CreateIndex, v.ModifyIndex, unixNano(v.CreateTime), unixNano(v.ModifyTime)
		if plugins[row.PluginID] == nil {
			plugins[row.PluginID] = &model.CSIPlugin{ID: row.PluginID, Provider: v.Provider, Version: v.ProviderVersion, CreateIndex: v.CreateIndex, ModifyIndex: v.ModifyIndex}
			c.out.CSIPlugins = append(c.out.CSIPlugins, plugins[row.PluginID])
		}
		volumes[row.VolumeKey], c.out.CSIVolumes = row, append(c.out.CSIVolumes, row)
		c.refuse(v.describe(), c.addClaims(v, row, plugins[row.PluginID]))
	}
	for _, claim := range c.out.CSIClaims {
		claims[claim.ClaimKey] = true
	}
	// Drover reserves a volume with the placement. Upstream has no claim until the client asks.
	for _, alloc := range c.out.Allocs {
		for _, name := range alloc.CSIVolumes() {
			if volume := volumes[alloc.VolumeKey(name)]; volume != nil && !alloc.Released() && !claims[model.ClaimKey{AllocID: alloc.ID, Name: name}] {
				claim := model.NewCSIClaim(alloc, name, volume)
				claim.ModifyIndex = alloc.CreateIndex
				c.out.CSIClaims = append(c.out.CSIClaims, claim)
			}
		}
	}
}

// addClaims adds a volume's claims, and its attachment to each of their nodes.
func (c *converter) addClaims(v *csiVolume, volume *model.CSIVolume, plugin *model.CSIPlugin) error {
	all, attachments := map[string]csiClaim{}, map[string]*model.CSIAttachment{}
	for _, some := range []map[string]csiClaim{v.PastClaims, v.ReadClaims, v.WriteClaims} {
		maps.Copy(all, some)
	}
	for _, allocID := range slices.Sorted(maps.Keys(all)) {
		stored := all[allocID]
		_, reads := v.ReadClaims[allocID]
		claims := c.claimsOf(allocID, stored, volume, reads)
		node := c.nodes[claims[0].NodeID]
		// As in Drover, nobody waits for a silent node to unmount.
		mounted := claims[0].Stage == model.ClaimTaken || node != nil && node.Ready()
		if mounted {
			c.out.CSIClaims = append(c.out.CSIClaims, claims...)
		}
		if !plugin.Attaches() {
			continue
		}
		attachment := attachments[claims[0].NodeID]
		if attachment == nil {
			attachment = &model.CSIAttachment{
				Volume: volume.VolumeKey, NodeID: claims[0].NodeID, PluginID: plugin.ID, ExternalNodeID: cmp.Or(stored.ExternalNodeID, externalID(node, plugin.ID)),
				Capability: claims[0].Capability, ReadOnly: true, Stage: model.Detaching, CreateIndex: v.ModifyIndex, ModifyIndex: v.ModifyIndex,
			}
			attachments[attachment.NodeID], c.out.CSIAttachments = attachment, append(c.out.CSIAttachments, attachment)
		}
		if attachment.ExternalNodeID == "" {
			return fmt.Errorf("it is attached to node %.200q, whose name at the storage provider is not in the snapshot", attachment.NodeID)
		}
		attachment.ReadOnly = attachment.ReadOnly && claims[0].ReadOnly
		if mounted {
			// Upstream's servers do not keep what the attach returned. Repeating the call changes nothing, and returns it.
			attachment.Stage = model.Attaching
		}
	}
	return nil
}

// claimsOf returns a claim for each of the allocation's blocks that name the volume, and at least one.
func (c *converter) claimsOf(allocID string, stored csiClaim, volume *model.CSIVolume, reads bool) (claims []*model.CSIClaim) {
	stage := model.ClaimAbandoned
	if alloc := c.allocs[allocID]; alloc != nil {
		for _, name := range alloc.CSIVolumes() {
			if alloc.VolumeKey(name) == volume.VolumeKey {
				claims = append(claims, model.NewCSIClaim(alloc, name, volume))
			}
		}
		if len(claims) > 0 && !alloc.Released() {
			stage = model.ClaimTaken
		}
	}
	if len(claims) == 0 {
		claims = append(claims, &model.CSIClaim{
			ClaimKey: model.ClaimKey{AllocID: allocID, Name: volume.ID}, Volume: volume.VolumeKey, PluginID: volume.PluginID, NodeID: stored.NodeID, ReadOnly: reads,
			Capability: volume.Capability(api.CSIVolumeCapability{AccessMode: stored.AccessMode, AttachmentMode: stored.AttachmentMode}, nil),
		})
	}
	for _, claim := range claims {
		claim.Stage, claim.ModifyIndex = stage, volume.ModifyIndex
	}
	return claims
}

func externalID(node *model.Node, pluginID string) string {
	if node == nil {
		return ""
	}
	return value(value(node.CSI.NodePlugin(pluginID)).Node).ID
}
