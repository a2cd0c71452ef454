package volumes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

// detachTimeout is how long an operator's detach waits. The leader keeps trying after that.
const detachTimeout = time.Minute

// lockVolume takes a volume's lock for an operator's request. It fails on a follower.
func (s *Service) lockVolume(ctx context.Context, key model.VolumeKey) (unlock func(), err error) {
	if !s.core.Leading() {
		return nil, model.ErrNoLeader
	}
	ctx, cancel := context.WithTimeout(ctx, csiCallTimeout)
	defer cancel()
	return s.locks.lock(ctx, key)
}

// checkController fails unless the plugin has a healthy controller with a capability.
func checkController(view *state.View, pluginID, what string, can func(*api.CSIControllerInfo) bool) error {
	switch plugin := view.CSIPlugin(pluginID); {
	case plugin == nil:
		return model.Invalid.Errorf("no CSI plugin named: %s could be found", pluginID)
	case plugin.Controller == nil:
		return model.Invalid.Errorf("CSI plugin %q has no healthy controller, which is needed for %s", pluginID, what)
	case !can(plugin.Controller):
		return model.Invalid.Errorf("CSI plugin %q does not support %s", pluginID, what)
	}
	return nil
}

func createsVolumes(c *api.CSIControllerInfo) bool { return c.SupportsCreateDelete }

// CSIRegistration is a volume that was stored, and what its operator should know about it.
type CSIRegistration struct {
	Volume   *model.CSIVolume
	Warnings []string
}

// RegisterCSIVolume records storage that exists, or updates the record.
func (s *Service) RegisterCSIVolume(ctx context.Context, spec *api.CSIVolume) (*CSIRegistration, error) {
	return s.putCSIVolume(ctx, spec, func(view *state.View, r *CSIRegistration) error {
		volume := r.Volume
		if volume.ExternalID == "" {
			return model.Invalid.Errorf("volume %q: external_id is required to register a volume", volume.ID)
		}
		if request := volume.RequestedTopologies; request != nil {
			volume.Topologies = request.Required
		}
		return s.validateCSIVolume(ctx, view, r)
	})
}

// CreateCSIVolume has the plugin make storage, or updates a volume that exists.
// A plugin knows a volume by its name, so a call that was cut short can be repeated.
func (s *Service) CreateCSIVolume(ctx context.Context, spec *api.CSIVolume) (*CSIRegistration, error) {
	return s.putCSIVolume(ctx, spec, func(view *state.View, r *CSIRegistration) error {
		volume := r.Volume
		if err := checkController(view, volume.PluginID, "creating volumes", createsVolumes); err != nil {
			return err
		}
		// Two volumes of one name would be the same storage.
		for other := range view.CSIVolumesByPrefix(api.AllNamespacesNamespace, "") {
			if other.Created && other.PluginID == volume.PluginID && other.Name == volume.Name {
				return model.Conflict.Errorf("plugin %q already has a volume named %q, and would return that one; choose another name", volume.PluginID, volume.Name)
			}
		}
		made, err := callControllerWithRetry(ctx, s, volume.PluginID, rpc.ControllerCreateVolume, &rpc.CSICreateRequest{
			PluginID: volume.PluginID, Name: volume.Name, MinBytes: volume.MinBytes, MaxBytes: volume.MaxBytes,
			Capabilities: volume.AllCapabilities(), Parameters: volume.Parameters, Secrets: volume.Secrets,
			Topologies: volume.RequestedTopologies, CloneID: volume.CloneID, SnapshotID: volume.SnapshotID,
		}, newRedactor(volume.Secrets, volume.MountFlags))
		if err != nil {
			return fmt.Errorf("cannot create volume %q: %w", volume.ID, err)
		}
		volume.ExternalID, volume.CapacityBytes, volume.Context, volume.Topologies = made.ExternalID, made.CapacityBytes, made.Context, made.Topologies
		volume.Created = true
		return nil
	})
}

func (s *Service) putCSIVolume(ctx context.Context, spec *api.CSIVolume, prepareNew func(*state.View, *CSIRegistration) error) (*CSIRegistration, error) {
	volume, err := validate.CSIVolume(spec)
	if err != nil {
		return nil, err
	}
	unlock, err := s.lockVolume(ctx, volume.VolumeKey)
	if err != nil {
		return nil, err
	}
	defer unlock()
	view, r := s.core.View(), &CSIRegistration{Volume: volume}
	switch stored := view.CSIVolume(volume.VolumeKey); {
	case view.Namespace(volume.Namespace) == nil:
		err = model.Invalid.Errorf("volume %q is in nonexistent namespace %q", volume.ID, volume.Namespace)
	case view.CSIPlugin(volume.PluginID) == nil:
		err = model.Invalid.Errorf("no CSI plugin named: %s could be found", volume.PluginID)
	case stored == nil:
		err = prepareNew(view, r)
	default:
		err = s.updateCSIVolume(ctx, view, stored, r)
	}
	if err != nil {
		return nil, err
	}
	if err := s.storeVolume(r.Volume); err != nil {
		return nil, err
	}
	// A deregistration does not wait for the lock, which a plugin that hangs may hold.
	if volume = s.core.View().CSIVolume(volume.VolumeKey); volume == nil {
		return nil, model.Conflict.Errorf("volume %q was deregistered meanwhile", spec.ID)
	}
	if err := s.expandOnNodes(ctx, volume.VolumeKey); err != nil {
		return nil, fmt.Errorf("volume %q has grown, but its file system has not: %w", volume.ID, err)
	}
	if len(view.CSITwins(volume)) > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("volume %q has the external_id of another volume; the access mode limits the users of both together", volume.ID))
	}
	r.Volume = cmp.Or(s.core.View().CSIVolume(volume.VolumeKey), volume)
	return r, nil
}

func (s *Service) validateCSIVolume(ctx context.Context, view *state.View, r *CSIRegistration) error {
	volume := r.Volume
	if view.CSIPlugin(volume.PluginID).Controller == nil {
		return nil
	}
	answer, err := callControllerWithRetry(ctx, s, volume.PluginID, rpc.ControllerValidateVolume,
		&rpc.CSIValidateRequest{CSIHandle: volume.CSIHandle, Capabilities: volume.AllCapabilities(), Parameters: volume.Parameters},
		newRedactor(volume.Secrets, volume.MountFlags))
	if err != nil && !hasCode(err, "Unimplemented") {
		return fmt.Errorf("cannot validate volume %q: %w", volume.ID, err)
	}
	if err == nil && answer.Message != "" {
		s.core.Logger().Warn("a CSI plugin did not confirm a volume's capabilities", "namespace", volume.Namespace, "volume", volume.ID, "message", answer.Message)
		r.Warnings = append(r.Warnings, fmt.Sprintf("plugin %q did not confirm the capabilities of volume %q: %s", volume.PluginID, volume.ID, answer.Message))
	}
	return nil
}

// updateCSIVolume replaces the volume that is wanted with the stored one, changed to match.
func (s *Service) updateCSIVolume(ctx context.Context, view *state.View, stored *model.CSIVolume, r *CSIRegistration) error {
	wanted := r.Volume
	stored, err := s.keys.OpenVolume(view, stored)
	if err != nil {
		return err
	}
	if err := checkVolumeUpdate(stored, wanted, view.CSIClaimsByVolume(stored.VolumeKey)); err != nil {
		return model.Invalid.Errorf("volume %q: %v", stored.ID, err)
	}
	volume := *stored
	r.Volume = &volume
	volume.Capabilities, volume.FSType, volume.MountFlags = wanted.Capabilities, wanted.FSType, wanted.MountFlags
	volume.Secrets, volume.MinBytes, volume.MaxBytes = wanted.Secrets, wanted.MinBytes, wanted.MaxBytes
	if !stored.Created {
		volume.Name = wanted.Name
	}
	if len(wanted.Context) > 0 {
		volume.Context = wanted.Context
	}
	if model.Hash(volume.AllCapabilities()) != model.Hash(stored.AllCapabilities()) {
		if err := s.validateCSIVolume(ctx, view, r); err != nil {
			return err
		}
	}
	if volume.MinBytes <= cmp.Or(stored.CapacityBytes, stored.MinBytes) {
		return nil
	}
	if err := checkController(view, volume.PluginID, "expanding volumes", func(c *api.CSIControllerInfo) bool { return c.SupportsExpand }); err != nil {
		return err
	}
	grown, err := callControllerWithRetry(ctx, s, volume.PluginID, rpc.ControllerExpandVolume,
		&rpc.CSIExpandRequest{CSIHandle: volume.CSIHandle, MinBytes: volume.MinBytes, MaxBytes: volume.MaxBytes, Capability: volume.AllCapabilities()[0]},
		newRedactor(volume.Secrets, volume.MountFlags))
	if err != nil {
		return fmt.Errorf("cannot expand volume %q: %w", volume.ID, err)
	}
	volume.CapacityBytes, volume.NodeExpansionDue = grown.CapacityBytes, stored.NodeExpansionDue || grown.NodeExpansionRequired
	return nil
}

func checkVolumeUpdate(stored, wanted *model.CSIVolume, claims []*model.CSIClaim) error {
	for _, field := range []struct {
		name    string
		changed bool
	}{
		{"plugin_id", wanted.PluginID != stored.PluginID},
		{"external_id", wanted.ExternalID != "" && wanted.ExternalID != stored.ExternalID},
		{"name", stored.Created && wanted.Name != wanted.ID && wanted.Name != stored.Name},
		{"clone_id", wanted.CloneID != "" && wanted.CloneID != stored.CloneID},
		{"snapshot_id", wanted.SnapshotID != "" && wanted.SnapshotID != stored.SnapshotID},
		{"parameters", len(wanted.Parameters) > 0 && !maps.Equal(wanted.Parameters, stored.Parameters)},
		{"topology_request", wanted.RequestedTopologies != nil && model.Hash(wanted.RequestedTopologies) != model.Hash(stored.RequestedTopologies)},
	} {
		if field.changed {
			return fmt.Errorf("%s cannot be changed", field.name)
		}
	}
	if wanted.MaxBytes != 0 && wanted.MaxBytes < stored.CapacityBytes {
		return fmt.Errorf("capacity_max (%d bytes) is below the volume's size (%d bytes), and volumes cannot shrink", wanted.MaxBytes, stored.CapacityBytes)
	}
	for _, claim := range claims {
		if !wanted.Offers(claim.Capability) {
			return fmt.Errorf("the capability %s, %s cannot be removed while %s uses it", claim.Capability.AccessMode, claim.Capability.AttachmentMode, claim.Holder())
		}
		if wanted.FSType != stored.FSType || !slices.Equal(wanted.MountFlags, stored.MountFlags) {
			return fmt.Errorf("mount_options cannot be changed while %s uses the volume", claim.Holder())
		}
	}
	return nil
}

// DeregisterCSIVolume forgets a volume, and leaves its storage alone.
func (s *Service) DeregisterCSIVolume(key model.VolumeKey, force bool) (model.Outcome, error) {
	return s.core.Apply(&model.DeleteCSIVolume{Volume: key, Force: force})
}

// DeleteCSIVolume has the plugin destroy the storage, and forgets the volume. The
// given secrets override the volume's own.
func (s *Service) DeleteCSIVolume(ctx context.Context, key model.VolumeKey, secrets map[string]string) (model.Outcome, error) {
	unlock, err := s.lockVolume(ctx, key)
	if err != nil {
		return model.Outcome{}, err
	}
	defer unlock()
	view := s.core.View()
	volume, err := s.openVolume(view, key)
	if err != nil {
		return model.Outcome{}, err
	}
	if err := cmp.Or(view.CheckCSIVolumeUnused(key, false), checkController(view, volume.PluginID, "deleting volumes", createsVolumes)); err != nil {
		return model.Outcome{}, err
	}
	if len(view.CSITwins(volume)) > 0 {
		return model.Outcome{}, model.Conflict.Errorf("another volume is registered with the external_id of %q, and would lose its data too; deregister all but one first", key.ID)
	}
	handle := volume.CSIHandle
	handle.Secrets = mergeSecrets(volume.Secrets, secrets)
	if _, err := callControllerWithRetry(ctx, s, volume.PluginID, rpc.ControllerDeleteVolume, &handle, newRedactor(handle.Secrets)); err != nil && !hasCode(err, "NotFound") {
		return model.Outcome{}, fmt.Errorf("cannot delete volume %q: %w", key.ID, err)
	}
	return s.core.Apply(&model.DeleteCSIVolume{Volume: key, Destroyed: true})
}

func mergeSecrets(base, overrides map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, overrides)
	return all
}

// DetachCSIVolume unmounts what ended allocations have left on a node, detaches the
// volume from it, and waits for that. It takes no volume from a running allocation.
func (s *Service) DetachCSIVolume(ctx context.Context, key model.VolumeKey, nodeID string) (model.Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, detachTimeout)
	defer cancel()
	if err := s.unmountAbandoned(ctx, key, nodeID); err != nil {
		return model.Outcome{}, err
	}
	outcome, err := s.core.Apply(&model.DetachCSIVolume{Volume: key, NodeID: nodeID})
	for err == nil {
		view := s.core.Watch()
		attachment := view.CSIAttachment(key, nodeID)
		if attachment == nil || attachment.Stage != model.Detaching {
			break
		}
		if len(view.CSIControllers(attachment.PluginID)) == 0 || view.Wait(ctx) != nil {
			err = fmt.Errorf("the servers keep trying, and are waiting for %s", view.AttachmentWait(attachment))
		}
	}
	return outcome, err
}

func (s *Service) unmountAbandoned(ctx context.Context, key model.VolumeKey, nodeID string) error {
	unlock, err := s.lockVolume(ctx, key)
	if err != nil {
		return err
	}
	defer unlock()
	view := s.core.View()
	for _, claim := range view.CSIMounts(key, nodeID) {
		if claim.Stage != model.ClaimAbandoned {
			return model.Conflict.Errorf("volume %q is in use on node %s by %s; stop that first", key.ID, model.ShortID(nodeID), claim.Holder())
		}
		if err := s.unmount(ctx, view, claim); err != nil {
			return fmt.Errorf("volume %q may still be mounted for %s, and cannot be unmounted: %w", key.ID, claim.Holder(), err)
		}
	}
	return checkNoTwinMounted(view, key, nodeID)
}

func checkNoTwinMounted(view *state.View, key model.VolumeKey, nodeID string) error {
	volume := view.CSIVolume(key)
	if volume == nil {
		return state.ErrNoVolume(key)
	}
	for _, twin := range view.CSITwins(volume) {
		if mounts := view.CSIMounts(twin.VolumeKey, nodeID); len(mounts) > 0 {
			return model.Conflict.Errorf("volume %q stays attached to node %s for %s", key.ID, model.ShortID(nodeID), mounts[0].HolderSeenFrom(key))
		}
	}
	return nil
}
