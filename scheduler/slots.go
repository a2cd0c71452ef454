package scheduler

import (
	"maps"
	"slices"

	"github.com/drover/drover/model"
)

// classifyByIndex classifies the slots of a service or batch group. Canaries that
// await promotion have slots of their own.
func (g *group) classifyByIndex() {
	slots, canaries := map[int][]*model.Allocation{}, map[int][]*model.Allocation{}
	for _, alloc := range g.allocs {
		switch {
		case g.isPendingCanary(alloc):
			canaries[alloc.Index] = append(canaries[alloc.Index], alloc)
		case alloc.Index >= g.spec.Count, alloc.Canary && !g.wasPromoted(alloc):
			g.retire([]*model.Allocation{alloc}, stopNotNeeded)
		case g.job.RunsToCompletion() && alloc.Wanted() && alloc.Released() && !g.isCurrent(alloc):
			// A new version of a batch job does all the work again, as a fresh allocation
			// and not as a replacement.
			slots[alloc.Index] = slices.DeleteFunc(slots[alloc.Index], func(a *model.Allocation) bool { return !a.Wanted() })
		default:
			slots[alloc.Index] = append(slots[alloc.Index], alloc)
		}
	}
	for index := range g.spec.Count {
		g.classifySlot(slots[index], &request{index: index})
	}
	for _, index := range slices.Sorted(maps.Keys(canaries)) {
		g.classifySlot(canaries[index], &request{index: index, canary: true, overlaps: true})
	}
}

// classifySlot adds the slot's occupant to one of the group's lists, or else adds
// the request that would fill the slot to g.vacant.
func (g *group) classifySlot(allocs []*model.Allocation, req *request) {
	occupant, absent := g.occupant(allocs)
	switch {
	case occupant == nil && absent != nil:
		req.previous, req.overlaps = absent, true
		g.counts.Disconnect++
		g.vacant = append(g.vacant, req)
	case occupant == nil:
		req.previous = previousInSlot(allocs)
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

// keep classifies an occupant that neither failed nor migrates.
func (g *group) keep(alloc *model.Allocation) {
	if !g.isCurrent(alloc) && !alloc.Released() && !alloc.Disconnected() {
		g.older = append(g.older, alloc)
		return
	}
	g.current = append(g.current, alloc)
	if node := g.inventory.Node(alloc.NodeID); node != nil && !alloc.Released() && (!alloc.Canary || g.job.RunsOnEveryNode()) {
		g.kept.Add(g.name, node, +1)
	}
}

func (e *evaluation) hasFinished(alloc *model.Allocation) bool {
	return e.job.RunsToCompletion() && alloc.Released() && !alloc.Failed()
}

// occupant returns the one wanted allocation that fills the slot, and stops any
// other. Absent is one on a silent node, which stays wanted but needs a stand-in.
func (g *group) occupant(allocs []*model.Allocation) (occupant, absent *model.Allocation) {
	for _, alloc := range allocs {
		switch {
		case g.inventory.Stopped(alloc), g.expireDisconnected(alloc), !g.inventory.Wanted(alloc):
		case needsStandIn(alloc) && alloc.Transition.Migrate:
			g.stop(alloc, model.AllocStop{Description: stopMigrating})
		case needsStandIn(alloc):
			absent = alloc
		case occupant == nil:
			occupant = alloc
		default:
			occupant = g.resolveDuplicate(occupant, alloc)
		}
	}
	return occupant, absent
}

// previousInSlot returns the allocation that a new one in an empty slot replaces:
// the slot's last occupant, or nil if that was stopped because the slot was removed.
func previousInSlot(oldestFirst []*model.Allocation) *model.Allocation {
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
