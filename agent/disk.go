package agent

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/drover/drover/model"
)

// maxErrorBytes is how much of another agent's error is kept.
const maxErrorBytes = 1024

// fetchDisk asks the node of an allocation for its data, by way of the servers.
func (a *agent) fetchDisk(ctx context.Context, allocID string) (io.ReadCloser, error) {
	// A restored allocation can ask before the agent has its client.
	select {
	case <-a.apiReady:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	peer, err := a.nextHop(ctx, allocID)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://peer/v1/client/allocation/"+url.PathEscape(allocID)+"/snapshot", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Nomad-Token", a.client.MigrationToken(allocID))
	response, err := peer.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	kind := model.Unavailable
	if response.StatusCode == http.StatusNotFound {
		kind = model.NotFound
	}
	// The status is reason enough if the text cannot be read.
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	return nil, kind.Errorf("%s (%s)", text, response.Status)
}

// nextHop returns the first hop of a request about an allocation on another node.
func (a *agent) nextHop(ctx context.Context, allocID string) (http.RoundTripper, error) {
	if a.server == nil {
		return a.uplink.Server(ctx)
	}
	if leader, err := a.server.Router().Leader(ctx); leader != nil || err != nil {
		return leader, err
	}
	alloc := a.server.Store().View().Alloc(allocID)
	if alloc == nil {
		return nil, model.NotFound.Errorf("it has been garbage collected")
	}
	return a.server.Router().Node(ctx, alloc.NodeID)
}
