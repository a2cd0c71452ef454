package volumes

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

// longPoll runs check at each change, until it returns no reason to wait or another reason
// than the caller knows. After rpc.CSIPollTime it returns the known one.
func (s *Service) longPoll(ctx context.Context, known rpc.CSIWait, check func(*state.View) (waitingFor string, err error)) (rpc.CSIWait, error) {
	bounded, cancel := context.WithTimeout(ctx, rpc.CSIPollTime)
	defer cancel()
	for {
		view := s.core.Watch()
		waitingFor, err := check(view)
		if err != nil || waitingFor == "" || waitingFor != known.WaitingFor {
			return rpc.CSIWait{WaitingFor: waitingFor}, err
		}
		if view.Wait(bounded) != nil {
			return known, context.Cause(ctx)
		}
	}
}

func checkOwner(view *state.View, node *model.Node, key model.ClaimKey) error {
	alloc, claim := view.Alloc(key.AllocID), view.CSIClaim(key)
	if alloc != nil && alloc.NodeID != node.ID || claim != nil && claim.NodeID != node.ID {
		return model.Invalid.Errorf("allocation %s is not on node %s", model.ShortID(key.AllocID), model.ShortID(node.ID))
	}
	return nil
}

// claimVolume takes a claim for an allocation, and returns what the node needs to mount once the volume is attached.
func (s *Service) claimVolume(ctx context.Context, node *model.Node, request *rpc.CSIClaimRequest) (*rpc.CSIClaimResponse, error) {
	key, response := model.ClaimKey{AllocID: request.AllocID, Name: request.Name}, new(rpc.CSIClaimResponse)
	if err := checkOwner(s.core.View(), node, key); err != nil {
		return nil, err
	}
	var err error
	response.CSIWait, err = s.longPoll(ctx, request.CSIWait, func(view *state.View) (waitingFor string, err error) {
		claim, waitingFor, err := view.ClaimToTake(key)
		if err == nil && waitingFor == "" && (!claim.MayBeMounted() || view.CSIContextUnknown(claim)) {
			if err = s.takeClaim(ctx, claim); err != nil {
				return "", err
			}
			// The write has woken the first view, so a wait on that ends at once.
			view = s.core.View()
			if claim = view.CSIClaim(key); claim == nil {
				return "", model.Unavailable.Errorf("the claim has just ended")
			}
		}
		if err != nil || waitingFor != "" {
			return waitingFor, err
		}
		response.Mount, waitingFor, err = s.mountFor(view, claim)
		return waitingFor, err
	})
	return response, err
}

// takeClaim takes the volume's lock, so that it waits for a deletion under way. If
// the plugin attaches volumes, the attach takes the lock instead.
func (s *Service) takeClaim(ctx context.Context, claim *model.CSIClaim) error {
	if !s.core.View().CSIPlugin(claim.PluginID).Attaches() {
		ctx, cancel := context.WithTimeout(ctx, rpc.CSIPollTime)
		defer cancel()
		unlock, err := s.locks.lock(ctx, claim.Volume)
		if err != nil {
			return err
		}
		defer unlock()
	}
	_, err := s.core.Apply(&model.TakeCSIClaim{ClaimKey: claim.ClaimKey})
	return err
}

func (s *Service) mountFor(view *state.View, claim *model.CSIClaim) (mount *rpc.CSIMount, waitingFor string, err error) {
	volume, err := s.openVolume(view, claim.Volume)
	if err != nil {
		return nil, "", err
	}
	mount = &rpc.CSIMount{CSIHandle: volume.CSIHandle, Capability: volume.WithMountFlags(claim.Capability), ReadOnly: claim.ReadOnly}
	switch attachment := view.CSIAttachment(claim.Volume, claim.NodeID); {
	case attachment == nil:
	case attachment.Stage == model.Attached:
		if mount.PublishContext, err = s.keys.OpenPublishContext(view, attachment); err != nil {
			return nil, "", err
		}
		mount.Attachment, mount.OldestAttachment = attachment.CreateIndex, attachment.CreateIndex
		for _, other := range view.StorageAttachments(volume, claim.NodeID) {
			mount.OldestAttachment = min(mount.OldestAttachment, other.CreateIndex)
		}
	case attachment.Stage == model.AttachRefused:
		return nil, "", model.Invalid.Errorf("cannot attach volume %q: %s", claim.Volume.ID, attachment.Trouble)
	default:
		return nil, view.AttachmentWait(attachment), nil
	}
	return mount, "", nil
}

// unclaimVolume releases a claim, and waits for the detach that follows.
func (s *Service) unclaimVolume(ctx context.Context, node *model.Node, request *rpc.CSIClaimRequest) (*rpc.CSIWait, error) {
	key, view := model.ClaimKey{AllocID: request.AllocID, Name: request.Name}, s.core.View()
	if err := checkOwner(view, node, key); err != nil {
		return nil, err
	}
	if view.CSIClaim(key) != nil {
		if _, err := s.core.Apply(&model.ReleaseCSIClaim{ClaimKey: key}); err != nil {
			return nil, err
		}
	}
	// A lost allocation's detach waits for this node's report, so the node must not wait for the detach.
	alloc := view.Alloc(key.AllocID)
	if alloc == nil || alloc.Released() || !slices.Contains(alloc.CSIVolumes(), key.Name) {
		return &rpc.CSIWait{}, nil
	}
	wait, err := s.longPoll(ctx, request.CSIWait, func(view *state.View) (string, error) {
		if attachment := view.CSIAttachment(alloc.VolumeKey(key.Name), node.ID); attachment != nil && attachment.Stage == model.Detaching {
			return view.AttachmentWait(attachment), nil
		}
		return "", nil
	})
	return &wait, err
}

// awaitDetaches lets a stopping controller wait for the detaches that still need it.
func (s *Service) awaitDetaches(ctx context.Context, node *model.Node, request *rpc.CSIDrainRequest) (*rpc.CSIDrainResponse, error) {
	var maxWait time.Duration
	wait, err := s.longPoll(ctx, request.CSIWait, func(view *state.View) (string, error) {
		// No detach is sent to a plugin that the servers did not place there.
		if len(core.PluginTypes(view, node.ID, request.AllocID, request.PluginID)) == 0 {
			return "", nil
		}
		var due []*model.CSIAttachment
		if due, maxWait = control.DetachesAhead(view, request.PluginID, request.AllocID); len(due) == 0 {
			return "", nil
		}
		waitingFor := fmt.Sprintf("volume %q to be detached from node %s", due[0].Volume.ID, model.ShortID(due[0].NodeID))
		if len(due) > 1 {
			waitingFor += fmt.Sprintf(", and %d more", len(due)-1)
		}
		return waitingFor, nil
	})
	return &rpc.CSIDrainResponse{CSIWait: wait, Patience: maxWait}, err
}

func (s *Service) reportVolumeTrouble(_ context.Context, node *model.Node, trouble *rpc.CSITrouble) (*struct{}, error) {
	message := truncate(trouble.Message)
	if last := len(node.Events) - 1; last >= 0 && node.Events[last].Message == message {
		return &struct{}{}, nil
	}
	_, err := s.core.Apply(&model.RecordStorageEvent{NodeID: node.ID, Message: message})
	return &struct{}{}, err
}
