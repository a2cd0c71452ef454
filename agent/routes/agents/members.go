package agents

import (
	"net/http"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
)

// ownMember describes this agent. A client is no member, and has only a status.
func (d Deps) ownMember(r *httpapi.Request) api.AgentMember {
	if d.Replica == nil {
		return api.AgentMember{Status: "none"}
	}
	return api.AgentMember(d.Replica.Self())
}

func (d Deps) listMembers(r *httpapi.Request) (any, error) {
	reply := api.ServerMembers{ServerName: d.Agent.NodeName, ServerRegion: d.Agent.Region, ServerDC: d.Agent.Datacenter}
	for _, member := range d.Replica.Members() {
		reply.Members = append(reply.Members, new(api.AgentMember(member)))
	}
	return reply, nil
}

var errNotAServer = httpapi.StatusErrorf(http.StatusNotImplemented, "this agent is not a server; send the request to one")

// joinServers answers 200 also when the join fails, with the reason in the body.
func (d Deps) joinServers(r *httpapi.Request) (any, error) {
	if d.Replica == nil {
		return nil, errNotAServer
	} else if r.Param("address") == "" {
		return nil, httpapi.BadRequest("missing address to join")
	}
	var reply struct {
		Error  string `json:"error"`
		Joined int    `json:"num_joined"`
	}
	var err error
	if reply.Joined, err = d.Replica.Join(r.Query["address"]); err != nil {
		reply.Error = err.Error()
	}
	return reply, nil
}

func (d Deps) forceLeave(r *httpapi.Request) (any, error) {
	if d.Replica == nil {
		return nil, errNotAServer
	} else if r.Param("node") == "" {
		return nil, httpapi.BadRequest("missing node to force leave")
	}
	return nil, httpapi.AsClientError(d.Replica.ForceLeave(r.Param("node"), r.Flag("prune")))
}
