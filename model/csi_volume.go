package model

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

// VolumeKey names a registered volume.
type VolumeKey struct {
	Namespace string
	ID        string
}

// CSIHandle is what a plugin needs to find a volume.
type CSIHandle struct {
	VolumeKey
	PluginID string
	// ExternalID is the volume_id of the specification.
	ExternalID string
	Context    map[string]string `json:",omitempty"`
	Secrets    map[string]string `json:",omitempty"`
}

// CSICapability is the specification's VolumeCapability.
type CSICapability struct {
	AccessMode     api.CSIVolumeAccessMode
	AttachmentMode api.CSIVolumeAttachmentMode
	FSType         string `json:",omitempty"`
	// MountFlags may hold secrets.
	MountFlags []string `json:",omitempty"`
}

// CSIVolume is a registered volume. Its secrets and mount flags go to plugins only.
// From cluster version 2 they are stored in Sealed, and set only in a copy that the keyring has opened.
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

	Sealed *Sealed `json:",omitzero" since:"2"`
	// SealedMountFlags says that Sealed holds some.
	SealedMountFlags bool `json:",omitzero" since:"2"`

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

// HasPlainSecrets reports whether the volume has secrets or mount flags outside Sealed.
func (v *CSIVolume) HasPlainSecrets() bool { return len(v.Secrets)+len(v.MountFlags) > 0 }

// HasMountFlags reports whether the volume has any, encrypted or not.
func (v *CSIVolume) HasMountFlags() bool { return v.SealedMountFlags || len(v.MountFlags) > 0 }

// WithSealed returns a copy that has the ciphertext in place of its secrets and mount flags.
func (v *CSIVolume) WithSealed(sealed *Sealed) *CSIVolume {
	stored := *v
	stored.Secrets, stored.MountFlags, stored.Sealed, stored.SealedMountFlags = nil, nil, sealed, v.HasMountFlags()
	return &stored
}

// WithMountFlags completes the capability of a claim or an attachment, which has only the
// flags that its job sets. The volume must be an opened one.
func (v *CSIVolume) WithMountFlags(c CSICapability) CSICapability {
	if c.AttachmentMode == api.CSIVolumeAttachmentModeFilesystem && len(c.MountFlags) == 0 {
		c.MountFlags = v.MountFlags
	}
	return c
}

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
	return len(v.Topologies) == 0 || slices.ContainsFunc(v.Topologies, func(topology *api.CSITopology) bool {
		for name, value := range cmp.Or(topology, &api.CSITopology{}).Segments {
			if segment(node, name) != value {
				return false
			}
		}
		return true
	})
}

// segment ignores the case of a name, as the specification does.
func segment(topology *api.CSITopology, name string) string {
	segments := cmp.Or(topology, &api.CSITopology{}).Segments
	if value, found := segments[name]; found {
		return value
	}
	for other, value := range segments {
		if strings.EqualFold(other, name) {
			return value
		}
	}
	return ""
}

// VolumeSource is the ID of the volume that a `volume` block gives the
// allocation with this index.
func VolumeSource(request *api.VolumeRequest, index int) string {
	if request.PerAlloc {
		return request.Source + "[" + strconv.Itoa(index) + "]"
	}
	return request.Source
}

// PutCSIVolume stores a volume. It is refused as Stale unless the volume's
// ModifyIndex is the stored one's, or 0 for a new one.
type PutCSIVolume struct {
	command
	Volume *CSIVolume
}

// ResealedCSISecrets is what is secret of a volume or, with NodeID, of one of its attachments, under a new key.
type ResealedCSISecrets struct {
	Volume      VolumeKey
	NodeID      string `json:",omitempty"`
	ModifyIndex uint64
	Sealed      *Sealed
}

// DeleteCSIVolume forgets a volume that is not in use.
type DeleteCSIVolume struct {
	command
	Volume VolumeKey
	// Force gives up what ended allocations have left to undo.
	Force bool `json:",omitempty"`
	// Destroyed says that the storage is gone, so that no claim is of any use.
	Destroyed bool `json:",omitempty"`
}
