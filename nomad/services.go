package nomad

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

var _ = serveNodes(rpc.AwaitWithdrawal, (*Server).awaitWithdrawal)

func (s *Server) awaitWithdrawal(ctx context.Context, node *model.Node, gone *model.ServiceIDs) (*struct{}, error) {
	listed := func(r *api.ServiceRegistration) bool { return r.NodeID == node.ID && slices.Contains(gone.IDs, r.ID) }
	for {
		view := s.Store().Watch()
		if !slices.ContainsFunc(view.ServicesByAlloc(gone.AllocID), listed) {
			return &struct{}{}, nil
		}
		if err := view.Wait(ctx); err != nil {
			return nil, err
		}
	}
}
