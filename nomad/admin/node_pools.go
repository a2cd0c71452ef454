package admin

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
)

// PutNodePool validates a node pool, and creates or replaces it.
func (s *Service) PutNodePool(pool *api.NodePool) (model.Outcome, error) {
	if err := validate.NodePool(pool); err != nil {
		return model.Outcome{}, err
	}
	return s.core.Apply(&model.PutNodePool{Pool: *pool})
}

// DeleteNodePool removes a node pool that nothing uses.
func (s *Service) DeleteNodePool(name string) (model.Outcome, error) {
	return s.core.Apply(&model.DeleteNodePool{Name: name})
}
