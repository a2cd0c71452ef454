package nodes

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// awaitWithdrawal waits until the given service instances of the calling node are gone from the state.
func (s *Service) awaitWithdrawal(ctx context.Context, node *model.Node, gone *model.ServiceIDs) (*struct{}, error) {
	listed := func(r *api.ServiceRegistration) bool { return r.NodeID == node.ID && slices.Contains(gone.IDs, r.ID) }
	for {
		view := s.core.Watch()
		if !slices.ContainsFunc(view.ServicesByAlloc(gone.AllocID), listed) {
			return &struct{}{}, nil
		}
		if err := view.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

// DeleteServiceRegistration removes one instance of a service from service discovery.
func (s *Service) DeleteServiceRegistration(namespace, name, id string) (model.Outcome, error) {
	return s.core.Apply(&model.DeleteService{Namespace: namespace, Name: name, ID: id})
}
