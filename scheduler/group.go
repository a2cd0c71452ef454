package scheduler

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/scheduler/placement"
)

// group is the part of an evaluation that concerns one task group. It works in
// three steps: classify the slots, roll the version out, and place the requests.
type group struct {
	*evaluation
	name   string
	spec   *model.Group
	filter *placement.Filter
	allocs []*model.Allocation
	// outdatedVersions caches isOutdated by JobModifyIndex.
	outdatedVersions map[uint64]bool
	// system is nil unless the job runs on every node.
	system *systemGroup
	// indexes are the slots of a job that does not.
	indexes indexes

	// Classifying puts every slot in one of these.
	current []*model.Allocation // running this version, or to be left alone
	older   []*model.Allocation // running an older version
	failed  []*model.Allocation
	vacant  []*request

	// canarying says that this version's canaries must be promoted before it replaces the old one.
	canarying bool
	// All requests are placed, but updates only while updateBudget is above zero.
	requests, updates []*request
	updateBudget      int
	// fellBack are the canaries whose node got the stable version instead. They count as updates that were tried.
	fellBack []*request
	// missing is the part of updateBudget that may not be spent on what serves.
	missing int

	// failure says why requests found no node.
	failure *api.AllocationMetric
	// counts are the numbers that `job plan` shows.
	counts api.DesiredUpdates
}

func (e *evaluation) newGroup(spec *model.Group, allocs []*model.Allocation) *group {
	g := &group{
		evaluation: e, name: spec.Name, spec: spec, allocs: allocs,
		filter: e.inventory.NewFilter(e.job, spec), outdatedVersions: map[uint64]bool{},
	}
	if e.job.RunsOnEveryNode() {
		g.system = &systemGroup{group: g}
	}
	return g
}

// failureMetric says why the group could not be placed, or is nil.
func (g *group) failureMetric() *api.AllocationMetric {
	if g.failure == nil && g.system != nil {
		return g.system.skippedNodes
	}
	return g.failure
}

func (g *group) isCurrent(alloc *model.Allocation) bool {
	return alloc.JobModifyIndex == g.job.JobModifyIndex
}

// isOutdated reports whether the allocation cannot be updated to this version in place.
func (g *group) isOutdated(alloc *model.Allocation) bool {
	if g.isCurrent(alloc) {
		return false
	}
	outdated, known := g.outdatedVersions[alloc.JobModifyIndex]
	if !known {
		outdated = needsReplacement(alloc.Job, g.job, g.name)
		g.outdatedVersions[alloc.JobModifyIndex] = outdated
	}
	return outdated
}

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

// countUpdate counts an outdated allocation as replaced, no longer as ignored.
func (g *group) countUpdate(req *request) {
	g.counts.Ignore--
	g.countRequest(req)
}
