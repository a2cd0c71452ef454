package admin

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
)

// PutNamespace validates a namespace, and creates or replaces it.
func (s *Service) PutNamespace(namespace *api.Namespace) (model.Outcome, error) {
	if err := validate.Namespace(namespace); err != nil {
		return model.Outcome{}, err
	}
	return s.core.Apply(&model.PutNamespace{Namespace: *namespace})
}

// DeleteNamespace removes a namespace that nothing uses.
func (s *Service) DeleteNamespace(name string) (model.Outcome, error) {
	return s.core.Apply(&model.DeleteNamespace{Name: name})
}
