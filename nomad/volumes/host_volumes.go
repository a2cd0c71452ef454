package volumes

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
	"github.com/drover/drover/scheduler/constraint"
)

// hostVolumeTimeout leaves time to delete a large directory.
const hostVolumeTimeout = 5 * time.Minute

// PutHostVolume creates, registers or updates a dynamic host volume. It is stored before its
// node is called, so that a crash cannot leave a directory without a record.
func (s *Service) PutHostVolume(ctx context.Context, volume *model.DynamicVolume) (*model.DynamicVolume, error) {
	view := s.core.View()
	stored, err := mergeWithStored(view, volume)
	if err == nil {
		err = validate.HostVolume(volume)
	}
	if err == nil {
		err = placeHostVolume(view, volume, stored == nil)
	}
	if err == nil && stored == nil {
		err = s.storeHostVolume(volume)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hostVolumeTimeout)
	defer cancel()
	offered, err := rpc.OfferHostVolume.Call(ctx, s.core.NodeInvoker(volume.NodeID), volume)
	switch {
	case err == nil:
		volume.HostPath = offered.Path
		err = s.storeHostVolume(volume)
		return s.core.View().DynamicVolume(volume.ID), err
	case stored != nil:
		return nil, err
	case model.KindOf(err) == model.Invalid:
		_, deleteErr := s.core.Apply(&model.DeleteDynamicVolume{ID: volume.ID})
		return nil, errors.Join(err, deleteErr)
	}
	return nil, model.Unavailable.Errorf("volume %s stays pending, so delete it or try again with that ID: %v", volume.ID, err)
}

func (s *Service) storeHostVolume(volume *model.DynamicVolume) error {
	outcome, err := s.core.Apply(&model.PutDynamicVolume{Volume: model.Copy(volume)})
	volume.ModifyIndex = outcome.Index
	return err
}

// mergeWithStored gives a new volume its ID. For an update it checks the fields
// that cannot change, and returns the stored volume.
func mergeWithStored(view *state.View, volume *model.DynamicVolume) (*model.DynamicVolume, error) {
	volume.State, volume.Allocations, volume.ModifyIndex = "", nil, 0
	if volume.PluginID != "" {
		volume.HostPath = "" // the node chooses it, and deletes what it names
	}
	if volume.ID == "" {
		volume.ID = model.DeriveID(rand.Text())
		return nil, nil
	}
	stored := view.DynamicVolume(volume.ID)
	if stored == nil || stored.Namespace != volume.Namespace {
		return nil, model.NotFound.Errorf("cannot update volume %q: it does not exist in namespace %q", volume.ID, volume.Namespace)
	}
	volume.NodeID, volume.ModifyIndex = cmp.Or(volume.NodeID, stored.NodeID), stored.ModifyIndex
	if volume.Name != stored.Name || volume.NodeID != stored.NodeID || volume.PluginID != stored.PluginID {
		return nil, model.Invalid.Errorf("the name, node and plugin of volume %s cannot change", volume.ID)
	}
	users := view.DynamicVolumeUsers(stored)
	if len(users) > 0 && volume.PluginID == "" && volume.HostPath != stored.HostPath {
		return nil, errVolumeInUse(stored, users)
	}
	return stored, nil
}

func errVolumeInUse(volume *model.DynamicVolume, users []*model.Allocation) error {
	return model.Conflict.Errorf("volume %s is in use by allocation %s of job %q", volume.ID, model.ShortID(users[0].ID), users[0].JobID)
}

func placeHostVolume(view *state.View, volume *model.DynamicVolume, isNew bool) error {
	nodes := slices.DeleteFunc(view.Nodes(), func(node *model.Node) bool {
		if volume.NodeID != "" && node.ID != volume.NodeID {
			return true
		}
		inPool := volume.NodePool == "" || volume.NodePool == api.NodePoolAll || volume.NodePool == node.Pool
		return !inPool || isNew && !constraint.MeetsAll(node, volume.Constraints) || volume.NodeID == "" && !node.Schedulable()
	})
	free := slices.DeleteFunc(slices.Clone(nodes), func(node *model.Node) bool { return view.HostVolumeNameTaken(node, volume) })
	switch {
	case len(nodes) == 0:
		return model.Invalid.Errorf("could not place volume %q: no ready node meets its node_id, node_pool and constraints", volume.Name)
	case len(free) == 0:
		return model.Conflict.Errorf("could not place volume %q: each of the %d suitable nodes already has a volume of that name", volume.Name, len(nodes))
	}
	node := free[mathrand.IntN(len(free))]
	if node.Unswapped {
		return model.ErrUnswapped(node)
	}
	volume.NodeID, volume.NodePool = node.ID, node.Pool
	return nil
}

// DeleteHostVolume has the node destroy a volume that it created, or forget one that was
// registered. With force, the record is deleted even if the node is down.
func (s *Service) DeleteHostVolume(ctx context.Context, volume *model.DynamicVolume, force bool) (model.Outcome, error) {
	view := s.core.View()
	if users := view.DynamicVolumeUsers(volume); len(users) > 0 {
		return model.Outcome{}, errVolumeInUse(volume, users)
	}
	if err := checkNoVolumeWithin(view.Node(volume.NodeID), volume); err != nil {
		return model.Outcome{}, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hostVolumeTimeout)
	defer cancel()
	_, err := rpc.RemoveHostVolume.Call(ctx, s.core.NodeInvoker(volume.NodeID), volume)
	if node := view.Node(volume.NodeID); err != nil && (node == nil || !node.Ready()) {
		if !force {
			return model.Outcome{}, model.Unavailable.Errorf("node %s cannot be reached; -force forgets the volume and leaves its data", model.ShortID(volume.NodeID))
		}
	} else if err != nil {
		return model.Outcome{}, err
	}
	return s.core.Apply(&model.DeleteDynamicVolume{ID: volume.ID})
}

// checkNoVolumeWithin keeps the deletion of a created directory from taking another volume's data along.
func checkNoVolumeWithin(node *model.Node, volume *model.DynamicVolume) error {
	if volume.PluginID == "" || volume.HostPath == "" || node == nil || !node.Ready() {
		return nil
	}
	for _, other := range node.HostVolumes {
		if other.ID != volume.ID && strings.HasPrefix(path.Clean(other.Path)+"/", path.Clean(volume.HostPath)+"/") {
			return model.Conflict.Errorf("another host volume of node %s has the path %s, and would lose its data too; remove that one first", model.ShortID(node.ID), other.Path)
		}
	}
	return nil
}
