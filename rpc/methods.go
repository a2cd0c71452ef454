package rpc

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// ResolveToken is served by the leader. The error for a bad token is of kind Denied.
const ResolveToken Method[model.GrantRequest, model.Grant] = "acl/resolve"

// SignIdentity is served by the leader.
const SignIdentity Method[IdentityRequest, SignedIdentity] = "identity/sign"

// VerifyIdentity is served by the leader. The error for a bad token is of kind Denied.
const VerifyIdentity Method[IdentityToken, model.WorkloadClaims] = "identity/verify"

// A node serves these. The first returns the volume as the node offers it.
const (
	OfferHostVolume  Method[model.DynamicVolume, model.HostVolume] = "host-volume/offer"
	RemoveHostVolume Method[model.DynamicVolume, struct{}]         = "host-volume/remove"
)

const (
	// AwaitWithdrawal is served by the leader. It returns once the catalog lists none of the registrations.
	AwaitWithdrawal Method[model.ServiceIDs, struct{}] = "services/await-withdrawal"
	// AllocChecks is served by a client. It takes an allocation's ID.
	AllocChecks Method[string, api.AllocCheckStatuses] = "services/checks"
)

// The leader serves these. rpc/csi_messages.go states the protocol.
const (
	// ClaimVolume waits until the volume is attached to the calling node.
	ClaimVolume Method[CSIClaimRequest, CSIClaimResponse] = "csi/claim"
	// UnclaimVolume says that the volume is unmounted, and waits for the detach.
	// It succeeds for a claim or an allocation that does not exist.
	UnclaimVolume Method[CSIClaimRequest, CSIWait] = "csi/unclaim"
	// AwaitDetaches waits until a controller is no longer needed.
	AwaitDetaches Method[CSIDrainRequest, CSIDrainResponse] = "csi/await-detaches"
	// ReportVolumeTrouble records a node event.
	ReportVolumeTrouble Method[CSITrouble, struct{}] = "csi/trouble"
)

// A node serves these with its controller plugin.
const (
	ControllerValidateVolume  Method[CSIValidateRequest, CSIResult]           = "csi/controller/validate"
	ControllerCreateVolume    Method[CSICreateRequest, CSICreateResponse]     = "csi/controller/create"
	ControllerDeleteVolume    Method[model.CSIHandle, CSIResult]              = "csi/controller/delete"
	ControllerListVolumes     Method[CSIListRequest, CSIListResponse]         = "csi/controller/list"
	ControllerExpandVolume    Method[CSIExpandRequest, CSIExpandResponse]     = "csi/controller/expand"
	ControllerPublishVolume   Method[CSIAttachRequest, CSIAttachResponse]     = "csi/controller/publish"
	ControllerUnpublishVolume Method[CSIAttachRequest, CSIResult]             = "csi/controller/unpublish"
	ControllerCreateSnapshot  Method[CSISnapshotRequest, CSISnapshotResponse] = "csi/controller/snapshot-create"
	ControllerDeleteSnapshot  Method[CSISnapshotRequest, CSIResult]           = "csi/controller/snapshot-delete"
	ControllerListSnapshots   Method[CSIListRequest, CSIListResponse]         = "csi/controller/snapshot-list"
)

// A node serves these with its node plugin.
const (
	NodeExpandVolume Method[CSIExpandRequest, CSIExpandResponse] = "csi/node/expand"
	NodeDetachVolume Method[CSINodeDetachRequest, CSIResult]     = "csi/node/detach"
)
