package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/drover/drover/model"
)

// sortByNode sorts the allocations of a system or sysbatch group: its slots are
// the nodes that suit it.
func (g *group) sortByNode() {
	if g.spec.Count == 0 {
		g.dismiss(g.allocs, stopNotNeeded)
		return
	}
	slots := map[string][]*model.Allocation{}
	for _, alloc := range g.allocs {
		slots[alloc.NodeID] = append(slots[alloc.NodeID], alloc)
	}
	filled := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(slots)) {
		occupant, _ := g.occupant(slots[id])
		filled[id] = occupant != nil && g.sortOccupant(occupant)
	}

	scope := g.scope(g.job)
	g.unsuitable = scope.newMetric()
	for _, h := range scope.hosts {
		if filled[h.ID] {
			continue
		}
		if reason := cmp.Or(g.filter.objection(h.Node), g.outOfReach(h.Node)); reason != "" {
			countFiltered(g.unsuitable, h.Node, reason)
		} else {
			g.vacant = append(g.vacant, &request{only: h, previous: lastToLeave(slots[h.ID])})
		}
	}
}

// rollOutOnNodes does what is left of rollOut for a group that runs on every
// node. It is told how many allocations are to be updated in place, and replaced.
func (g *group) rollOutOnNodes(inPlace, outdated int) {
	joining := inPlace + outdated + len(g.requests)
	// Leaving nodes out is no failure unless it leaves none.
	if joining+len(g.current) > 0 || g.unsuitable != nil && g.unsuitable.NodesFiltered == 0 {
		g.unsuitable = nil
	}
	id := g.deploymentToJoin()
	if id == "" {
		return
	}
	// Nodes come and go during a deployment, and its goals must follow.
	total, canaries := joining, joining-inPlace
	for _, alloc := range g.current {
		if alloc.DeploymentID == id && !alloc.Disconnected() {
			if total++; alloc.Canary {
				canaries++
			}
		}
	}
	state, _ := g.deploymentState()
	if !state.AwaitsPromotion() || canaries == 0 || canaries > state.DesiredCanaries {
		canaries = state.DesiredCanaries
	}
	if state.DesiredTotal != total || state.DesiredCanaries != canaries {
		state.DesiredTotal, state.DesiredCanaries = total, canaries
		g.plannedDeployment().Groups[g.name] = state
	}
}

// sortOccupant reports whether the allocation goes on filling its node's slot.
func (g *group) sortOccupant(alloc *model.Allocation) (stays bool) {
	h := g.host(alloc.NodeID)
	switch {
	case alloc.Transition.Migrate:
		g.stop(alloc, model.AllocStop{Description: stopNodeTainted})
		return false
	case h == nil:
	case alloc.Released() && (!h.Schedulable() || !g.suits(h)):
	case alloc.Released():
		g.failed = append(g.failed, alloc)
	case !g.filter.permits(h.Node), h.Schedulable() && g.isOutdated(alloc) && !g.suits(h):
		g.dismiss([]*model.Allocation{alloc}, stopNotNeeded)
		return false
	case !h.Schedulable() && g.isOutdated(alloc):
		// Its successor could go nowhere else, so it stays until the node is open again.
		g.current = append(g.current, alloc)
	default:
		g.keep(alloc)
	}
	return true
}

func (g *group) suits(h *host) bool {
	return g.filter.permits(h.Node) && g.filter.objection(h.Node) == ""
}

// retryOnNode decides about an allocation of a system or sysbatch group that has
// ended. These have no reschedule policy to slow a crash loop down, so its own
// failure never replaces one: it takes a change or an operator.
func (g *group) retryOnNode(alloc *model.Allocation) {
	retry := alloc.Transition.ForceReschedule
	if g.job.RunsToCompletion() {
		retry = retry || g.isOutdated(alloc)
	} else {
		retry = retry || !g.isCurrent(alloc) && !g.holdsVersionBack() || slices.ContainsFunc(g.given, func(eval *model.Evaluation) bool {
			return eval.TriggeredBy == model.TriggerJobRegister || eval.TriggeredBy == model.TriggerNodeUpdate && eval.NodeID == alloc.NodeID
		})
	}
	if !retry {
		g.current = append(g.current, alloc)
		return
	}
	description := stopRescheduled
	if !g.isCurrent(alloc) {
		description = stopUpdating
	}
	g.stop(alloc, model.AllocStop{Description: description})
	g.vacant = append(g.vacant, &request{only: g.host(alloc.NodeID), previous: alloc})
}

// admitOnNode gives a request for a node its version, and reports whether that
// node should have an allocation at all.
func (g *group) admitOnNode(req *request) bool {
	req.job = g.job
	req.canary = req.previous != nil && g.isOnTrial(req.previous)
	if g.holdsVersionBack() && !req.canary {
		req.job = cmp.Or(g.stableVersionFor(req.only), g.job)
		// With no stable version to run, it tries this one out like any canary.
		req.canary = req.job == g.job && g.canarying && (g.deploymentToJoin() != "" || !g.halted())
	}
	if g.settle(req.only) {
		return true
	}
	countFiltered(g.unsuitable, req.only.Node, g.settled.objection(g.filter.distinct, req.only.Node))
	return false
}

// stableVersionFor returns the newest stable version, if its group can run on the
// host and would not be updated in place straight away.
func (g *group) stableVersionFor(h *host) *model.Job {
	for _, job := range g.cluster.JobVersions(g.job.JobKey) {
		if !job.Stable {
			continue
		}
		if spec := job.Group(g.name); spec != nil && needsReplacement(job, g.job, g.name) {
			if f := g.newFilter(job, spec); f.permits(h.Node) && f.objection(h.Node) == "" {
				return job
			}
		}
		break
	}
	return nil
}

// systemCanaries reads canary as a percentage of the nodes.
func systemCanaries(update model.UpdatePolicy, nodes, outdated int) int {
	return min((min(update.Canary, 100)*nodes+99)/100, update.MaxParallel, outdated)
}
