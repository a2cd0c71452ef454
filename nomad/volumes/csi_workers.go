package volumes

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

// Lead runs one worker for each plugin call that is due, until ctx ends. The state
// says what is due, and every call is idempotent, so a new leader just starts them all again.
func (s *Service) Lead(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	running := map[control.VolumeCall]context.CancelFunc{}
	s.core.React(ctx, "volumes", func(view *state.View, _ time.Time) (time.Time, error) {
		due := map[control.VolumeCall]bool{}
		for _, call := range control.DueVolumeCalls(view) {
			if due[call] = true; running[call] == nil {
				whileDue, stop := context.WithCancel(ctx)
				running[call] = stop
				workers.Go(func() { s.repeatCall(ctx, whileDue, call) })
			}
		}
		for call, stop := range running {
			if !due[call] {
				stop()
				delete(running, call)
			}
		}
		return time.Time{}, nil
	})
}

// repeatCall makes a call until whileDue ends. Only the end of the term cancels a call in
// flight: the plugin would go on with it, and the volume's next call could overtake it.
func (s *Service) repeatCall(term, whileDue context.Context, call control.VolumeCall) {
	for attempt := 0; ; attempt++ {
		if err := core.Recover(func() error { return s.makeCall(term, call) }); err != nil && term.Err() == nil {
			s.core.Logger().Warn("a call to a CSI plugin failed", "call", call.Kind, "namespace", call.Volume.Namespace, "volume", call.Volume.ID, "node", call.NodeID, "error", err)
		}
		if !retry.Sleep(whileDue, csiBackoff.Delay(attempt)) {
			return
		}
	}
}

// makeCall makes one attempt under the volume's lock, if the call is still due by then.
func (s *Service) makeCall(ctx context.Context, call control.VolumeCall) error {
	unlock, err := s.locks.lock(ctx, call.Volume)
	if err != nil {
		return err
	}
	defer unlock()
	// A deposed leader must not undo what its successor has done.
	if err := s.core.ConfirmLeader(); err != nil {
		return err
	}
	view := s.core.View()
	if !slices.Contains(control.DueVolumeCalls(view), call) {
		return nil
	}
	switch call.Kind {
	case control.Attach:
		return s.attach(ctx, view, view.CSIAttachment(call.Volume, call.NodeID))
	case control.Detach:
		return s.detach(ctx, view, view.CSIAttachment(call.Volume, call.NodeID))
	case control.Unmount:
		return s.unmount(ctx, view, view.CSIClaim(call.Claim))
	default:
		return s.expandOnNodes(ctx, call.Volume)
	}
}

func (s *Service) attach(ctx context.Context, view *state.View, attachment *model.CSIAttachment) error {
	volume, err := s.openVolume(view, attachment.Volume)
	if err != nil {
		return err
	}
	capability := volume.WithMountFlags(attachment.Capability)
	response, err := callController(ctx, s, volume.PluginID, rpc.ControllerPublishVolume, &rpc.CSIAttachRequest{
		CSIHandle: volume.CSIHandle, ExternalNodeID: attachment.ExternalNodeID, Capability: capability,
		ReadOnly: attachment.ReadOnly && view.CSIPlugin(volume.PluginID).Controller.SupportsReadOnlyAttach,
	}, newRedactor(volume.Secrets, capability.MountFlags))
	if err != nil {
		return s.recordAttachment(attachment, nil, err)
	}
	return s.recordAttachment(attachment, response.PublishContext, nil)
}

func (s *Service) detach(ctx context.Context, view *state.View, attachment *model.CSIAttachment) error {
	volume, err := s.openVolume(view, attachment.Volume)
	if err != nil {
		return err
	}
	for _, other := range view.StorageAttachments(volume, attachment.NodeID) {
		// Volumes with the same external ID share one attachment in the plugin. Only the last of them detaches.
		if other.Volume != attachment.Volume && (other.Stage != model.Detaching || control.ReturnedWithMount(view, other)) {
			return s.recordAttachment(attachment, nil, nil)
		}
	}
	_, err = callController(ctx, s, volume.PluginID, rpc.ControllerUnpublishVolume,
		&rpc.CSIAttachRequest{CSIHandle: volume.CSIHandle, ExternalNodeID: attachment.ExternalNodeID}, newRedactor(volume.Secrets))
	// Plugins answer NotFound for a volume that is detached already, and would do so for ever. Nothing
	// is mounted by now, so if it is still attached, the worst that follows is a refused attach.
	if hasCode(err, "NotFound") && attachment.Confirmed {
		s.core.Logger().Warn("taking a volume for detached, since its plugin does not find it", "namespace", volume.Namespace, "volume", volume.ID, "node", attachment.NodeID, "error", err)
	}
	if attachment.Refused && isFinal(err) || hasCode(err, "NotFound") {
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
	return errors.Join(failure, s.keys.SealPublishContext(cmd, func(sealed *model.RecordCSIAttachment) error {
		_, err := s.core.Apply(sealed)
		return err
	}))
}

func (s *Service) unmount(ctx context.Context, view *state.View, claim *model.CSIClaim) error {
	volume, err := s.openVolume(view, claim.Volume)
	if err != nil {
		return err
	}
	_, err = callNode(ctx, s, claim.NodeID, rpc.NodeDetachVolume, &rpc.CSINodeDetachRequest{
		CSIHandle: volume.CSIHandle, AllocID: claim.AllocID, Name: claim.Name, Capability: claim.Capability, ReadOnly: claim.ReadOnly,
	}, newRedactor(volume.Secrets, volume.MountFlags, claim.Capability.MountFlags))
	if err == nil {
		_, err = s.core.Apply(&model.ReleaseCSIClaim{ClaimKey: claim.ClaimKey})
	}
	return err
}

// expandOnNodes grows the file system wherever it is mounted. If that is nowhere,
// it stays due. The caller holds the volume's lock.
func (s *Service) expandOnNodes(ctx context.Context, key model.VolumeKey) error {
	view := s.core.View()
	volume, err := s.openVolume(view, key)
	if err != nil {
		return err
	}
	claims := control.NodesToExpand(view, volume)
	if !volume.NodeExpansionDue || len(claims) == 0 {
		return nil
	}
	var refusal error
	for _, claim := range claims {
		if info := view.Node(claim.NodeID).CSI.NodePlugin(volume.PluginID).Node; info == nil || !info.SupportsExpand {
			continue
		}
		_, err := callNode(ctx, s, claim.NodeID, rpc.NodeExpandVolume, &rpc.CSIExpandRequest{
			CSIHandle: volume.CSIHandle, MinBytes: volume.MinBytes, MaxBytes: volume.MaxBytes, Capability: volume.WithMountFlags(claim.Capability),
		}, newRedactor(volume.Secrets, volume.MountFlags, claim.Capability.MountFlags))
		if isFinal(err) {
			refusal = err
		} else if err != nil {
			return err
		}
	}
	done := *volume
	done.NodeExpansionDue = false
	return errors.Join(refusal, s.storeVolume(&done))
}
