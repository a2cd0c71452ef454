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
	g.indexes = g.chooseIndexes()
	for _, alloc := range g.allocs {
		switch {
		case g.isPendingCanary(alloc):
			canaries[alloc.Index] = append(canaries[alloc.Index], alloc)
		case !g.indexes.has(alloc.Index), alloc.Canary && !g.wasPromoted(alloc):
			g.retire([]*model.Allocation{alloc}, stopNotNeeded)
		case g.job.RunsToCompletion() && alloc.Wanted() && alloc.Released() && !g.isCurrent(alloc):
			// A new version of a batch job does all the work again, as a fresh allocation
			// and not as a replacement.
			slots[alloc.Index] = slices.DeleteFunc(slots[alloc.Index], func(a *model.Allocation) bool { return !a.Wanted() })
		default:
			slots[alloc.Index] = append(slots[alloc.Index], alloc)
		}
	}
	for index := range g.indexes.all() {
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
		req.previous = g.previousInSlot(allocs)
		if !g.closesSlot(req.previous) && !g.waitsForLostNode(req.previous) {
			g.vacant = append(g.vacant, req)
		}
	case occupant.Transition.Migrate && g.endsWithDrain(occupant):
		g.stop(occupant, model.AllocStop{Description: stopDrained})
		g.counts.Stop++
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

// closesSlot reports whether a slot's last allocation was stopped, and must not be replaced in this version.
func (g *group) closesSlot(last *model.Allocation) bool {
	return last != nil && g.isCurrent(last) && (last.DesiredDescription == stopDrained || last.DesiredDescription == model.StopWorkDone)
}

// endsWithDrain reports whether a batch allocation that is marked to migrate must
// not run again: it finished as the drain marked it, or its policy allows one run only.
func (g *group) endsWithDrain(alloc *model.Allocation) bool {
	if !g.job.RunsToCompletion() || !g.isCurrent(alloc) || !alloc.Assigned() {
		return false
	}
	triggeredBy := func(trigger string) bool {
		return slices.ContainsFunc(g.due, func(eval *model.Evaluation) bool { return eval.TriggeredBy == trigger })
	}
	if g.hasFinished(alloc) {
		return triggeredBy(model.TriggerNodeDrain)
	}
	// The drain may have been cancelled since. But if `alloc stop` came as well, only the node tells which marked it.
	onlyByDrain := triggeredBy(model.TriggerNodeDrain) && !triggeredBy(model.TriggerAllocStop)
	return g.spec.Reschedule.Disabled() && (onlyByDrain || g.isOnDrainingNode(alloc))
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
		case alloc.NeedsStandIn() && alloc.Transition.Migrate:
			g.stop(alloc, model.AllocStop{Description: stopMigrating})
		case alloc.NeedsStandIn():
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
// the slot's last occupant, or nil if that was stopped because the slot was removed,
// or was replaced under another index.
func (e *evaluation) previousInSlot(oldestFirst []*model.Allocation) *model.Allocation {
	for _, alloc := range slices.Backward(oldestFirst) {
		switch alloc.DesiredDescription {
		case stopReconnected:
		case stopNotNeeded:
			return nil
		default:
			if alloc.Next != "" {
				if next := e.cluster.Alloc(alloc.Next); next != nil && next.Index != alloc.Index {
					return nil
				}
			}
			return alloc
		}
	}
	return nil
}
