// Package placement chooses a node for each new allocation and assigns its
// resources. It filters nodes by what a group requires, checks what fits, if
// need be after a hand-over or by preemption, and takes the best score.
//
// It does no I/O, and gets all randomness as an argument.
package placement

import (
	"cmp"
	"math/rand/v2"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/scheduler/constraint"
)

// Cluster is one snapshot of the state. What it returns is shared and read-only.
type Cluster interface {
	Storage
	AllocsByNode(nodeID string) []*model.Allocation
	Node(id string) *model.Node
	Nodes() []*model.Node
	// Usage is never nil. It counts every allocation that holds resources.
	Usage(nodeID string) *model.Usage
	NodePool(name string) *api.NodePool
	Settings() *model.Settings
}

// Inventory is the nodes of a snapshot, together with the placements and stops
// that have been planned since. It is not safe for concurrent use.
type Inventory struct {
	cluster Cluster
	random  *rand.Rand
	matcher *constraint.Matcher

	hosts map[string]*host
	// schedulable is nil until a scope needs it.
	schedulable []*host
	// unswapped would be schedulable if they were swapped.
	unswapped []*host
	scopes    map[string]*Scope
	holders   map[string]*holder
	stopped   map[string]bool

	claims plannedClaims
	// hostVolumeUsers are the planned allocations that have host volumes, by node.
	hostVolumeUsers map[string][]*model.Allocation
}

// host is a node with what is planned for it. Its parts are read from the
// snapshot only when needed, as a round looks at few of a large cluster's nodes.
type host struct {
	*model.Node
	// load is nil until readUsage.
	load *load

	// wanted and unwanted are the allocations that hold resources. Before
	// readAllocs there are only the planned stops, in unwanted.
	wanted     []*model.Allocation
	unwanted   []*holder
	allocsRead bool
}

// NewInventory returns an inventory in which nothing is planned yet.
func NewInventory(cluster Cluster, random *rand.Rand) *Inventory {
	return &Inventory{
		cluster: cluster,
		random:  random,
		matcher: constraint.NewMatcher(),
		hosts:   map[string]*host{},
		scopes:  map[string]*Scope{},
		holders: map[string]*holder{},
		stopped: map[string]bool{},
	}
}

// Node returns nil for a purged node.
func (inv *Inventory) Node(id string) *model.Node {
	if h := inv.host(id); h != nil {
		return h.Node
	}
	return nil
}

// Stop records a planned stop. Later placements may take over the allocation's
// resources, and then wait for it to be released.
func (inv *Inventory) Stop(alloc *model.Allocation) {
	inv.stopped[alloc.ID] = true
	if h := inv.host(alloc.NodeID); h != nil && alloc.HoldsResources() {
		h.unwanted = append(h.unwanted, inv.holder(alloc))
	}
}

// Stopped reports whether Stop was called for the allocation.
func (inv *Inventory) Stopped(alloc *model.Allocation) bool { return inv.stopped[alloc.ID] }

// Wanted is Allocation.Wanted after the planned stops.
func (inv *Inventory) Wanted(alloc *model.Allocation) bool {
	return alloc.Wanted() && !inv.Stopped(alloc)
}

// host returns nil for a purged node.
func (inv *Inventory) host(id string) *host {
	h := inv.hosts[id]
	if h == nil {
		if node := inv.cluster.Node(id); node != nil {
			h = &host{Node: node}
			inv.hosts[id] = h
		}
	}
	return h
}

// holder returns the same pointer each time, so that holders can be compared.
func (inv *Inventory) holder(alloc *model.Allocation) *holder {
	h := inv.holders[alloc.ID]
	if h == nil {
		h = newHolder(alloc)
		inv.holders[alloc.ID] = h
	}
	return h
}

func (inv *Inventory) readUsage(h *host) {
	if h.load == nil {
		h.load = newLoad(inv.cluster.Usage(h.ID))
	}
}

// readAllocs lists a host's allocations, which matter only once it is full.
func (inv *Inventory) readAllocs(h *host) {
	if h.allocsRead {
		return
	}
	h.allocsRead = true
	for _, alloc := range inv.cluster.AllocsByNode(h.ID) {
		switch {
		case !alloc.HoldsResources():
		case alloc.Wanted():
			h.wanted = append(h.wanted, alloc)
		default:
			h.unwanted = append(h.unwanted, inv.holder(alloc))
		}
	}
}

func (inv *Inventory) schedulableHosts() []*host {
	if inv.schedulable != nil {
		return inv.schedulable
	}
	// Nearly every round gets here, so the hosts are allocated in one piece.
	nodes, known := inv.cluster.Nodes(), inv.hosts
	fresh := make([]host, len(nodes))
	inv.hosts, inv.schedulable = make(map[string]*host, len(nodes)), make([]*host, 0, len(nodes))
	for i, node := range nodes {
		fresh[i].Node = node
		h := cmp.Or(known[node.ID], &fresh[i])
		if inv.hosts[node.ID] = h; node.Schedulable() {
			inv.schedulable = append(inv.schedulable, h)
		} else if node.SchedulableOnceSwapped() {
			inv.unswapped = append(inv.unswapped, h)
		}
	}
	return inv.schedulable
}
