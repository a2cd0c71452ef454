package model

// PutCSIVolume stores a volume. It is refused as Stale unless the volume's
// ModifyIndex is the stored one's, or 0 for a new one.
type PutCSIVolume struct {
	command
	Volume *CSIVolume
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
}

// DetachCSIVolume asks for a detach from a node that has no claim on the volume,
// whether or not it is known to be attached there.
type DetachCSIVolume struct {
	command
	Volume VolumeKey
	NodeID string
}

// RecordStorageEvent adds an event to a node.
type RecordStorageEvent struct {
	command
	NodeID  string
	Message string
}
