package scheduler

import (
	"cmp"
	"math"
	"slices"

	"github.com/drover/drover/model"
)

// rollOut turns the classified slots into in-place updates and requests, as far as
// the deployment allows.
func (g *group) rollOut() {
	inPlace, outdated := g.splitOlder()
	replacing := len(outdated)
	if g.system != nil {
		replacing += g.system.unswapped
	}
	if state, deploying := g.deploymentState(); deploying {
		g.canarying = state.AwaitsPromotion()
	} else {
		// A stable version has proved itself. That includes what auto_revert brings back.
		g.canarying = g.usesDeployments() && g.spec.Update.Canary > 0 && replacing > 0 && !g.job.Stable
	}

	later := g.replaceFailed()
	later += g.fillVacancies()
	leftOver := g.system != nil && len(inPlace) == 0 && g.system.onlyFullNodesAreLeft(outdated)
	if updated := len(inPlace) + replacing; updated > 0 && !leftOver || len(g.requests) > 0 && g.isFirstOfVersion() {
		g.beginDeployment(updated+len(g.requests)+later, replacing)
	}

	if g.job.RunsOnEveryNode() {
		g.system.rollOutOnNodes(len(inPlace), replacing)
	}

	for _, alloc := range inPlace {
		g.plan.Update = append(g.plan.Update, model.AllocUpdate{ID: alloc.ID, EvalID: g.primary.ID, DeploymentID: g.deploymentToJoin()})
	}
	if g.canarying && !g.job.RunsOnEveryNode() {
		g.requestCanaries(outdated)
	} else {
		g.requestUpdates(outdated)
	}
	g.updateBudget = g.allowedUpdates(inPlace)
	if leftOver {
		// Trying them keeps the job blocked, so that it is looked at when there is room.
		g.updateBudget = g.spec.Update.MaxParallel
	}

	g.counts.InPlaceUpdate = uint64(len(inPlace))
	g.counts.Ignore = uint64(len(g.current) + len(outdated))
	for _, req := range g.requests {
		g.countRequest(req)
	}
}

// splitOlder divides the allocations of older versions into those that can be
// updated in place and those that must be replaced, in the order of replacing.
func (g *group) splitOlder() (inPlace, outdated []*model.Allocation) {
	// Where a new distinct constraint lets only some stay, those that serve do.
	slices.SortStableFunc(g.older, func(a, b *model.Allocation) int { return compareBools(b.Serving(), a.Serving()) })
	for _, alloc := range g.older {
		node := g.inventory.Node(alloc.NodeID)
		switch {
		case g.job.RunsOnEveryNode() && !g.keepOnNode(node):
			g.retire([]*model.Allocation{alloc}, stopNotNeeded)
		case g.isOutdated(alloc):
			outdated = append(outdated, alloc)
		case g.job.RunsOnEveryNode(), g.filter.Keeps(alloc, node) && g.keepOnNode(node):
			inPlace = append(inPlace, alloc)
		default:
			outdated = append(outdated, alloc)
		}
	}
	// Replacing what does not serve costs nothing, so that goes first.
	unhealthy := func(alloc *model.Allocation) bool { return alloc.Health() != nil && !alloc.Health().Healthy }
	slices.SortStableFunc(outdated, func(a, b *model.Allocation) int {
		return cmp.Or(compareBools(a.Serving(), b.Serving()), compareBools(unhealthy(b), unhealthy(a)))
	})
	return inPlace, outdated
}

// keepOnNode counts one more allocation on the node, if the distinct constraints allow it.
func (g *group) keepOnNode(node *model.Node) bool {
	if !g.kept.Allows(g.filter, node) {
		return false
	}
	g.kept.Add(g.name, node, +1)
	return true
}

// rolloutOnHold reports whether this version may take no more slots for now: it
// awaits promotion, or its deployment is paused or has failed.
func (g *group) rolloutOnHold() bool { return g.canarying || g.deploymentHalted() }

// replaceFailed vacates the slots of failed allocations that are due for replacement.
// It counts those that this version will replace once its roll-out goes on.
func (g *group) replaceFailed() (later int) {
	for _, alloc := range g.failed {
		switch {
		case g.job.RunsOnEveryNode():
			g.system.retryOnNode(alloc)
		case g.isOutdated(alloc) && !g.rolloutOnHold():
			// The new version may well be the repair, so the reschedule policy does not apply.
			g.vacant = append(g.vacant, &request{index: alloc.Index, previous: alloc, stopPrevious: stopUpdating})
		case g.reschedule(alloc):
		default:
			g.current = append(g.current, alloc)
			if g.isOutdated(alloc) {
				later++
			}
		}
	}
	return later
}

// fillVacancies makes requests of the vacant slots, and counts those that must wait.
// While the roll-out is on hold, a slot is filled only if it had an allocation. It
// gets that allocation's version, unless the new one is just an update in place.
func (g *group) fillVacancies() (later int) {
	for _, req := range g.vacant {
		req.job = g.job
		if !req.overlaps {
			req.index = g.successorIndex(req.index)
		}
		switch {
		case req.node != nil:
			if !g.system.admitOnNode(req) {
				continue
			}
		case !g.rolloutOnHold():
		case req.previous == nil:
			later++
			continue
		case g.isOutdated(req.previous), !g.isCurrent(req.previous) && !g.filter.MayStay(g.inventory.Node(req.previous.NodeID)):
			req.job = req.previous.Job
		}
		g.requests = append(g.requests, req)
	}
	// Sorting by version lets the placer reuse its scores. Replacements go first, as
	// they restore what was running.
	slices.SortStableFunc(g.requests, func(a, b *request) int {
		return cmp.Or(cmp.Compare(a.job.JobModifyIndex, b.job.JobModifyIndex), compareBools(a.previous == nil, b.previous == nil))
	})
	return later
}

// isFirstOfVersion reports whether this version has no allocation yet and its deployment has not ended.
func (g *group) isFirstOfVersion() bool {
	return (g.deployment == nil || g.deployment.Active()) && !slices.ContainsFunc(g.allocs, g.isCurrent)
}

// requestUpdates asks for replacements.
func (g *group) requestUpdates(outdated []*model.Allocation) {
	for _, alloc := range outdated {
		req := &request{job: g.job, index: g.successorIndex(alloc.Index), previous: alloc, stopPrevious: stopUpdating, canary: g.canarying}
		if g.job.RunsOnEveryNode() {
			req.node = g.inventory.Node(alloc.NodeID)
		}
		g.updates = append(g.updates, req)
	}
}

// requestCanaries gives each canary the index of an allocation that it will replace.
func (g *group) requestCanaries(outdated []*model.Allocation) {
	if g.deploymentHalted() {
		return
	}
	taken := map[int]bool{}
	for _, alloc := range g.allocs {
		if g.isPendingCanary(alloc) {
			taken[alloc.Index] = true
		}
	}
	state, _ := g.deploymentState()
	offer := func(index int) {
		if !taken[index] && len(taken) < state.DesiredCanaries {
			taken[index] = true
			g.requests = append(g.requests, &request{job: g.job, index: index, canary: true, overlaps: true})
		}
	}
	for _, alloc := range outdated {
		offer(g.successorIndex(alloc.Index))
	}
	for index := 0; len(taken) < state.DesiredCanaries; index++ {
		offer(index)
	}
}

// allowedUpdates is how many allocations may be replaced now. Each allocation
// that joins the deployment counts against max_parallel until it is healthy, and
// again whenever it is not serving. One that is updated in place and goes on serving
// does not, so that a revert need not wait for the allocations that it leaves alone.
func (g *group) allowedUpdates(inPlace []*model.Allocation) int {
	state, deploying := g.deploymentState()
	switch {
	case !g.usesDeployments():
		return math.MaxInt
	case g.deploymentHalted() || !deploying:
		return 0
	case g.canarying:
		allowed := state.DesiredCanaries
		for _, alloc := range g.current {
			if g.isPendingCanary(alloc) {
				allowed--
			}
		}
		return allowed
	}
	allowed := g.spec.Update.MaxParallel
	for _, alloc := range inPlace {
		if !alloc.Serving() {
			allowed--
		}
	}
	for _, alloc := range g.current {
		switch health := alloc.Health(); {
		case alloc.DeploymentID != g.deployment.ID:
		case alloc.Disconnected() && g.system != nil:
			// The deployment's goal leaves its node out.
		case health != nil && !health.Healthy, health == nil && alloc.Released():
			return 0
		case alloc.Serving() && alloc.CreateIndex < g.job.JobModifyIndex:
		case health == nil || alloc.Released():
			allowed--
		case !alloc.Serving() && !alloc.Disconnected() && g.cluster.Settings().Version >= 2:
			// Before that version, its recovery would cause no evaluation.
			allowed--
		}
	}
	return allowed
}

// compareBools puts false first.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
