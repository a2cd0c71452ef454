package httpapi

import (
	"net"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/version"
)

// ownMember describes this agent. A client is no member, and has only a status.
func (r *request) ownMember() api.AgentMember {
	if r.Server == nil {
		return api.AgentMember{Status: "none"}
	}
	host, portText, _ := net.SplitHostPort(r.Agent.Advertise.Serf)
	port, _ := strconv.ParseUint(portText, 10, 16)
	rpcHost, rpcPort, _ := net.SplitHostPort(r.Agent.Advertise.RPC)
	return api.AgentMember{
		Name:   r.Agent.NodeName + "." + r.Agent.Region,
		Addr:   host,
		Port:   uint16(port),
		Status: "alive",
		Tags: map[string]string{
			"role":     "nomad",
			"id":       r.Server.Replica().ID(),
			"region":   r.Agent.Region,
			"dc":       r.Agent.Datacenter,
			"build":    version.Full,
			"raft_vsn": "3",
			"rpc_addr": rpcHost,
			"port":     rpcPort,
		},
	}
}

func listMembers(r *request) (any, error) {
	return api.ServerMembers{
		ServerName:   r.Agent.NodeName,
		ServerRegion: r.Agent.Region,
		ServerDC:     r.Agent.Datacenter,
		Members:      []*api.AgentMember{new(r.ownMember())},
	}, nil
}
