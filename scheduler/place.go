package scheduler

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/scheduler/placement"
)

// request asks for one new allocation.
type request struct {
	job   *model.Job
	index int
	// node is set for a job that runs on every node.
	node *model.Node

	previous *model.Allocation
	// stopPrevious, if set, is the description with which previous is stopped
	// once a node is found. Until then it is left as it is.
	stopPrevious string
	// overlaps lets it start while others in its slot still run.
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

// place places the group's requests and as many updates as are allowed. What
// finds no node, or has to wait, stays in g.requests and g.updates.
func (g *group) place() {
	placer := g.inventory.NewPlacer(g.name, g.planned)
	// full is the version for which no node has room left.
	var full *model.Job
	g.requests = slices.DeleteFunc(g.requests, func(req *request) bool {
		// Requests that free nothing and need no node or volume of their own are
		// interchangeable: once one has failed, the rest need not be tried.
		interchangeable := req.node == nil && len(g.predecessors(req)) == 0 && !req.job.Group(g.name).HasPerAllocVolume
		if interchangeable && req.job == full {
			return false
		}
		placed := g.placeOne(placer, req) || req.node != nil && g.system.placeStableInstead(placer, req)
		if interchangeable && !placed {
			full = req.job
		}
		return placed
	})
	g.missing = g.countMissing()
	g.updates = slices.DeleteFunc(g.updates, func(req *request) bool {
		if g.updateBudget <= 0 || g.updateBudget <= g.missing && req.previous.Serving() || !g.placeOne(placer, req) {
			return false
		}
		g.countUpdate(req)
		return true
	})
	g.failure = placer.Failure(g.queued())
}

// countMissing counts the allocations that went down during this version's roll-out and
// whose replacements found no node. An older shortage is left out, since the new version
// may be what makes room. So is a node that a system job does not fit on.
func (g *group) countMissing() (missing int) {
	for _, req := range g.requests {
		if gone := req.previous; gone != nil && req.node == nil && (gone.WantIndex > g.job.JobModifyIndex || g.inventory.Stopped(gone)) {
			missing++
		}
	}
	return missing
}

// queued counts the allocations that should be placed now and are not.
func (g *group) queued() int {
	return len(g.requests) + max(0, min(g.updateBudget-g.missing, len(g.updates)+len(g.fellBack)))
}

// placeOne reports whether the request found a node.
func (g *group) placeOne(placer *placement.Placer, req *request) bool {
	// The allocation to be replaced must not count against its own replacement.
	replacesRunning := req.stopPrevious != "" && req.previous.HoldsResources()
	if replacesRunning {
		g.countPlanned(req.previous, -1)
	}
	choice, found := placer.Choose(g.forPlacer(req))
	if found {
		g.create(req, choice)
	} else if replacesRunning {
		g.countPlanned(req.previous, +1)
	}
	return found
}

func (g *group) forPlacer(req *request) placement.Request {
	previous := req.previous
	if previous != nil && req.job.Group(g.name).KeepsDisk {
		previous = previous.DiskHolder(g.cluster)
	}
	return placement.Request{
		Job: req.job, Index: req.index, Node: req.node,
		Previous: previous, Predecessors: g.predecessors(req), Avoid: req.nodesToAvoid(),
	}
}

// predecessors are the allocations that must be gone before the new one starts,
// wherever it goes: the one it replaces, and any other unwanted one in its slot.
func (g *group) predecessors(req *request) []*model.Allocation {
	if req.overlaps {
		return nil
	}
	key := slot{group: g.name, index: req.index}
	if req.node != nil {
		key.node = req.node.ID
	}
	holding := g.holding[key]
	if req.previous != nil && req.previous.Index != req.index {
		holding = slices.Concat(holding, g.holding[slotOf(req.previous)])
	}
	var allocs []*model.Allocation
	for _, alloc := range holding {
		if !g.inventory.Wanted(alloc) || alloc == req.previous && req.stopPrevious != "" {
			allocs = append(allocs, alloc)
		}
	}
	return allocs
}

func (req *request) nodesToAvoid() []string {
	var nodes []string
	for _, attempt := range req.reschedules {
		nodes = append(nodes, attempt.PrevNodeID)
	}
	return nodes
}

// create adds the allocation to the plan, with the stops that it needs.
func (g *group) create(req *request, choice placement.Choice) {
	if req.job != g.job && req.node == nil && !g.isOutdated(req.previous) && g.filter.MayStay(choice.Node()) {
		// On this node the older version would be updated in place straight away.
		req.job = g.job
	}
	alloc := &model.Allocation{
		ID: g.newID(), Namespace: req.job.Namespace, JobID: req.job.ID, GroupName: g.name, Index: req.index,
		NodeID: choice.Node().ID, NodeName: choice.Node().Name, EvalID: g.primary.ID,
		Job: req.job, JobModifyIndex: req.job.JobModifyIndex,
		Desired: api.AllocDesiredStatusRun, Canary: req.canary, Reschedules: req.reschedules,
		Metrics: choice.Metric(),
	}
	if req.job == g.job {
		alloc.DeploymentID = g.deploymentToJoin()
	}
	if alloc.DeploymentID != "" && (req.canary || !g.canarying) {
		g.updateBudget--
	}
	if req.previous != nil {
		alloc.Previous = req.previous.ID
	}
	if req.stopPrevious != "" {
		g.stop(req.previous, model.AllocStop{Description: req.stopPrevious})
	}
	for _, other := range choice.Awaits() {
		if g.inventory.Wanted(other) {
			g.stop(other, model.AllocStop{Description: "Preempted by alloc ID " + alloc.ID, PreemptedBy: alloc.ID})
			alloc.Preempted = append(alloc.Preempted, other.ID)
			g.counts.Preemptions++
		}
		alloc.Awaits = append(alloc.Awaits, other.ID)
	}
	slices.Sort(alloc.Awaits)
	alloc.Awaits = slices.Compact(alloc.Awaits)
	choice.Reserve(alloc)
	g.plan.Place = append(g.plan.Place, alloc)
}
