package nodes

import (
	"context"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

func (s *Service) tellTakeover(context.Context, *struct{}) (*rpc.TakeoverAnswer, error) {
	if s.term.Load() == nil {
		return nil, model.ErrNoLeader
	}
	answer := new(rpc.TakeoverAnswer)
	if takeover := s.core.View().Settings().Takeover; takeover != nil {
		answer.ID = takeover.ID
	}
	return answer, nil
}
