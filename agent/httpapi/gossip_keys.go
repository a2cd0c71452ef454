package httpapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/nomad/consensus"
)

// The list holds the keys themselves, so reading it takes as much as changing it.
var _ = addRoutes([]route{
	{get, "agent/keyring/list", thisAgent, agentWrite, listGossipKeys},
	{put, "agent/keyring/install", thisAgent, agentWrite, changeGossipKeys((*consensus.Replica).InstallGossipKey)},
	{put, "agent/keyring/use", thisAgent, agentWrite, changeGossipKeys((*consensus.Replica).UseGossipKey)},
	{put, "agent/keyring/remove", thisAgent, agentWrite, changeGossipKeys((*consensus.Replica).RemoveGossipKey)},
})

func listGossipKeys(r *request) (any, error) {
	if r.Server == nil {
		return nil, errNotAServer
	}
	keys, err := r.Server.Replica().GossipKeys()
	return keys, blameCaller(err)
}

func changeGossipKeys(change func(*consensus.Replica, string) (*api.KeyringResponse, error)) handler {
	return taking(func(r *request, in *api.KeyringRequest) (any, error) {
		if r.Server == nil {
			return nil, errNotAServer
		}
		answers, err := change(r.Server.Replica(), in.Key)
		return answers, blameCaller(err)
	})
}
