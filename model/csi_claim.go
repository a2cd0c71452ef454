package model

import (
	"fmt"
	"math"

	"github.com/hashicorp/nomad/api"
)

// UnlimitedClaims is the capacity of a volume that any number may share.
const UnlimitedClaims = math.MaxInt

// CSIAccess is the way in which an allocation uses a volume.
type CSIAccess struct {
	Mode     api.CSIVolumeAccessMode
	ReadOnly bool `json:",omitempty"`
}

// AccessOf is what a `volume` block asks for. A read_only on a volume_mount does
// not count: the volume itself is still attached for writing.
func AccessOf(request *api.VolumeRequest) CSIAccess {
	return CSIAccess{Mode: api.CSIVolumeAccessMode(request.AccessMode), ReadOnly: request.ReadOnly}
}

// ClaimCapacity is how many allocations can use one volume in this way at once.
// Admission, scaling, the scheduler and the claim all go by it.
func (a CSIAccess) ClaimCapacity() int {
	switch a.Mode {
	case api.CSIVolumeAccessModeSingleNodeReader, api.CSIVolumeAccessModeSingleNodeWriter:
		return 1
	case api.CSIVolumeAccessModeMultiNodeSingleWriter:
		if !a.ReadOnly {
			return 1
		}
	}
	return UnlimitedClaims
}

// Excludes reports whether two allocations cannot use one volume at once. Each
// one's mode must have room for both, and a reader takes no writer's place.
func (a CSIAccess) Excludes(b CSIAccess) bool {
	oneReads := a.ReadOnly || b.ReadOnly
	return min(CSIAccess{a.Mode, oneReads}.ClaimCapacity(), CSIAccess{b.Mode, oneReads}.ClaimCapacity()) < 2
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

// HolderSeenFrom is Holder for the users of a volume that may be another name for the claim's
// storage. It does not tell them the names of another namespace's jobs and volumes.
func (c *CSIClaim) HolderSeenFrom(volume VolumeKey) string {
	switch {
	case c.Volume == volume:
		return c.Holder()
	case c.Volume.Namespace == volume.Namespace:
		return fmt.Sprintf("%s (through volume %s, which is the same storage)", c.Holder(), c.Volume.ID)
	}
	return fmt.Sprintf("allocation %s (through a volume of another namespace, which is the same storage)", ShortID(c.AllocID))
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
	// Sealed takes the place of PublishContext, in which some plugins put credentials.
	Sealed *Sealed `json:",omitzero" since:"2"`
	// ContextUnknown says that upstream made the attachment. It keeps no PublishContext, so the next mount repeats the attach.
	ContextUnknown bool `json:",omitzero" since:"2"`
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

// TakeCSIClaim records that a volume may be mounted, and that it is to be attached.
// It is refused as Stale while something is in its way.
type TakeCSIClaim struct {
	command
	ClaimKey
}

// ReleaseCSIClaim records that a volume is unmounted, and so may be due a detach.
type ReleaseCSIClaim struct {
	command
	ClaimKey
}

// RecordCSIAttachment stores the result of a controller's call.
type RecordCSIAttachment struct {
	command
	Volume VolumeKey
	NodeID string
	// CreateIndex and Stage are those for which the call was made. The result is
	// dropped if the attachment has moved on.
	CreateIndex uint64
	Stage       AttachStage

	// Trouble is empty for success. Final makes it the end of an attach.
	Trouble        string            `json:",omitempty"`
	Final          bool              `json:",omitempty"`
	PublishContext map[string]string `json:",omitempty"`
	Sealed         *Sealed           `json:",omitzero" since:"2"`
}

// DetachCSIVolume asks for a detach from a node that has no claim on the volume,
// whether or not it is known to be attached there.
type DetachCSIVolume struct {
	command
	Volume VolumeKey
	NodeID string
}
