package nodes

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// SetDrain starts, changes or cancels a node's drain, on behalf of the token with this accessor ID.
func (s *Service) SetDrain(nodeID string, request *api.NodeUpdateDrainRequest, tokenID string) (model.Outcome, error) {
	return s.core.Apply(&model.SetNodeDrain{NodeID: nodeID, Spec: request.DrainSpec, MarkEligible: request.MarkEligible, Meta: request.Meta, TokenID: tokenID})
}

// SetEligibility sets whether new allocations may be placed on a node.
func (s *Service) SetEligibility(nodeID string, eligible bool) (model.Outcome, error) {
	return s.core.Apply(&model.SetNodeEligibility{NodeID: nodeID, Eligible: eligible})
}

// Evaluate creates evaluations for the jobs that a node affects.
func (s *Service) Evaluate(nodeID string) (model.Outcome, error) {
	return s.core.Apply(&model.EvaluateNode{NodeID: nodeID})
}

// Purge removes a node from the state.
func (s *Service) Purge(nodeID string) (model.Outcome, error) {
	return s.core.Apply(&model.PurgeNode{NodeID: nodeID})
}
