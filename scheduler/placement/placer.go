package placement

import (
	"cmp"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// Request asks for a node for one new allocation.
type Request struct {
	// Job is the version that the allocation will run.
	Job   *model.Job
	Index int
	// Node, if set, is the only node to consider.
	Node *model.Node
	// Previous is the allocation whose ephemeral disk it would take over, if any.
	// A group that keeps its disk prefers that one's node.
	Previous *model.Allocation
	// Predecessors must be released before it starts, wherever it goes. Their
	// resources therefore count as free.
	Predecessors []*model.Allocation
	// Avoid lists the IDs of nodes to use only if no other is as easy to get.
	Avoid []string
}

// Placer places the allocations of one task group, one after another. It keeps
// each node's score between calls, so while it is in use nothing may be placed
// or stopped except for the request at hand.
type Placer struct {
	inventory *Inventory
	group     string
	counts    *Counts

	search  *search
	failure *api.AllocationMetric
}

// NewPlacer returns a placer for the named group. Counts has the job's other
// allocations, and the placer adds those that it places.
func (inv *Inventory) NewPlacer(group string, counts *Counts) *Placer {
	return &Placer{inventory: inv, group: group, counts: counts}
}

// Choose finds the best node for a request. If there is none, it records why for Failure.
func (p *Placer) Choose(req Request) (choice Choice, found bool) {
	var predecessors []*holder
	for _, alloc := range req.Predecessors {
		predecessors = append(predecessors, p.inventory.holder(alloc))
	}
	group := req.Job.Group(p.group)
	volumes := p.inventory.volumeNeeds(req.Job.Namespace, group, req.Index, predecessors)
	// What a search knows about each host holds only for one version and one set of volumes.
	if p.search == nil || p.search.job != req.Job || !p.search.volumes.sameVolumes(volumes) {
		p.search = p.inventory.newSearch(req.Job, group, p.counts)
	}
	s := p.search
	s.volumes = volumes
	s.prepare(append(predecessors, volumes.awaits...), req.Avoid)

	if h := s.unswappedDiskHolder(req); h != nil {
		req.Node = h.Node
	} else if c := s.choose(req); c != nil {
		return Choice{s, c}, true
	}
	p.recordFailure(req)
	return Choice{}, false
}

// recordFailure counts each node once: all of the scope at the first failure,
// or one with each request for a given node.
func (p *Placer) recordFailure(req Request) {
	s := p.search
	if p.failure == nil {
		p.failure = s.scope.NewMetric()
		if req.Node == nil {
			s.explain(p.failure, s.scope.hosts...)
			s.explain(p.failure, s.scope.unswapped...)
		}
	}
	if req.Node != nil {
		s.explain(p.failure, s.host(req.Node.ID))
	}
}

// Failure says why requests found no node, or is nil if all found one. Unplaced
// is the number of allocations that it stands for.
func (p *Placer) Failure(unplaced int) *api.AllocationMetric {
	if p.failure != nil {
		p.failure.CoalescedFailures = max(0, unplaced-1)
		addUnmetDemand(p.failure, p.search.group)
	}
	return p.failure
}

// Choice is the node for a request. It is valid until the next call of Choose.
type Choice struct {
	search    *search
	candidate *candidate
}

// Node is the chosen node.
func (c Choice) Node() *model.Node { return c.candidate.Node }

// Metric has the scores that led to the choice. Call it before Reserve.
func (c Choice) Metric() *api.AllocationMetric { return c.search.successMetric(c.candidate) }

// Awaits lists the allocations that must be released before the new one starts,
// some perhaps twice. The caller must preempt those that are still wanted.
func (c Choice) Awaits() []*model.Allocation {
	var allocs []*model.Allocation
	for _, holders := range [...][]*holder{c.search.awaited, c.candidate.awaits, c.distinctHostConflicts()} {
		for _, h := range holders {
			allocs = append(allocs, h.Allocation)
		}
	}
	return allocs
}

// distinctHostConflicts are the unwanted allocations on the node beside which
// distinct_hosts forbids the new one to run.
func (c Choice) distinctHostConflicts() []*holder {
	var conflicts []*holder
	for _, rule := range c.search.hostRules {
		if !rule.isDistinctHosts() {
			continue
		}
		c.search.readAllocs(c.candidate.host)
		for _, other := range c.candidate.unwanted {
			if other.JobKey() == c.search.job.JobKey && cmp.Or(rule.group, other.GroupName) == other.GroupName {
				conflicts = append(conflicts, other)
			}
		}
	}
	return conflicts
}

// Reserve sets the new allocation's Resources, and keeps later placements from
// those and from its volumes.
func (c Choice) Reserve(alloc *model.Allocation) {
	s, chosen := c.search, c.candidate
	s.reserveHostVolumes(alloc)
	chosen.without(slices.Concat(s.awaited, chosen.awaits), func() { s.demand.assign(chosen.host, s.random, &alloc.Resources) })
	chosen.load.take(&alloc.Resources)
	s.counts.Add(s.group.Name, chosen.Node, +1)
	s.rescore(chosen, s.maxEffort)
	s.reserveClaims(alloc)
}
