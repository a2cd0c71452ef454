package httpapi

import (
	"net/http"

	"github.com/hashicorp/nomad/api"
)

// ownMember describes this agent. A client is no member, and has only a status.
func (r *request) ownMember() api.AgentMember {
	if r.Server == nil {
		return api.AgentMember{Status: "none"}
	}
	return api.AgentMember(r.Server.Replica().Self())
}

func listMembers(r *request) (any, error) {
	reply := api.ServerMembers{ServerName: r.Agent.NodeName, ServerRegion: r.Agent.Region, ServerDC: r.Agent.Datacenter}
	for _, member := range r.Server.Replica().Members() {
		reply.Members = append(reply.Members, new(api.AgentMember(member)))
	}
	return reply, nil
}

var errNotAServer = statusErrorf(http.StatusNotImplemented, "this agent is not a server; send the request to one")

// joinServers answers 200 also when the join fails, with the reason in the body.
func joinServers(r *request) (any, error) {
	if r.Server == nil {
		return nil, errNotAServer
	} else if r.param("address") == "" {
		return nil, badRequest("missing address to join")
	}
	var reply struct {
		Error  string `json:"error"`
		Joined int    `json:"num_joined"`
	}
	var err error
	if reply.Joined, err = r.Server.Replica().Join(r.query["address"]); err != nil {
		reply.Error = err.Error()
	}
	return reply, nil
}

func forceLeave(r *request) (any, error) {
	if r.Server == nil {
		return nil, errNotAServer
	} else if r.param("node") == "" {
		return nil, badRequest("missing node to force leave")
	}
	return nil, blameCaller(r.Server.Replica().ForceLeave(r.param("node"), r.flag("prune")))
}
