package scheduler

import (
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// group is the part of an evaluation that concerns one task group.
type group struct {
	*evaluation
	name   string
	spec   *model.Group
	filter *filter
	allocs []*model.Allocation
	// differs remembers which versions' allocations need replacing.
	differs map[uint64]bool

	// Sorting puts every slot in one of these.
	current []*model.Allocation // running this version, or to be left alone
	older   []*model.Allocation // running an older version
	failed  []*model.Allocation
	vacant  []*request

	// canarying says that this version must prove itself before it replaces the old.
	canarying bool
	// requests are all to be placed, and updates while pace is above zero.
	requests, updates []*request
	pace              int

	placer  *placer
	failure *api.AllocationMetric
	// unsuitable says why nodes are left out of a group that runs on every node.
	unsuitable *api.AllocationMetric
	counts     api.DesiredUpdates
}

func (e *evaluation) newGroup(spec *model.Group, allocs []*model.Allocation) *group {
	return &group{evaluation: e, name: spec.Name, spec: spec, filter: e.newFilter(e.job, spec), allocs: allocs, differs: map[uint64]bool{}}
}

func (g *group) isCurrent(alloc *model.Allocation) bool {
	return alloc.JobModifyIndex == g.job.JobModifyIndex
}

// isOutdated reports whether the allocation cannot take on this version in place.
func (g *group) isOutdated(alloc *model.Allocation) bool {
	if g.isCurrent(alloc) {
		return false
	}
	differs, known := g.differs[alloc.JobModifyIndex]
	if !known {
		differs = needsReplacement(alloc.Job, g.job, g.name)
		g.differs[alloc.JobModifyIndex] = differs
	}
	return differs
}

// sortByIndex sorts the allocations of a service or batch group into its slots.
func (g *group) sortByIndex() {
	slots, canaries := map[int][]*model.Allocation{}, map[int][]*model.Allocation{}
	for _, alloc := range g.allocs {
		switch {
		case g.isOnTrial(alloc):
			canaries[alloc.Index] = append(canaries[alloc.Index], alloc)
		case alloc.Index >= g.spec.Count, alloc.Canary && !g.wasPromoted(alloc):
			g.dismiss([]*model.Allocation{alloc}, stopNotNeeded)
		case g.job.RunsToCompletion() && alloc.Wanted() && alloc.Released() && !g.isCurrent(alloc):
			// Every version of a batch job does the whole of its work, and succeeds nothing.
			slots[alloc.Index] = slices.DeleteFunc(slots[alloc.Index], func(a *model.Allocation) bool { return !a.Wanted() })
		default:
			slots[alloc.Index] = append(slots[alloc.Index], alloc)
		}
	}
	for index := range g.spec.Count {
		g.sortSlot(slots[index], &request{index: index})
	}
	for _, index := range slices.Sorted(maps.Keys(canaries)) {
		g.sortSlot(canaries[index], &request{index: index, canary: true, overlaps: true})
	}
}

// sortSlot files the slot's occupant, or else the request that would fill it.
func (g *group) sortSlot(allocs []*model.Allocation, req *request) {
	occupant, absent := g.occupant(allocs)
	switch {
	case occupant == nil && absent != nil:
		req.previous, req.overlaps = absent, true
		g.counts.Disconnect++
		g.vacant = append(g.vacant, req)
	case occupant == nil:
		req.previous = lastToLeave(allocs)
		if !g.waitsForLostNode(req.previous) {
			g.vacant = append(g.vacant, req)
		}
	case occupant.Transition.Migrate:
		g.stop(occupant, model.AllocStop{Description: stopMigrating})
		req.previous = occupant
		g.vacant = append(g.vacant, req)
	case occupant.Released() && !g.hasFinished(occupant):
		g.failed = append(g.failed, occupant)
	default:
		g.keep(occupant)
	}
}

func (g *group) keep(alloc *model.Allocation) {
	if !g.isCurrent(alloc) && !alloc.Released() && !alloc.Disconnected() {
		g.older = append(g.older, alloc)
		return
	}
	g.current = append(g.current, alloc)
	if h := g.host(alloc.NodeID); h != nil && !alloc.Released() && (!alloc.Canary || g.job.RunsOnEveryNode()) {
		g.settled.add(g.name, h.Node, +1)
	}
}

func (g *group) hasFinished(alloc *model.Allocation) bool {
	return g.job.RunsToCompletion() && alloc.Released() && !alloc.Failed()
}

// occupant returns the one wanted allocation that fills the slot, and stops any
// other. Absent is one on a silent node, which stays wanted but fills nothing.
func (g *group) occupant(allocs []*model.Allocation) (occupant, absent *model.Allocation) {
	for _, alloc := range allocs {
		switch {
		case g.stopped[alloc.ID], g.expire(alloc), !g.wanted(alloc):
		case standsAside(alloc) && alloc.Transition.Migrate:
			g.stop(alloc, model.AllocStop{Description: stopMigrating})
		case standsAside(alloc):
			absent = alloc
		case occupant == nil:
			occupant = alloc
		default:
			occupant = g.keepOne(occupant, alloc)
		}
	}
	return occupant, absent
}

// lastToLeave returns the allocation that was last taken out of a slot, unless
// that was because the slot was not needed.
func lastToLeave(oldestFirst []*model.Allocation) *model.Allocation {
	for _, alloc := range slices.Backward(oldestFirst) {
		switch alloc.DesiredDescription {
		case stopReconnected:
		case stopNotNeeded:
			return nil
		default:
			return alloc
		}
	}
	return nil
}

// countRequest and countUpdate keep the numbers that `job plan` shows.
func (g *group) countRequest(req *request) {
	switch {
	case req.canary:
		g.counts.Canary++
	case req.previous != nil && req.previous.Transition.Migrate && req.previous.Wanted():
		g.counts.Migrate++
	case req.stopPrevious == stopUpdating:
		g.counts.DestructiveUpdate++
	default:
		g.counts.Place++
	}
}

func (g *group) countUpdate(req *request) {
	g.counts.Ignore--
	g.countRequest(req)
}
