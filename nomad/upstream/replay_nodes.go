package upstream

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/nomad/api"
)

// keepNodeEvents is how many upstream keeps for each node.
const keepNodeEvents = 10

func (n *node) note(index uint64, events ...*api.NodeEvent) {
	for _, event := range events {
		if event != nil {
			event.CreateIndex = index
			n.Events = append(n.Events, *event)
		}
	}
	n.Events = n.Events[max(0, len(n.Events)-keepNodeEvents):]
}

func registerNode(r *replay, e *struct {
	request
	Node           node
	NodeEvent      dropped
	CreateNodePool *bool
}) {
	n := &e.Node
	n.NodePool = cmp.Or(n.NodePool, api.NodePoolDefault)
	if r.pools.get(n.NodePool) == nil && (e.CreateNodePool == nil || *e.CreateNodePool) {
		r.putPool(&pool{NodePool: api.NodePool{Name: n.NodePool}})
	}
	event := func(message string) *api.NodeEvent {
		return &api.NodeEvent{Message: message, Subsystem: "Cluster", Timestamp: n.statusTime()}
	}
	n.CreateIndex, n.ModifyIndex = r.index, r.index
	if old := r.nodes.get(n.ID); old == nil {
		n.Events = []api.NodeEvent{*event("Node registered")}
	} else {
		n.CreateIndex, n.Events, n.LastMissedHeartbeatIndex = old.CreateIndex, old.Events, old.LastMissedHeartbeatIndex
		n.SchedulingEligibility, n.DrainStrategy, n.LastDrain = old.SchedulingEligibility, old.DrainStrategy, old.LastDrain
		if old.Status == api.NodeStatusDown && n.Status != api.NodeStatusDown {
			n.note(r.index, event("Node re-registered"))
		}
	}
	r.nodes.put(n)
	pluginsFollowNode(r, n)
	hostVolumesFollowNode(r, n)
}

func purgeNodes(r *replay, e *struct {
	request
	NodeID  string
	NodeIDs []string
}) {
	ids := e.NodeIDs
	if e.NodeID != "" {
		ids = append(ids, e.NodeID)
	}
	if !r.nodes.hasAll(ids) {
		return
	}
	for _, id := range ids {
		nodeLeaves(r, r.nodes.get(id))
	}
	r.nodes.removeAll(ids)
}

// nodeChange is what the entries that change one node have in common.
type nodeChange struct {
	request
	NodeID    string
	NodeEvent *api.NodeEvent
	UpdatedAt int64
}

func (c *nodeChange) stamp(n *node, index uint64) {
	n.StatusUpdatedAt, n.ModifyIndex = c.UpdatedAt, index
	n.note(index, c.NodeEvent)
}

func setNodeStatus(r *replay, e *struct {
	nodeChange
	Status                                     string
	ForceIdentityRenewal, IdentitySigningKeyID dropped
}) {
	n := r.nodes.get(e.NodeID)
	if n == nil {
		return
	}
	wasSilent := n.silent()
	n.Status = e.Status
	if n.silent() && !wasSilent {
		n.LastMissedHeartbeatIndex = r.index
	} else if n.Status == api.NodeStatusReady {
		n.LastMissedHeartbeatIndex = 0
	}
	e.stamp(n, r.index)
}

func setEligibility(r *replay, e *struct {
	nodeChange
	Eligibility string
}) {
	if n := r.nodes.get(e.NodeID); n != nil && (n.DrainStrategy == nil || e.Eligibility != api.NodeSchedulingEligible) {
		n.SchedulingEligibility = e.Eligibility
		e.stamp(n, r.index)
	}
}

type drainChange struct {
	DrainStrategy *api.DrainStrategy
	MarkEligible  bool
}

type drainRequest struct {
	nodeChange
	drainChange
	Meta      map[string]string
	UpdatedBy string
}

func drainNode(r *replay, e *drainRequest) { r.drain(e, api.DrainStatusCanceled) }

func drainNodes(r *replay, e *struct {
	request
	Updates    map[string]drainChange
	NodeEvents map[string]*api.NodeEvent
	UpdatedAt  int64
}) {
	if !r.nodes.hasAll(slices.Collect(maps.Keys(e.Updates))) {
		return
	}
	for id, change := range e.Updates {
		r.drain(&drainRequest{nodeChange: nodeChange{NodeID: id, NodeEvent: e.NodeEvents[id], UpdatedAt: e.UpdatedAt}, drainChange: change}, api.DrainStatusComplete)
	}
}

// drain starts, changes or ends a drain. One that ends gets the given status.
func (r *replay) drain(e *drainRequest, ended api.DrainStatus) {
	n := r.nodes.get(e.NodeID)
	if n == nil {
		return
	}
	e.stamp(n, r.index)
	was := n.DrainStrategy
	if n.DrainStrategy = e.DrainStrategy; n.DrainStrategy != nil {
		n.SchedulingEligibility = api.NodeSchedulingIneligible
	} else if e.MarkEligible {
		n.SchedulingEligibility = api.NodeSchedulingEligible
	}
	if was == nil && n.DrainStrategy == nil {
		return
	}
	if was == nil || n.LastDrain == nil {
		n.LastDrain = &api.DrainMetadata{StartedAt: n.statusTime()}
	}
	last := n.LastDrain
	last.UpdatedAt, last.AccessorID, last.Status = n.statusTime(), cmp.Or(e.UpdatedBy, last.AccessorID), api.DrainStatusDraining
	if e.Meta != nil {
		last.Meta = e.Meta
	}
	if n.DrainStrategy == nil {
		last.Status = ended
	}
}

func addNodeEvents(r *replay, e *struct {
	request
	NodeEvents map[string][]*api.NodeEvent
}) {
	if !r.nodes.hasAll(slices.Collect(maps.Keys(e.NodeEvents))) {
		return
	}
	for id, events := range e.NodeEvents {
		r.nodes.get(id).note(r.index, events...)
	}
}

func putServices(r *replay, e *struct {
	request
	Services []*service
}) {
	for _, s := range e.Services {
		old := value(r.services.rows[s.key()])
		if s.CreateIndex, s.ModifyIndex = r.created(old.CreateIndex), old.ModifyIndex; !reflect.DeepEqual(*s, old) {
			s.ModifyIndex = r.index
			r.services.put(s)
		}
	}
}

func deleteService(r *replay, e *struct {
	request
	ID string
}) {
	r.services.remove(r.services.in(e.Namespace, e.ID))
}

func deleteServicesOfNode(r *replay, e *struct {
	request
	NodeID string
}) {
	r.withdrawn[e.NodeID] = nil
	for _, s := range r.services.rows {
		if s.NodeID == e.NodeID {
			r.withdrawn[e.NodeID] = append(r.withdrawn[e.NodeID], s)
			r.services.remove(s)
		}
	}
}
