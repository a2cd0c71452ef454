package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// CSIVolume is a registered volume. Its secrets and mount flags go to plugins only.
type CSIVolume struct {
	CSIHandle
	Name         string
	Capabilities []api.CSIVolumeCapability
	FSType       string            `json:",omitempty"`
	MountFlags   []string          `json:",omitempty"`
	Parameters   map[string]string `json:",omitempty"`
	CloneID      string            `json:",omitempty"`
	SnapshotID   string            `json:",omitempty"`
	// Created says that the plugin made it on request, and so knows it by Name.
	Created bool `json:",omitempty"`

	RequestedTopologies *api.CSITopologyRequest `json:",omitempty"`
	// Topologies are where it can be reached from. None means everywhere.
	Topologies []*api.CSITopology `json:",omitempty"`

	MinBytes, MaxBytes int64
	// CapacityBytes is 0 if no plugin has told it.
	CapacityBytes int64
	// NodeExpansionDue says that the volume has grown and its file system has not.
	NodeExpansionDue bool `json:",omitempty"`

	CreateIndex, ModifyIndex uint64
	CreateTime, ModifyTime   time.Time
}

// Bytes is the volume's stored size.
func (v *CSIVolume) Bytes() int { return len(mustEncode(v)) }

// Offers reports whether the volume was registered for this use.
func (v *CSIVolume) Offers(c CSICapability) bool {
	return slices.Contains(v.Capabilities, api.CSIVolumeCapability{AccessMode: c.AccessMode, AttachmentMode: c.AttachmentMode})
}

// Capability gives a use of the volume its mount options, of which a job may
// override each.
func (v *CSIVolume) Capability(use api.CSIVolumeCapability, override *api.CSIMountOptions) CSICapability {
	c := CSICapability{AccessMode: use.AccessMode, AttachmentMode: use.AttachmentMode}
	if use.AttachmentMode == api.CSIVolumeAttachmentModeFilesystem {
		options := api.CSIMountOptions{FSType: v.FSType, MountFlags: v.MountFlags}
		if override != nil {
			options.FSType = cmp.Or(override.FSType, v.FSType)
			if len(override.MountFlags) > 0 {
				options.MountFlags = override.MountFlags
			}
		}
		c.FSType, c.MountFlags = options.FSType, options.MountFlags
	}
	return c
}

// AllCapabilities are those that the volume was registered for.
func (v *CSIVolume) AllCapabilities() []CSICapability {
	var all []CSICapability
	for _, use := range v.Capabilities {
		all = append(all, v.Capability(use, nil))
	}
	return all
}

// ReachableFrom reports whether a node has every segment of one of the volume's topologies.
func (v *CSIVolume) ReachableFrom(node *api.CSITopology) bool {
	return len(v.Topologies) == 0 || node != nil && slices.ContainsFunc(v.Topologies, func(topology *api.CSITopology) bool {
		for name, value := range cmp.Or(topology, &api.CSITopology{}).Segments {
			if node.Segments[name] != value {
				return false
			}
		}
		return true
	})
}

// ClaimStage says how far a claim has come. It only moves forward.
type ClaimStage string

const (
	// ClaimReserved came with the placement. Nothing is mounted.
	ClaimReserved ClaimStage = "reserved"
	// ClaimTaken may be mounted on its node.
	ClaimTaken ClaimStage = "taken"
	// ClaimAbandoned may be mounted on a live node, although its allocation has ended.
	ClaimAbandoned ClaimStage = "abandoned"
)

// ClaimKey names a claim: one `volume` block of one allocation.
type ClaimKey struct {
	AllocID string
	Name    string
}

// CSIClaim is an allocation's right to a volume. It has all that it takes to
// undo the mount, since it may outlast the allocation.
type CSIClaim struct {
	ClaimKey
	Volume     VolumeKey
	PluginID   string
	JobID      string
	NodeID     string
	Capability CSICapability
	ReadOnly   bool `json:",omitempty"`
	Stage      ClaimStage

	ModifyIndex uint64
}

// NewCSIClaim returns the reservation for one of the allocation's `volume` blocks.
func NewCSIClaim(alloc *Allocation, name string, volume *CSIVolume) *CSIClaim {
	request := alloc.Group().Volumes[name]
	return &CSIClaim{
		ClaimKey: ClaimKey{alloc.ID, name}, Volume: volume.VolumeKey, PluginID: volume.PluginID, JobID: alloc.JobID, NodeID: alloc.NodeID,
		Capability: volume.Capability(UseOf(request), request.MountOptions), ReadOnly: request.ReadOnly, Stage: ClaimReserved,
	}
}

// UseOf is the capability that a `volume` block needs.
func UseOf(request *api.VolumeRequest) api.CSIVolumeCapability {
	return api.CSIVolumeCapability{
		AccessMode:     api.CSIVolumeAccessMode(request.AccessMode),
		AttachmentMode: api.CSIVolumeAttachmentMode(request.AttachmentMode),
	}
}

// VolumeKey names the volume behind one of the allocation's `volume` blocks.
func (a *Allocation) VolumeKey(name string) VolumeKey {
	return VolumeKey{a.Namespace, VolumeSource(a.Group().Volumes[name], a.Index)}
}

// Access is how the claim uses its volume.
func (c *CSIClaim) Access() CSIAccess { return CSIAccess{c.Capability.AccessMode, c.ReadOnly} }

// MayBeMounted reports whether the node was given the go-ahead, or is about to be.
func (c *CSIClaim) MayBeMounted() bool { return c.Stage != ClaimReserved }

// Holder names the claim's owner in a message.
func (c *CSIClaim) Holder() string {
	return fmt.Sprintf("allocation %s of job %q", ShortID(c.AllocID), c.JobID)
}

// AttachStage says what is due for an attachment. It only moves forward.
type AttachStage string

// The stages of an attachment.
const (
	Attaching AttachStage = "attaching"
	Attached  AttachStage = "attached"
	// AttachRefused is a final error of the plugin, which fails the claims that wait.
	AttachRefused AttachStage = "refused"
	Detaching     AttachStage = "detaching"
)

// CSIAttachment records that a controller may have published a volume to a node.
// It is written before the first call and deleted after the last, so a new leader
// knows what is left to do. The node's claims on the volume share it.
type CSIAttachment struct {
	Volume         VolumeKey
	NodeID         string
	PluginID       string
	ExternalNodeID string
	Capability     CSICapability
	ReadOnly       bool `json:",omitempty"`
	Stage          AttachStage
	PublishContext map[string]string `json:",omitempty"`
	// Confirmed says that the plugin reported the attach, and no operator has doubted it.
	Confirmed bool `json:",omitempty"`
	// Refused says that the attach met a final error.
	Refused bool `json:",omitempty"`
	// Trouble is why the last call failed.
	Trouble string `json:",omitempty"`

	CreateIndex, ModifyIndex uint64
}

// Access is how the volume is attached.
func (a *CSIAttachment) Access() CSIAccess { return CSIAccess{a.Capability.AccessMode, a.ReadOnly} }

// CSIPlugin is what is remembered of a plugin while a node runs it or a volume needs it.
type CSIPlugin struct {
	ID       string
	Provider string `json:",omitempty"`
	Version  string `json:",omitempty"`
	// Controller is what a controller last said it can do. It outlasts the
	// controller, so that an attach is never skipped because none is running.
	Controller *api.CSIControllerInfo `json:",omitempty"`

	CreateIndex, ModifyIndex uint64
	CreateTime, ModifyTime   time.Time
}

// Attaches reports whether the plugin's volumes need ControllerPublishVolume.
func (p *CSIPlugin) Attaches() bool {
	return p != nil && p.Controller != nil && p.Controller.SupportsAttachDetach
}
