package volumes

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

// Lead has a worker for each chore. What is due is in the state, and
// every call may be repeated, so a new leader simply starts them all again.
func (s *Service) Lead(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	dismiss := map[control.VolumeCall]chan struct{}{}
	s.core.React(ctx, "volumes", func(view *state.View, _ time.Time) (time.Time, error) {
		due := map[control.VolumeCall]bool{}
		for _, chore := range control.DueVolumeCalls(view) {
			if due[chore] = true; dismiss[chore] == nil {
				dismissed := make(chan struct{})
				dismiss[chore] = dismissed
				workers.Go(func() { s.persist(ctx, chore, dismissed) })
			}
		}
		for chore, dismissed := range dismiss {
			if !due[chore] {
				close(dismissed)
				delete(dismiss, chore)
			}
		}
		return time.Time{}, nil
	})
}

// persist repeats a chore until it is dismissed. That never cuts a call short: the
// plugin would go on with it, and the volume's next call could overtake it.
func (s *Service) persist(ctx context.Context, chore control.VolumeCall, dismissed <-chan struct{}) {
	for pause := csiFirstPause; ; pause = min(2*pause, csiLongestPause) {
		if err := core.Recover(func() error { return s.doChore(ctx, chore) }); err != nil && ctx.Err() == nil {
			s.core.Logger().Warn("a call to a CSI plugin failed", "call", chore.Kind, "namespace", chore.Volume.Namespace, "volume", chore.Volume.ID, "node", chore.NodeID, "error", err)
		}
		select {
		case <-time.After(pause):
		case <-dismissed:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) doChore(ctx context.Context, chore control.VolumeCall) error {
	unlock, err := s.locks.lock(ctx, chore.Volume)
	if err != nil {
		return err
	}
	defer unlock()
	// A deposed leader must not undo what its successor has done.
	if err := s.core.ConfirmLeader(); err != nil {
		return err
	}
	view := s.core.View()
	if !slices.Contains(control.DueVolumeCalls(view), chore) {
		return nil
	}
	volume := view.CSIVolume(chore.Volume)
	switch chore.Kind {
	case control.Attach:
		return s.attach(ctx, view, volume, view.CSIAttachment(chore.Volume, chore.NodeID))
	case control.Detach:
		return s.detach(ctx, view, volume, view.CSIAttachment(chore.Volume, chore.NodeID))
	case control.Unmount:
		return s.unmount(ctx, volume, view.CSIClaim(chore.Claim))
	default:
		return s.expandOnNodes(ctx, volume)
	}
}

func (s *Service) attach(ctx context.Context, view *state.View, volume *model.CSIVolume, attachment *model.CSIAttachment) error {
	response, err := callController(ctx, s, volume.PluginID, rpc.ControllerPublishVolume, &model.CSIAttachRequest{
		CSIHandle: volume.CSIHandle, ExternalNodeID: attachment.ExternalNodeID, Capability: attachment.Capability,
		ReadOnly: attachment.ReadOnly && view.CSIPlugin(volume.PluginID).Controller.SupportsReadOnlyAttach,
	}, hide(volume.Secrets, attachment.Capability.MountFlags))
	if err != nil {
		return s.recordAttachment(attachment, nil, err)
	}
	return s.recordAttachment(attachment, response.PublishContext, nil)
}

func (s *Service) detach(ctx context.Context, view *state.View, volume *model.CSIVolume, attachment *model.CSIAttachment) error {
	for _, twin := range view.CSITwins(volume) {
		// The plugin knows one attachment, which the last of them undoes.
		if other := view.CSIAttachment(twin.VolumeKey, attachment.NodeID); other != nil && other.Stage != model.Detaching {
			return s.recordAttachment(attachment, nil, nil)
		}
	}
	_, err := callController(ctx, s, volume.PluginID, rpc.ControllerUnpublishVolume,
		&model.CSIAttachRequest{CSIHandle: volume.CSIHandle, ExternalNodeID: attachment.ExternalNodeID}, hide(volume.Secrets))
	// By the specification NotFound is no proof of a detach. It is taken for one
	// only where the machine may well be gone, or no attach is known to undo.
	node := view.Node(attachment.NodeID)
	if attachment.Refused && isFinal(err) || hasCode(err, "NotFound") && (!attachment.Confirmed || node == nil || !node.Ready()) {
		err = nil
	}
	return s.recordAttachment(attachment, nil, err)
}

func (s *Service) recordAttachment(attachment *model.CSIAttachment, publishContext map[string]string, failure error) error {
	cmd := &model.RecordCSIAttachment{
		Volume: attachment.Volume, NodeID: attachment.NodeID, CreateIndex: attachment.CreateIndex, Stage: attachment.Stage, PublishContext: publishContext,
	}
	if failure != nil {
		if cmd.Trouble, cmd.Final = failure.Error(), isFinal(failure); cmd.Trouble == attachment.Trouble {
			return failure
		}
	}
	_, err := s.core.Apply(cmd)
	return errors.Join(failure, err)
}

func (s *Service) unmount(ctx context.Context, volume *model.CSIVolume, claim *model.CSIClaim) error {
	_, err := callNode(ctx, s, claim.NodeID, rpc.NodeDetachVolume, &model.CSINodeDetachRequest{
		CSIHandle: volume.CSIHandle, AllocID: claim.AllocID, Name: claim.Name, Capability: claim.Capability, ReadOnly: claim.ReadOnly,
	}, hide(volume.Secrets, claim.Capability.MountFlags))
	if err == nil {
		_, err = s.core.Apply(&model.ReleaseCSIClaim{ClaimKey: claim.ClaimKey})
	}
	return err
}

// expandOnNodes grows the file system wherever it is mounted. If that is nowhere,
// it stays due. The caller holds the volume's lock.
func (s *Service) expandOnNodes(ctx context.Context, volume *model.CSIVolume) error {
	view := s.core.View()
	claims := control.NodesToExpand(view, volume)
	if !volume.NodeExpansionDue || len(claims) == 0 {
		return nil
	}
	var refusal error
	for _, claim := range claims {
		if info := view.Node(claim.NodeID).CSI.NodePlugin(volume.PluginID).Node; info == nil || !info.SupportsExpand {
			continue
		}
		_, err := callNode(ctx, s, claim.NodeID, rpc.NodeExpandVolume, &model.CSIExpandRequest{
			CSIHandle: volume.CSIHandle, MinBytes: volume.MinBytes, MaxBytes: volume.MaxBytes, Capability: claim.Capability,
		}, hide(volume.Secrets, claim.Capability.MountFlags))
		if isFinal(err) {
			refusal = err
		} else if err != nil {
			return err
		}
	}
	done := *volume
	done.NodeExpansionDue = false
	_, err := s.core.Apply(&model.PutCSIVolume{Volume: &done})
	return errors.Join(refusal, err)
}
