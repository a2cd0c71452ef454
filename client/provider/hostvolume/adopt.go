package hostvolume

import (
	"fmt"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/model"
)

// adopt offers upstream's dynamic volumes where they are. They keep their owners.
func (s *registry) adopt(node *handover.Node) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, volume := range node.HostVolumes {
		if _, taken := s.Static[volume.Name]; taken {
			return fmt.Errorf("host_volume %q has the name of the dynamic volume %s", volume.Name, volume.ID)
		}
		if err := s.save(volume.Name, record{model.HostVolume{ID: volume.ID, Path: volume.Path}, true}); err != nil {
			return err
		}
	}
	return nil
}
