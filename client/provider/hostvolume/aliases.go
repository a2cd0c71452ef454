package hostvolume

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// aliasTimeout keeps another volume's mount that hangs from holding up a registration.
const aliasTimeout = 5 * time.Second

// checkNoAlias refuses a new path that leads, by a link or a bind mount, to the directory of another volume,
// if one of the two has a single writer. The servers can tell one directory only by its path.
func (s *registry) checkNoAlias(ctx context.Context, spec *model.DynamicVolume) error {
	s.mu.Lock()
	others := maps.Clone(s.dynamic)
	s.mu.Unlock()
	if known := others[spec.Name]; known.ID == spec.ID && known.Path == spec.HostPath {
		return nil
	}
	maps.Copy(others, s.Static)
	wanted := model.HostVolume{Path: spec.HostPath}
	for _, capability := range spec.RequestedCapabilities {
		wanted.Capabilities = append(wanted.Capabilities, *capability)
	}
	maps.DeleteFunc(others, func(_ string, other model.HostVolume) bool {
		return other.ID == spec.ID || wanted.SamePath(other) || !hasSingleWriter(wanted) && !hasSingleWriter(other)
	})

	answers, stat := make(chan error, len(others)), stat
	for _, other := range others {
		go func() {
			mine, _ := stat(wanted.Path) // SameFile is false for a path that has gone
			if theirs, _ := stat(other.Path); !os.SameFile(mine, theirs) {
				answers <- nil
				return
			}
			answers <- fmt.Errorf("%s is the directory of another host volume; give host_path = %q, so that a single writer holds for both", wanted.Path, other.Path)
		}()
	}
	bounded, cancel := context.WithTimeout(ctx, aliasTimeout)
	defer cancel()
	for range others {
		select {
		case err := <-answers:
			if err != nil {
				return err
			}
		case <-bounded.Done():
			// The new path has just answered, so one that hangs leads elsewhere.
			return ctx.Err()
		}
	}
	return nil
}

func hasSingleWriter(volume model.HostVolume) bool {
	return slices.ContainsFunc(volume.Capabilities, func(c api.HostVolumeCapability) bool {
		return c.AccessMode == api.HostVolumeAccessModeSingleNodeSingleWriter
	})
}
