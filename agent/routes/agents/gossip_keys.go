package agents

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/nomad/consensus"
)

func (d Deps) listGossipKeys(r *httpapi.Request) (any, error) {
	if d.Replica == nil {
		return nil, errNotAServer
	}
	keys, err := d.Replica.GossipKeys().List()
	return keys, httpapi.AsClientError(err)
}

func (d Deps) changeGossipKeys(change func(consensus.GossipKeys, string) (*api.KeyringResponse, error)) httpapi.HandlerFunc {
	return httpapi.WithBody(func(r *httpapi.Request, in *api.KeyringRequest) (any, error) {
		if d.Replica == nil {
			return nil, errNotAServer
		}
		answers, err := change(d.Replica.GossipKeys(), in.Key)
		return answers, httpapi.AsClientError(err)
	})
}
