package inplace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sync/errgroup"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/command/migrate/transfer"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus/archive"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/nomad/upstream"
)

const (
	nodesAtOnce = 32
	// detachPatience bounds the wait for CSI controllers, one of which may be on a node that is not swapped.
	detachPatience = time.Minute
)

var polling = retry.Backoff{First: 50 * time.Millisecond, Max: time.Second}

// A Rollback stops Drover's tasks, so that upstream can go on from its own files.
type Rollback struct {
	Cluster
	// Allocs counts those that it would stop.
	Allocs int
	// PausedBroker says that upstream will come back with its scheduler paused.
	PausedBroker bool
}

// PlanRollback adds to found what going back would lose. It changes nothing.
func PlanRollback(ctx context.Context, cluster Cluster, configPaths, agentFlags []string, found *transfer.Check) (*Rollback, error) {
	now, err := cluster.state(ctx)
	if err != nil {
		return nil, err
	}
	takeover := now.Settings().Takeover
	if takeover == nil {
		return nil, errors.New("this cluster did not take over from upstream")
	}
	settings, _, err := config.Inspect(configPaths, agentFlags...)
	if err != nil {
		return nil, err
	} else if !upstream.IsServerDir(settings.Server.DataDir) {
		return nil, errors.New("the configuration names no directory with upstream's state; run this as root, on a server that upstream ran on")
	}
	then, err := upstream.ReadServer(settings.Server.DataDir, settings.Server.JobTrackedVersions)
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading upstream's state: %w", err)
	case then.State == nil:
		return nil, fmt.Errorf("reading upstream's state: %s", strings.Join(then.Problems, "; "))
	case then.State.View().Settings().ClusterID != now.Settings().ClusterID:
		return nil, fmt.Errorf("%s belongs to another cluster", settings.Server.DataDir)
	case then.End.Index < takeover.Index:
		found.Add(transfer.Ref{Kind: "report"}, transfer.Warning, "this server was swapped while upstream still took writes, "+
			"so it counts those as lost too; the server that was swapped last gives the exact list")
	}
	noteLosses(then.State.View(), now, found)
	r := &Rollback{Cluster: cluster, PausedBroker: then.Marker != nil && then.Marker.PausedBroker}
	for alloc := range now.AllocsByPrefix("") {
		if node := now.Node(alloc.NodeID); alloc.MayRun() && node != nil && !node.Unswapped {
			r.Allocs++
		}
	}
	return r, nil
}

// state reads all of a Drover cluster at one moment.
func (c Cluster) state(ctx context.Context) (*state.View, error) {
	packed, err := c.Client.Operator().Snapshot(query(ctx))
	if err != nil {
		return nil, needsManagement(err)
	}
	defer packed.Close()
	saved, err := archive.Read(packed)
	if err != nil {
		return nil, err
	}
	unpacked, err := saved.State()
	if err != nil {
		return nil, err
	}
	store := state.New()
	err = store.Restore(unpacked)
	return store.View(), err
}

// Run returns when the tasks have ended. It tells progress how many allocations have yet to.
// Its error names each node on which tasks may still run.
func (r *Rollback) Run(ctx context.Context, progress func(left int)) error {
	if err := r.pauseBroker(ctx, true); err != nil {
		return fmt.Errorf("pausing the scheduler: %w", err)
	}
	now, err := r.state(ctx)
	if err != nil {
		return err
	}
	nodes, failures := swappedNodes(now), nodeErrors{}
	// CSI plugins go last in the whole cluster, since a controller detaches the volumes of every node.
	for _, plugins := range []bool{false, true} {
		for backoff, shown := polling, 0; ; backoff.Wait(ctx) {
			var left int
			nodes, left = r.stopOn(ctx, nodes, plugins, failures)
			if left == 0 {
				break
			} else if left != shown {
				progress(left)
			}
			shown = left
		}
		if !plugins {
			if err := r.awaitDetach(ctx, nodes); err != nil {
				return err
			}
		}
	}
	return failures.join()
}

// swappedNodes leaves out those that are down and were empty.
func swappedNodes(view *state.View) []*model.Node {
	return slices.DeleteFunc(view.Nodes(), func(node *model.Node) bool {
		return node.Unswapped || !node.Ready() && !slices.ContainsFunc(view.AllocsByNode(node.ID), (*model.Allocation).MayRun)
	})
}

// nodeErrors is by the node's name.
type nodeErrors map[string]error

func (e nodeErrors) join() (err error) {
	for _, name := range slices.Sorted(maps.Keys(e)) {
		err = errors.Join(err, fmt.Errorf("node %s: %w", name, e[name]))
	}
	return err
}

// stopOn returns the nodes that answered, and how many allocations are stopping on them.
func (r *Rollback) stopOn(ctx context.Context, nodes []*model.Node, plugins bool, failures nodeErrors) (answered []*model.Node, left int) {
	var mu sync.Mutex
	eachNode(nodes, func(node *model.Node) {
		var answer struct{ Stopping []string }
		_, err := r.Client.Raw().Write(rollbackPath(node), struct{ Plugins bool }{plugins}, &answer, write(ctx))
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			failures[node.Name] = err
		} else {
			answered, left = append(answered, node), left+len(answer.Stopping)
		}
	})
	return answered, left
}

func rollbackPath(node *model.Node) string { return "/v1/client/rollback?node_id=" + node.ID }

func eachNode(nodes []*model.Node, visit func(*model.Node)) {
	var calls errgroup.Group
	calls.SetLimit(nodesAtOnce)
	for _, node := range nodes {
		calls.Go(func() error {
			visit(node)
			return nil
		})
	}
	_ = calls.Wait()
}

// awaitDetach gives the controllers time to detach what Drover has attached to these nodes.
func (r *Rollback) awaitDetach(ctx context.Context, nodes []*model.Node) error {
	volumes, _, err := r.Client.CSIVolumes().List((&api.QueryOptions{Namespace: api.AllNamespacesNamespace, PerPage: 1}).WithContext(ctx))
	if err != nil || len(volumes) == 0 {
		return err
	}
	for deadline := time.Now().Add(detachPatience); time.Now().Before(deadline); time.Sleep(polling.Max) {
		now, err := r.state(ctx)
		due := func(a *model.CSIAttachment) bool { return a.CreateIndex > now.Settings().Takeover.Index }
		if err != nil || !slices.ContainsFunc(nodes, func(node *model.Node) bool { return slices.ContainsFunc(now.CSIAttachmentsByNode(node.ID), due) }) {
			return err
		}
	}
	return nil
}

// CancelRollback has Drover run the jobs again.
func (c Cluster) CancelRollback(ctx context.Context) error {
	now, err := c.state(ctx)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	failures := nodeErrors{}
	eachNode(swappedNodes(now), func(node *model.Node) {
		if _, err := c.Client.Raw().Delete(rollbackPath(node), nil, write(ctx)); err != nil {
			mu.Lock()
			defer mu.Unlock()
			failures[node.Name] = err
		}
	})
	return errors.Join(c.pauseBroker(ctx, false), failures.join())
}
