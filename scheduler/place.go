package scheduler

import (
	"cmp"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// request asks for one new allocation.
type request struct {
	job   *model.Job
	index int
	// only is the host, for a job that runs on every node.
	only *host

	previous *model.Allocation
	// stopPrevious, if set, is the description with which previous is stopped
	// once a place is found. Until then it is left as it is.
	stopPrevious string
	// overlaps lets it start while others of its name are still there.
	overlaps bool

	canary      bool
	reschedules []model.Reschedule
}

// placeAll places what the groups ask for. A destructive update or an eviction
// can leave room that an earlier request lacked, so after those it tries again.
func (e *evaluation) placeAll() {
	for {
		stops := len(e.plan.Stop)
		for _, g := range e.groups {
			g.place()
		}
		if len(e.plan.Stop) == stops || !slices.ContainsFunc(e.groups, func(g *group) bool { return g.queued() > 0 }) {
			return
		}
	}
}

// place leaves in g.requests and g.updates what found no place or has to wait.
func (g *group) place() {
	g.placer, g.failure = nil, nil
	var full *model.Job
	g.requests = slices.DeleteFunc(g.requests, func(req *request) bool {
		// Requests that bring no room of their own are alike: one fails as all do.
		alike := req.only == nil && len(g.predecessors(req)) == 0 && !req.job.Group(g.name).HasPerAllocVolume
		if alike && req.job == full {
			return false
		}
		placed := g.placeOne(req)
		if alike && !placed {
			full = req.job
		}
		return placed
	})
	g.updates = slices.DeleteFunc(g.updates, func(req *request) bool {
		if g.pace <= 0 || !g.placeOne(req) {
			return false
		}
		g.countUpdate(req)
		return true
	})
	if g.failure != nil {
		g.failure.CoalescedFailures = max(0, g.queued()-1)
		g.placer.demand.reportUnmet(g.failure)
	}
}

// queued counts the allocations that should be placed now and are not.
func (g *group) queued() int {
	return len(g.requests) + max(0, min(g.pace, len(g.updates)))
}

func (g *group) placeOne(req *request) bool {
	predecessors := g.predecessors(req)
	needs := g.volumeNeeds(req.job, req.job.Group(g.name), req.index, predecessors)
	// What a placer knows of each host holds only for the same volumes.
	if p := g.placer; p == nil || p.job != req.job || p.needs.obstacle != needs.obstacle || p.needs.index != needs.index || !slices.Equal(p.needs.volumes, needs.volumes) {
		g.placer = g.newPlacer(req.job, g.name, g.present)
	}
	p := g.placer
	p.needs = needs

	// While its successor looks for a place, a running allocation takes none.
	replacesRunning := req.stopPrevious != "" && req.previous.HoldsResources()
	if replacesRunning {
		g.countPresent(req.previous, -1)
	}
	p.focus(append(predecessors, needs.awaits...), req.nodesToAvoid())
	c := g.choose(req)
	if c != nil {
		g.create(req, c)
		return true
	}
	g.explain(req)
	if replacesRunning {
		g.countPresent(req.previous, +1)
	}
	return false
}

func (g *group) choose(req *request) *candidate {
	p := g.placer
	if req.only != nil {
		return p.chooseOnly(req.only, p.fullReach())
	}
	if req.previous != nil && p.group.KeepsDisk {
		if c := p.chooseOnly(g.host(req.previous.NodeID), roomHandOver); c != nil {
			return c
		}
	}
	return p.choose()
}

func (g *group) explain(req *request) {
	p := g.placer
	if g.failure == nil {
		g.failure = p.scope.newMetric()
		if req.only == nil {
			p.explain(g.failure, p.scope.hosts...)
		}
	}
	if req.only != nil {
		p.explain(g.failure, req.only)
	}
}

// predecessors are the allocations that must be gone before the new one starts,
// wherever it goes: the one it replaces, and any other that is leaving its slot.
func (g *group) predecessors(req *request) []*holder {
	if req.overlaps {
		return nil
	}
	key := slot{group: g.name, index: req.index}
	if req.only != nil {
		key.node = req.only.ID
	}
	var holders []*holder
	for _, alloc := range g.holding[key] {
		if !g.wanted(alloc) || alloc == req.previous && req.stopPrevious != "" {
			holders = append(holders, g.holder(alloc))
		}
	}
	return holders
}

func (req *request) nodesToAvoid() []string {
	var nodes []string
	for _, attempt := range req.reschedules {
		nodes = append(nodes, attempt.PrevNodeID)
	}
	return nodes
}

func (g *group) create(req *request, c *candidate) {
	p := g.placer
	alloc := &model.Allocation{
		ID: g.newID(), Namespace: req.job.Namespace, JobID: req.job.ID, GroupName: g.name, Index: req.index,
		NodeID: c.ID, NodeName: c.Name, EvalID: g.primary.ID,
		Job: req.job, JobModifyIndex: req.job.JobModifyIndex,
		Desired: api.AllocDesiredStatusRun, Canary: req.canary, Reschedules: req.reschedules,
		Metrics: p.describe(c),
	}
	if req.job == g.job {
		alloc.DeploymentID = g.deploymentToJoin()
	}
	if alloc.DeploymentID != "" && (req.canary || !g.canarying) {
		g.pace--
	}
	if req.previous != nil {
		alloc.Previous = req.previous.ID
	}
	if req.stopPrevious != "" {
		g.stop(req.previous, model.AllocStop{Description: req.stopPrevious})
	}
	for _, other := range slices.Concat(p.awaited, c.awaits, g.rivals(c)) {
		if g.wanted(other.Allocation) {
			g.stop(other.Allocation, model.AllocStop{Description: "Preempted by alloc ID " + alloc.ID, PreemptedBy: alloc.ID})
			alloc.Preempted = append(alloc.Preempted, other.ID)
			g.counts.Preemptions++
		}
		alloc.Awaits = append(alloc.Awaits, other.ID)
	}
	slices.Sort(alloc.Awaits)
	alloc.Awaits = slices.Compact(alloc.Awaits)
	g.reserveHostVolumes(alloc)
	p.reserve(c, &alloc.Resources)
	g.reserveClaims(alloc)
	g.plan.Place = append(g.plan.Place, alloc)
}

// rivals are leaving the host, and distinct_hosts forbids running beside them.
func (g *group) rivals(c *candidate) []*holder {
	var rivals []*holder
	for _, rule := range g.placer.hostRules {
		if !rule.isDistinctHosts() {
			continue
		}
		g.survey(c.host)
		for _, other := range c.leaving {
			if other.JobKey() == g.job.JobKey && cmp.Or(rule.among, other.GroupName) == other.GroupName {
				rivals = append(rivals, other)
			}
		}
	}
	return rivals
}
