// Package volumes manages CSI volumes and dynamic host volumes: it records them,
// grants claims to nodes, and calls the plugins that create and attach storage.
package volumes

import (
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/rpc"
)

// Service has one method per operation. It works on the leader only.
type Service struct {
	core *core.Core
	keys Sealer
	// locks outlive a leader term, as a call to a plugin may.
	locks volumeLocks
}

// New returns the volume service of a server.
func New(c *core.Core, keys Sealer) *Service { return &Service{core: c, keys: keys} }

// NodeMethods lets clients claim and release CSI volumes.
func (s *Service) NodeMethods() []core.NodeMethod {
	return []core.NodeMethod{
		core.Serve(rpc.ClaimVolume, s.claimVolume),
		core.Serve(rpc.UnclaimVolume, s.unclaimVolume),
		core.Serve(rpc.AwaitDetaches, s.awaitDetaches),
		core.Serve(rpc.ReportVolumeTrouble, s.reportVolumeTrouble),
	}
}
