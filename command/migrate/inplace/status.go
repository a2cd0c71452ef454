package inplace

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/internal/takeover"
	"github.com/drover/drover/nomad/upstream"
)

// answerTimeout bounds the first question to upstream's agent. Drover's servers leave a client's calls unanswered.
const answerTimeout = 10 * time.Second

// Status says how far the takeover has come, as the agent sees it.
func (c Cluster) Status(ctx context.Context) (*takeover.Status, error) {
	status := new(takeover.Status)
	_, err := c.Client.Raw().Query("/v1/status/takeover", status, query(ctx))
	if cli.IsNotFound(err) {
		return c.upstreamStatus(ctx)
	} else if err != nil || status.Stage == takeover.Waiting {
		return status, err
	}
	status = new(takeover.Status)
	if _, err = c.Client.Raw().Query("/v1/operator/takeover", status, query(ctx)); cli.IsDenied(err) {
		return nil, fmt.Errorf("this needs a token that may read nodes: %w", err)
	}
	return status, err
}

// upstreamStatus takes stale answers, since upstream has no leader once most of its servers are swapped.
func (c Cluster) upstreamStatus(ctx context.Context) (*takeover.Status, error) {
	stale := func(ctx context.Context, namespace string) *api.QueryOptions {
		return (&api.QueryOptions{Namespace: namespace, AllowStale: true}).WithContext(ctx)
	}
	bounded, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	gossip, err := c.members(bounded)
	switch {
	case errors.Is(err, ErrDrover):
		return &takeover.Status{Stage: takeover.None}, nil
	case cli.IsDenied(err):
		return nil, needsManagement(err)
	case err != nil:
		return nil, fmt.Errorf("this agent is upstream's, and no server answers it. If the servers have been swapped, swap it too, or ask one of them: %w", err)
	}
	status := &takeover.Status{Stage: takeover.Unmarked}
	for _, member := range gossip.Members {
		if member.Status == "alive" && member.Tags["region"] == gossip.ServerRegion {
			status.Servers = append(status.Servers, member.Name)
		}
	}
	var variable api.Variable
	if _, err := c.Client.Raw().Query("/v1/var/"+upstream.MarkerPath, &variable, stale(ctx, api.DefaultNamespace)); err == nil {
		marker, err := upstream.ParseMarker(variable.Items)
		if err != nil {
			return nil, err
		}
		status.Stage, status.Time = takeover.Marked, marker.Time
	} else if cli.StatusCode(err) != http.StatusNotFound {
		return nil, needsManagement(err)
	}
	nodes, meta, err := c.Client.Nodes().List(stale(ctx, api.DefaultNamespace))
	if err != nil {
		return nil, needsManagement(err)
	}
	status.Leaderless = !meta.KnownLeader
	q := stale(ctx, api.AllNamespacesNamespace)
	q.Params, q.Filter = map[string]string{"task_states": "false"}, `ClientStatus == "running" or ClientStatus == "pending"`
	allocs, _, err := c.Client.Allocations().List(q)
	counts := map[string]int{}
	for _, alloc := range allocs {
		counts[alloc.NodeID]++
	}
	for _, node := range nodes {
		if node.Status != api.NodeStatusDown {
			status.Nodes = append(status.Nodes, takeover.Node{ID: node.ID, Name: node.Name, Allocations: counts[node.ID], Draining: node.Drain})
		}
	}
	return status, needsManagement(err)
}
