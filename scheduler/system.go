package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/scheduler/placement"
)

// systemGroup adds to a group what is special about system and sysbatch jobs,
// which have one slot on every node that qualifies.
type systemGroup struct {
	*group
	// skippedNodes says why nodes do not qualify. It is kept only if none does.
	skippedNodes *api.AllocationMetric
	// nodes is how many the deployment would cover if all had room.
	nodes int
	// unswapped counts the outdated allocations that are replaced once their nodes are swapped to Drover.
	unswapped int
}

// classifyByNode classifies the slots.
func (g *systemGroup) classifyByNode() {
	if g.spec.Count == 0 {
		g.retire(g.allocs, stopNotNeeded)
		return
	}
	slots := map[string][]*model.Allocation{}
	for _, alloc := range g.allocs {
		slots[alloc.NodeID] = append(slots[alloc.NodeID], alloc)
	}
	filled := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(slots)) {
		occupant, _ := g.occupant(slots[id])
		filled[id] = occupant != nil && g.classifyOccupant(occupant) || occupant == nil && g.closesSlot(g.previousInSlot(slots[id]))
	}

	scope := g.inventory.Scope(g.job)
	g.skippedNodes = scope.NewMetric()
	for node := range scope.Nodes() {
		if filled[node.ID] {
			continue
		}
		if reason := cmp.Or(g.filter.Rejection(node), g.filter.UnreachableVolume(node)); reason != "" {
			placement.CountFiltered(g.skippedNodes, node, reason)
		} else {
			g.vacant = append(g.vacant, &request{node: node, previous: g.previousInSlot(slots[node.ID])})
		}
	}
	for node := range scope.Unswapped() {
		switch reason := g.filter.Rejection(node); {
		case filled[node.ID]:
		case reason == "" && g.waitsForSwaps(scope):
			g.vacant = append(g.vacant, &request{node: node, previous: g.previousInSlot(slots[node.ID])})
		default:
			placement.CountFiltered(g.skippedNodes, node, cmp.Or(reason, placement.Unswapped))
		}
	}
}

// waitsForSwaps reports whether the job stays blocked on the nodes that are not swapped yet. A swap evaluates
// each system job anyway. The runs of a periodic job would pile up, so they wait only if they have no other node.
func (g *systemGroup) waitsForSwaps(scope *placement.Scope) bool {
	if key, isRun := g.job.Parent(); isRun {
		if parent := g.cluster.Job(key); parent != nil && parent.IsPeriodic() {
			return scope.Empty()
		}
	}
	return g.job.RunsToCompletion()
}

// rollOutOnNodes counts the deployment's nodes, and asks for no more canaries than that.
// It is given how many allocations are to be updated in place, and how many replaced.
func (g *systemGroup) rollOutOnNodes(inPlace, outdated int) {
	joining := inPlace + outdated + len(g.requests)
	// Skipping nodes is a failure only if all were skipped.
	if joining+len(g.current) > 0 || g.skippedNodes != nil && g.skippedNodes.NodesFiltered == 0 {
		g.skippedNodes = nil
	}
	id := g.deploymentToJoin()
	if id == "" {
		return
	}
	g.nodes = joining
	canaries := joining - inPlace
	for _, alloc := range g.current {
		if alloc.DeploymentID == id && !alloc.Disconnected() {
			if g.nodes++; alloc.Canary {
				canaries++
			}
		}
	}
	if state, _ := g.deploymentState(); state.AwaitsPromotion() && canaries > 0 && canaries < state.DesiredCanaries {
		state.DesiredCanaries = canaries
		g.plannedDeployment().Groups[g.name] = state
	}
}

// settleGoals has the deployment leave out the nodes that turned out to have no
// room, so that it succeeds where it fits. If it fits nowhere, it waits for room.
func (g *systemGroup) settleGoals() {
	if g.deploymentToJoin() == "" {
		return
	}
	before, _ := g.deploymentState()
	state, full := before, len(g.requests)
	// With budget to spare, every update that is left was tried.
	switch {
	case g.updateBudget <= 0:
	case !g.canarying:
		full += len(g.updates)
	case g.queued() > 0 && g.updateBudget < state.DesiredCanaries:
		state.DesiredCanaries -= g.updateBudget
		g.updateBudget = 0
	}
	if state.DesiredTotal = g.nodes; full < g.nodes {
		state.DesiredTotal -= full
	}
	if state.DesiredTotal != before.DesiredTotal || state.DesiredCanaries != before.DesiredCanaries {
		g.plannedDeployment().Groups[g.name] = state
	}
}

// onlyFullNodesAreLeft reports whether this version has been rolled out, and the
// nodes that it left out still have no room. Another deployment would never end.
func (g *systemGroup) onlyFullNodesAreLeft(outdated []*model.Allocation) bool {
	if _, deploying := g.deploymentState(); deploying || len(outdated) == 0 || !g.job.Stable || !g.usesDeployments() ||
		g.deploymentHalted() || !slices.ContainsFunc(g.allocs, g.isCurrent) {
		return false
	}
	placer := g.inventory.NewPlacer(g.name, placement.NewCounts())
	return !slices.ContainsFunc(outdated, func(alloc *model.Allocation) bool {
		_, fits := placer.Choose(g.forPlacer(&request{job: g.job, node: g.inventory.Node(alloc.NodeID), previous: alloc, stopPrevious: stopUpdating}))
		return fits
	})
}

// fullNodes names the nodes whose allocation is due and could not be placed.
func (g *systemGroup) fullNodes() (names []string) {
	unplaced := g.requests
	if g.updateBudget > 0 {
		unplaced = slices.Concat(unplaced, g.updates, g.fellBack)
	}
	for _, req := range unplaced {
		names = append(names, req.node.Name)
	}
	return names
}

// classifyOccupant reports whether the allocation goes on filling its node's slot.
func (g *systemGroup) classifyOccupant(alloc *model.Allocation) (stays bool) {
	node := g.inventory.Node(alloc.NodeID)
	switch {
	case alloc.Transition.Migrate:
		g.stop(alloc, model.AllocStop{Description: stopNodeTainted})
		return false
	case node == nil:
	case alloc.Released() && (!node.Schedulable() || !g.qualifies(node)):
	case alloc.Released():
		g.failed = append(g.failed, alloc)
	case !g.filter.Keeps(alloc, node), node.Schedulable() && g.isOutdated(alloc) && !g.qualifies(node) && !g.mayBeTooEarly(alloc, node):
		g.retire([]*model.Allocation{alloc}, stopNotNeeded)
		return false
	case !node.Schedulable() && g.isOutdated(alloc):
		// Its replacement could go nowhere else, so it stays until the node is schedulable.
		g.current = append(g.current, alloc)
		if node.SchedulableOnceSwapped() {
			g.unswapped++
		}
	default:
		g.keep(alloc)
	}
	return true
}

func (g *systemGroup) qualifies(node *model.Node) bool {
	return g.filter.MayStay(node) && g.filter.Rejection(node) == ""
}

// mayBeTooEarly reports whether upstream placed the allocation, and its node would not take that
// version now either. Drover may have yet to find a driver or an attribute there.
func (g *systemGroup) mayBeTooEarly(alloc *model.Allocation, node *model.Node) bool {
	return g.cluster.Settings().Takeover.Inherited(alloc) && g.inventory.NewFilter(alloc.Job, alloc.Group()).Rejection(node) != ""
}

// retryOnNode decides about an allocation of a system or sysbatch group that has
// ended. These have no reschedule policy to slow a crash loop down, so a failure
// alone causes no replacement: that takes a change to the job or node, or an operator.
func (g *systemGroup) retryOnNode(alloc *model.Allocation) {
	retry := alloc.Transition.ForceReschedule
	if g.job.RunsToCompletion() {
		retry = retry || g.isOutdated(alloc)
	} else {
		retry = retry || !g.isCurrent(alloc) && !g.rolloutOnHold() || slices.ContainsFunc(g.due, func(eval *model.Evaluation) bool {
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
	g.vacant = append(g.vacant, &request{node: g.inventory.Node(alloc.NodeID), previous: alloc})
}

// admitOnNode chooses the version for a node's request, and reports whether the
// distinct constraints allow an allocation on that node.
func (g *systemGroup) admitOnNode(req *request) bool {
	req.job = g.job
	req.canary = req.previous != nil && g.isPendingCanary(req.previous)
	if g.rolloutOnHold() && !req.canary {
		req.job = cmp.Or(g.stableVersionFor(req.node), g.job)
		// With no stable version to run, the node gets this one as a canary.
		req.canary = req.job == g.job && g.canarying && (g.deploymentToJoin() != "" || !g.deploymentHalted())
	}
	if g.keepOnNode(req.node) {
		return true
	}
	placement.CountFiltered(g.skippedNodes, req.node, g.kept.Rejection(g.filter, req.node))
	return false
}

// placeStableInstead gives the stable version to a node that has no room to replace its canary.
func (g *systemGroup) placeStableInstead(placer *placement.Placer, canary *request) bool {
	if !canary.canary {
		return false
	}
	stable := *canary
	if stable.job, stable.canary = g.stableVersionFor(canary.node), false; stable.job == nil || !g.placeOne(placer, &stable) {
		return false
	}
	g.fellBack = append(g.fellBack, canary)
	return true
}

// stableVersionFor returns the newest stable version, if its group can run on the
// node and would not be updated in place straight away.
func (g *systemGroup) stableVersionFor(node *model.Node) *model.Job {
	for _, job := range g.cluster.JobVersions(g.job.JobKey) {
		if !job.Stable {
			continue
		}
		if spec := job.Group(g.name); spec != nil && needsReplacement(job, g.job, g.name) {
			if f := g.inventory.NewFilter(job, spec); f.MayStay(node) && f.Rejection(node) == "" {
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
