package model

import (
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
