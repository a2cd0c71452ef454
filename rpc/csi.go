package rpc

import "github.com/drover/drover/model"

// The leader serves these. model/csi_messages.go states the protocol.
const (
	// ClaimVolume waits until the volume is attached to the calling node.
	ClaimVolume Method[model.CSIClaimRequest, model.CSIClaimResponse] = "csi/claim"
	// UnclaimVolume says that the volume is unmounted, and waits for the detach.
	// It succeeds for a claim or an allocation that does not exist.
	UnclaimVolume Method[model.CSIClaimRequest, model.CSIWait] = "csi/unclaim"
	// AwaitDetaches waits until a controller is no longer needed.
	AwaitDetaches Method[model.CSIDrainRequest, model.CSIDrainResponse] = "csi/await-detaches"
	// ReportVolumeTrouble records a node event.
	ReportVolumeTrouble Method[model.CSITrouble, struct{}] = "csi/trouble"
)

// A node serves these with its controller plugin.
const (
	ControllerValidateVolume  Method[model.CSIValidateRequest, model.CSIResult]           = "csi/controller/validate"
	ControllerCreateVolume    Method[model.CSICreateRequest, model.CSICreateResponse]     = "csi/controller/create"
	ControllerDeleteVolume    Method[model.CSIHandle, model.CSIResult]                    = "csi/controller/delete"
	ControllerListVolumes     Method[model.CSIListRequest, model.CSIListResponse]         = "csi/controller/list"
	ControllerExpandVolume    Method[model.CSIExpandRequest, model.CSIExpandResponse]     = "csi/controller/expand"
	ControllerPublishVolume   Method[model.CSIAttachRequest, model.CSIAttachResponse]     = "csi/controller/publish"
	ControllerUnpublishVolume Method[model.CSIAttachRequest, model.CSIResult]             = "csi/controller/unpublish"
	ControllerCreateSnapshot  Method[model.CSISnapshotRequest, model.CSISnapshotResponse] = "csi/controller/snapshot-create"
	ControllerDeleteSnapshot  Method[model.CSISnapshotRequest, model.CSIResult]           = "csi/controller/snapshot-delete"
	ControllerListSnapshots   Method[model.CSIListRequest, model.CSIListResponse]         = "csi/controller/snapshot-list"
)

// A node serves these with its node plugin.
const (
	NodeExpandVolume Method[model.CSIExpandRequest, model.CSIExpandResponse] = "csi/node/expand"
	NodeDetachVolume Method[model.CSINodeDetachRequest, model.CSIResult]     = "csi/node/detach"
)
