package rpc

import (
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// The life of a claim, with the methods of methods.go:
//
//  1. The placement reserves it.
//  2. The node calls ClaimVolume until it is granted. The leader records that the
//     volume may be mounted there, and has a controller publish it to the node.
//  3. The node stages and publishes. When the tasks have ended, it unpublishes,
//     and unstages unless another allocation there uses the volume.
//  4. The node calls UnclaimVolume until nothing is awaited, also if step 2 never
//     ended. The leader has a controller unpublish unless the node has another claim.
//  5. The node reports the allocation as released.
//
// A node that gives up in step 3 must not unclaim. It calls ReportVolumeTrouble
// and may release the allocation; the claim is kept, and the leader calls
// NodeDetachVolume whenever the node has a healthy plugin. A node that gives up
// in step 4 leaves the detach to the leader. Only of a node that is down does
// the leader drop claims unasked.

// CSIPollTime is the longest that the leader holds a call which waits.
const CSIPollTime = 20 * time.Second

// CSIWait is part of a call that waits, and of its answer. The leader answers
// when the wait is over, when its reason is not the caller's, or after
// CSIPollTime. So the caller shows each reason and calls again at once with it.
// The caller bounds the whole wait. An error of kind Invalid, NotFound or Conflict is
// final; after any other the caller pauses and calls again.
type CSIWait struct {
	// WaitingFor completes "Waiting for ...". In an answer, "" ends the wait.
	WaitingFor string `json:",omitempty"`
}

// CSIClaimRequest names one CSI `volume` block of an allocation on the calling node.
type CSIClaimRequest struct {
	AllocID string
	// Name is the block's label. The leader resolves source and per_alloc.
	Name string
	CSIWait
}

// CSIClaimResponse has a Mount once nothing is awaited.
type CSIClaimResponse struct {
	CSIWait
	Mount *CSIMount `json:",omitempty"`
}

// CSIMount is all that staging and publishing take.
type CSIMount struct {
	model.CSIHandle
	// Capability has the job's mount options laid over the volume's.
	Capability     model.CSICapability
	ReadOnly       bool              `json:",omitempty"`
	PublishContext map[string]string `json:",omitempty"`
	// Attachment tells this attach of the volume to the node from earlier ones. It is 0 if there is none.
	Attachment uint64 `json:",omitempty"`
	// OldestAttachment is the lowest Attachment that the node still has of the storage, through any volume.
	OldestAttachment uint64 `json:",omitempty"`
}

// CSIDrainRequest asks whether a controller may stop. It may not while an
// allocation anywhere is stopping with one of the plugin's volumes attached, or a
// detach is due, unless another healthy controller is meant to stay.
type CSIDrainRequest struct {
	PluginID string
	// AllocID is the controller's allocation.
	AllocID string
	CSIWait
}

// CSIDrainResponse says what a controller is still needed for.
type CSIDrainResponse struct {
	CSIWait
	// Patience is the longest stop sequence (shutdown delays plus kill_timeout)
	// among the awaited allocations. The caller's bound is that plus its unmount grace.
	Patience time.Duration `json:",omitempty"`
}

// CSITrouble becomes an event of the calling node, in the subsystem Storage.
type CSITrouble struct {
	Message string
}

// CSIResult is part of the answer to every call from the leader to a node. The
// node makes one attempt, within the call's context and a deadline of its own;
// the leader decides on retries. A node that has no such healthy plugin returns
// an error of kind Unavailable instead.
type CSIResult struct {
	// Code is "" for success, else the String of the plugin's gRPC status code.
	Code    string `json:",omitempty"`
	Message string `json:",omitempty"`
}

// Result gives access to the CSIResult of any answer.
func (r CSIResult) Result() CSIResult { return r }

// CSIValidateRequest is ValidateVolumeCapabilities. A plugin that does not confirm
// is reported as a success, with its message.
type CSIValidateRequest struct {
	model.CSIHandle
	Capabilities []model.CSICapability
	Parameters   map[string]string `json:",omitempty"`
}

// CSICreateRequest is CreateVolume.
type CSICreateRequest struct {
	PluginID           string
	Name               string
	MinBytes, MaxBytes int64
	Capabilities       []model.CSICapability
	Parameters         map[string]string       `json:",omitempty"`
	Secrets            map[string]string       `json:",omitempty"`
	Topologies         *api.CSITopologyRequest `json:",omitempty"`
	// At most one of these names the content, by the storage provider's ID.
	CloneID, SnapshotID string
}

// CSICreateResponse describes the new volume.
type CSICreateResponse struct {
	CSIResult
	ExternalID    string
	CapacityBytes int64
	Context       map[string]string  `json:",omitempty"`
	Topologies    []*api.CSITopology `json:",omitempty"`
}

// CSIAttachRequest is ControllerPublishVolume or, without Capability and
// ReadOnly, ControllerUnpublishVolume.
type CSIAttachRequest struct {
	model.CSIHandle
	ExternalNodeID string
	Capability     model.CSICapability `json:",omitzero"`
	// ReadOnly is set only for a controller that supports it.
	ReadOnly bool `json:",omitempty"`
}

// CSIAttachResponse answers ControllerPublishVolume.
type CSIAttachResponse struct {
	CSIResult
	PublishContext map[string]string `json:",omitempty"`
}

// CSIExpandRequest is ControllerExpandVolume, or NodeExpandVolume for each place
// where the node has published the volume. A node that has none answers success.
type CSIExpandRequest struct {
	model.CSIHandle
	MinBytes, MaxBytes int64
	Capability         model.CSICapability
}

// CSIExpandResponse gives the new size.
type CSIExpandResponse struct {
	CSIResult
	CapacityBytes         int64
	NodeExpansionRequired bool `json:",omitempty"`
}

// CSIListRequest is ListVolumes or ListSnapshots.
type CSIListRequest struct {
	PluginID   string
	MaxEntries int32             `json:",omitempty"`
	NextToken  string            `json:",omitempty"`
	Secrets    map[string]string `json:",omitempty"`
}

// CSIListResponse is one page of volumes or of snapshots.
type CSIListResponse struct {
	CSIResult
	Volumes   []*api.CSIVolumeExternalStub `json:",omitempty"`
	Snapshots []*api.CSISnapshot           `json:",omitempty"`
	NextToken string                       `json:",omitempty"`
}

// CSISnapshotRequest is CreateSnapshot, or DeleteSnapshot of SnapshotID.
type CSISnapshotRequest struct {
	PluginID         string
	SnapshotID       string            `json:",omitempty"`
	ExternalVolumeID string            `json:",omitempty"`
	Name             string            `json:",omitempty"`
	Parameters       map[string]string `json:",omitempty"`
	Secrets          map[string]string `json:",omitempty"`
}

// CSISnapshotResponse describes the new snapshot. The node fills ID,
// ExternalSourceVolumeID, SizeBytes, CreateTime (Unix seconds) and IsReady.
type CSISnapshotResponse struct {
	CSIResult
	Snapshot *api.CSISnapshot `json:",omitempty"`
}

// CSINodeDetachRequest has a node do step 3's unpublish and unstage for an
// allocation that has ended, and that the node may have forgotten. Success, also
// when nothing was mounted, ends the claim. A node refuses with Conflict while
// a task of the allocation may run.
type CSINodeDetachRequest struct {
	model.CSIHandle
	AllocID string
	// Name is the label of the `volume` block.
	Name       string
	Capability model.CSICapability
	ReadOnly   bool `json:",omitempty"`
}
