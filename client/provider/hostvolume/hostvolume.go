// Package hostvolume offers directories of the host to jobs, and mounts them into tasks.
package hostvolume

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// ID is the provider's ID.
const ID = "host-volumes"

// Config is the client's part in host volumes.
type Config struct {
	Static map[string]model.HostVolume
	// Dir is where the mkdir plugin makes its directories.
	Dir string
}

// Provider returns the provider of host volumes. Each static one must exist.
func Provider(node *provide.Node, config Config) (*provide.Provider, error) {
	for _, volume := range slices.Sorted(maps.Keys(config.Static)) {
		if _, err := os.Stat(config.Static[volume].Path); err != nil {
			return nil, fmt.Errorf("host_volume %q: %w", volume, err)
		}
	}
	s := &registry{Config: config, node: node, dynamic: map[string]model.HostVolume{}, users: map[string]provide.Alloc{}}
	if err := s.restore(); err != nil {
		return nil, err
	}
	return &provide.Provider{
		ID: ID, Title: "its host volumes", For: s.provision,
		Methods: map[string]rpc.Invoker{
			string(rpc.OfferHostVolume):  rpc.OfferHostVolume.Serve(s.offer),
			string(rpc.RemoveHostVolume): rpc.RemoveHostVolume.Serve(s.remove),
		},
	}, nil
}

func (s *registry) provision(alloc provide.Alloc) *provide.Provision {
	if len(alloc.Look().Alloc.Group().HostVolumes) == 0 {
		return nil
	}
	s.trackUser(alloc)
	return &provide.Provision{Prepare: func(_ context.Context, task string) error { return mount(s.node, alloc, task) }}
}

func mount(node *provide.Node, alloc provide.Alloc, task string) error {
	view := alloc.Look()
	env, err := alloc.Env(task)
	if err != nil {
		return err
	}
	var grant provide.Grant
	for _, wanted := range view.Task(task).VolumeMounts {
		request := view.Alloc.TaskGroup().Volumes[*wanted.Volume]
		if request.Type != api.CSIVolumeTypeHost {
			continue
		}
		source := model.VolumeSource(request, view.Alloc.Index)
		volume, offered := node.Facts().HostVolumes[source]
		if !offered || !volume.Serves(view.Alloc.Namespace, request) {
			return fmt.Errorf("this node no longer has the host volume %q", source)
		}
		if _, err := os.Stat(volume.Path); err != nil {
			return fmt.Errorf("host volume %q: %w", source, err)
		}
		destination, err := env.Expand(*wanted.Destination)
		if err != nil {
			return err
		}
		grant.Mounts = append(grant.Mounts, driver.Mount{
			HostPath: volume.Path, TaskPath: destination, ReadOnly: volume.ReadOnly || request.ReadOnly || *wanted.ReadOnly,
			Propagation: driver.Propagation(*wanted.PropagationMode), SELinuxLabel: *wanted.SELinuxLabel,
		})
	}
	alloc.Grant(ID, task, grant)
	return nil
}
