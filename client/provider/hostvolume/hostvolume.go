// Package hostvolume offers directories of the host to jobs, and mounts them into tasks.
package hostvolume

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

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
	s := &registry{Config: config, node: node, dynamic: map[string]model.HostVolume{}, owned: map[string]bool{}, users: map[string]provide.Alloc{}}
	if err := s.restore(); err != nil {
		return nil, err
	}
	return &provide.Provider{
		ID: ID, Title: "its host volumes", For: s.provision, AdoptNode: s.adopt,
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
	return &provide.Provision{Prepare: func(ctx context.Context, task string) error { return s.mount(ctx, alloc, task) }}
}

// statTimeout is how long a volume's directory may take to answer. That of a network file system may never.
const statTimeout = time.Minute

// stat is a variable for tests.
var stat = os.Stat

// checkPath fails unless the path exists, and calls slow after a second. A call that hangs is left behind, since nothing can end it.
func checkPath(ctx context.Context, path string, slow func()) error {
	defer time.AfterFunc(time.Second, slow).Stop()
	answer, stat := make(chan error, 1), stat
	go func() {
		_, err := stat(path)
		answer <- err
	}()
	select {
	case err := <-answer:
		return err
	case <-time.After(statTimeout):
		return fmt.Errorf("%s did not answer within %v", path, statTimeout)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *registry) mount(ctx context.Context, alloc provide.Alloc, task string) error {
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
		volume, offered := s.node.Facts().HostVolumes[source]
		if !offered || !volume.Adopted() && !volume.Serves(view.Alloc.Namespace, request) {
			return fmt.Errorf("this node no longer has the host volume %q", source)
		}
		if err := checkPath(ctx, volume.Path, func() { alloc.WaitFor(task, fmt.Sprintf("host volume %q to answer", source)) }); err != nil {
			return fmt.Errorf("host volume %q: %w", source, err)
		}
		destination, err := env.Expand(*wanted.Destination)
		if err != nil {
			return err
		}
		grant.Mounts = append(grant.Mounts, driver.Mount{
			HostPath: volume.Path, TaskPath: destination, ReadOnly: volume.ReadOnly || request.ReadOnly || *wanted.ReadOnly,
			Propagation: driver.Propagation(*wanted.PropagationMode), SELinuxLabel: *wanted.SELinuxLabel, Unowned: s.isUnowned(source),
		})
	}
	alloc.Grant(ID, task, grant)
	return nil
}
