package scheduler

import (
	"cmp"
	"math"
	"slices"

	"github.com/drover/drover/model"
)

// rollOut turns the sorted slots into in-place updates and requests, as far as
// the deployment allows.
func (g *group) rollOut() {
	inPlace, outdated := g.splitOlder()
	if state, deploying := g.deploymentState(); deploying {
		g.canarying = state.AwaitsPromotion()
	} else {
		g.canarying = g.usesDeployments() && g.spec.Update.Canary > 0 && len(outdated) > 0
	}

	later := g.sortFailed()
	later += g.fillVacancies()
	if updated := len(inPlace) + len(outdated); updated > 0 || len(g.requests) > 0 && g.isFirstOfVersion() {
		g.beginDeployment(updated+len(g.requests)+later, len(outdated))
	}

	if g.job.RunsOnEveryNode() {
		g.rollOutOnNodes(len(inPlace), len(outdated))
	}

	for _, alloc := range inPlace {
		g.plan.Update = append(g.plan.Update, model.AllocUpdate{ID: alloc.ID, EvalID: g.primary.ID, DeploymentID: g.deploymentToJoin()})
	}
	if g.canarying && !g.job.RunsOnEveryNode() {
		g.requestCanaries(outdated)
	} else {
		g.requestUpdates(outdated)
	}
	g.pace = g.paceOfUpdates(len(inPlace))

	g.counts.InPlaceUpdate = uint64(len(inPlace))
	g.counts.Ignore = uint64(len(g.current) + len(outdated))
	for _, req := range g.requests {
		g.countRequest(req)
	}
}

// splitOlder tells the allocations that can take on this version where they are
// from those that must be replaced.
func (g *group) splitOlder() (inPlace, outdated []*model.Allocation) {
	for _, alloc := range g.older {
		h := g.host(alloc.NodeID)
		switch {
		case g.job.RunsOnEveryNode() && !g.settle(h):
			g.dismiss([]*model.Allocation{alloc}, stopNotNeeded)
		case g.isOutdated(alloc):
			outdated = append(outdated, alloc)
		case g.job.RunsOnEveryNode(), h != nil && g.filter.permits(h.Node) && g.settle(h):
			inPlace = append(inPlace, alloc)
		default:
			outdated = append(outdated, alloc)
		}
	}
	return inPlace, outdated
}

// settle gives an allocation a right to the host, if the distinct constraints allow one more.
func (g *group) settle(h *host) bool {
	if g.settled.brokenRule(g.filter.distinct, h.Node) != nil {
		return false
	}
	g.settled.add(g.name, h.Node, +1)
	return true
}

// holdsVersionBack reports whether this version may not spread to more slots for now.
func (g *group) holdsVersionBack() bool { return g.canarying || g.halted() }

// sortFailed vacates the slots of failed allocations that are due for replacement.
// It counts those that this version will replace once it is no longer held back.
func (g *group) sortFailed() (later int) {
	for _, alloc := range g.failed {
		switch {
		case g.job.RunsOnEveryNode():
			g.retryOnNode(alloc)
		case g.isOutdated(alloc) && !g.holdsVersionBack():
			// The new version may well be the repair, so it waits for no policy.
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
// While this version is held back, only what was there is replaced, as it was.
func (g *group) fillVacancies() (later int) {
	for _, req := range g.vacant {
		req.job = g.job
		switch {
		case req.only != nil:
			if !g.admitOnNode(req) {
				continue
			}
		case !g.holdsVersionBack():
		case req.previous == nil:
			later++
			continue
		case g.isOutdated(req.previous):
			req.job = req.previous.Job
		}
		g.requests = append(g.requests, req)
	}
	// A placer serves one version. Replacements go first, as they restore what was there.
	slices.SortStableFunc(g.requests, func(a, b *request) int {
		return cmp.Or(cmp.Compare(a.job.JobModifyIndex, b.job.JobModifyIndex), compareBools(a.previous == nil, b.previous == nil))
	})
	return later
}

func (g *group) isFirstOfVersion() bool {
	return (g.deployment == nil || g.deployment.Active()) && !slices.ContainsFunc(g.allocs, g.isCurrent)
}

// requestUpdates puts last the allocations that are serving.
func (g *group) requestUpdates(outdated []*model.Allocation) {
	serving := func(alloc *model.Allocation) bool {
		health := alloc.Health()
		return isRunning(alloc) && (health == nil || health.Healthy)
	}
	slices.SortStableFunc(outdated, func(a, b *model.Allocation) int { return compareBools(serving(a), serving(b)) })
	for _, alloc := range outdated {
		req := &request{job: g.job, index: alloc.Index, previous: alloc, stopPrevious: stopUpdating, canary: g.canarying}
		if g.job.RunsOnEveryNode() {
			req.only = g.host(alloc.NodeID)
		}
		g.updates = append(g.updates, req)
	}
}

// requestCanaries names canaries after the allocations that they will succeed.
func (g *group) requestCanaries(outdated []*model.Allocation) {
	if g.halted() {
		return
	}
	taken := map[int]bool{}
	for _, alloc := range g.allocs {
		if g.isOnTrial(alloc) {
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
		offer(alloc.Index)
	}
	for index := 0; len(taken) < state.DesiredCanaries; index++ {
		offer(index)
	}
}

// paceOfUpdates is how many allocations may be replaced now. Each allocation
// that joins the deployment takes one from it until it is healthy.
func (g *group) paceOfUpdates(joining int) int {
	state, deploying := g.deploymentState()
	switch {
	case !g.usesDeployments():
		return math.MaxInt
	case g.halted() || !deploying:
		return 0
	case g.canarying:
		pace := state.DesiredCanaries
		for _, alloc := range g.current {
			if g.isOnTrial(alloc) {
				pace--
			}
		}
		return pace
	}
	pace := g.spec.Update.MaxParallel - joining
	for _, alloc := range g.current {
		switch health := alloc.Health(); {
		case alloc.DeploymentID != g.deployment.ID:
		case health != nil && !health.Healthy, health == nil && alloc.Released():
			return 0
		case health == nil || alloc.Released():
			pace--
		}
	}
	return pace
}
