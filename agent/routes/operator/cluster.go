package operator

import (
	"net/http"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func (d Deps) getRaftConfiguration(r *httpapi.Request) (any, error) {
	return d.Replica.Configuration(), nil
}

func (d Deps) removeRaftPeer(r *httpapi.Request) (any, error) {
	if r.Param("id") == "" {
		return nil, httpapi.BadRequest("Must specify the peer's ID to remove")
	}
	peer, err := d.Replica.FindPeer(r.Param("id"), "")
	if err != nil {
		return nil, err
	}
	return nil, d.Replica.RemovePeer(peer.ID)
}

func (d Deps) approveServer(r *httpapi.Request) (any, error) {
	if r.Param("name") == "" {
		return nil, httpapi.BadRequest("Must specify the name of the server to approve")
	} else if r.Query.Has("key") && r.Param("key") == "" {
		return nil, httpapi.BadRequest("Invalid key: it is empty; give the one in the waiting server's log, or leave it out")
	}
	return nil, httpapi.AsClientError(d.Replica.Access().Approve(r.Context(), r.Param("name"), r.Param("key")))
}

func (d Deps) transferLeadership(r *httpapi.Request) (any, error) {
	id, address := r.Param("id"), r.Param("address")
	if id == "" && address == "" {
		return nil, httpapi.BadRequest("must specify id or address")
	} else if id != "" && address != "" {
		return nil, httpapi.BadRequest("must specify either id or address, not both")
	}
	replica := d.Replica
	to, err := replica.FindPeer(id, address)
	if err != nil {
		return nil, httpapi.AsClientError(err)
	}
	type peer struct{ Address, ID string }
	reply := struct {
		Err      *string
		From, To peer
		Noop     bool
	}{From: peer{replica.Self().Address(), replica.ID()}, To: peer{string(to.Address), string(to.ID)}}
	if reply.Noop = reply.To.ID == reply.From.ID; reply.Noop {
		return reply, nil
	}
	return reply, replica.TransferLeadership(to)
}

func getAutopilotConfig(_ *httpapi.Request, v *state.View) (any, error) {
	return new(v.Settings().Autopilot), nil
}

func (d Deps) setAutopilotConfig(r *httpapi.Request, config *api.AutopilotConfiguration) (any, error) {
	index, err := checkIndex(r)
	if err != nil {
		return nil, err
	}
	if _, err := r.IndexOnly(d.Admin.SetAutopilotConfig(*config, index)); model.KindOf(err) == model.Stale {
		return false, nil
	} else if err != nil {
		return nil, httpapi.AsClientError(err)
	}
	return true, nil
}

// getAutopilotHealth answers 429 for an unhealthy cluster, which health checks read as a warning.
func (d Deps) getAutopilotHealth(r *httpapi.Request) (any, error) {
	health, err := d.Replica.Health()
	if err != nil {
		return nil, err
	} else if !health.Healthy {
		return httpapi.WithStatus(http.StatusTooManyRequests, health), nil
	}
	return health, nil
}
