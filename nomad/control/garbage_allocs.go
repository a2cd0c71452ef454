package control

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// allocNeeds tells which released allocations the scheduler or a successor still reads.
// They are a few for each slot of a job, however long the job lives.
type allocNeeds struct {
	view GarbageView
	// nodes holds the IDs of the nodes that this collection keeps.
	nodes map[string]bool
	// newest is the highest CreateIndex in each slot.
	newest map[allocSlot]uint64
	// disks holds the IDs of the allocations through which another has yet to inherit its disk.
	disks map[string]bool
}

// allocSlot is the position in a group that one allocation after another fills.
type allocSlot struct {
	job    model.JobKey
	group  string
	index  int
	node   string
	canary bool
}

func slotOfAlloc(alloc *model.Allocation) allocSlot {
	slot := allocSlot{job: alloc.JobKey(), group: alloc.GroupName, index: alloc.Index, canary: alloc.Canary}
	if alloc.Job.RunsOnEveryNode() {
		slot.node = alloc.NodeID
	}
	return slot
}

func newAllocNeeds(view GarbageView) *allocNeeds {
	needs := &allocNeeds{view: view, nodes: map[string]bool{}, newest: map[allocSlot]uint64{}, disks: map[string]bool{}}
	var heirs []*model.Allocation
	for alloc := range view.AllocsByPrefix("") {
		slot := slotOfAlloc(alloc)
		needs.newest[slot] = max(needs.newest[slot], alloc.CreateIndex)
		if alloc.Previous != "" && alloc.Group().KeepsDisk {
			heirs = append(heirs, alloc)
		}
	}
	for _, heir := range heirs {
		if heir.ClientStatus() == api.AllocClientStatusPending || needs.passesDiskOn(heir) {
			needs.keepDiskFor(heir)
		}
	}
	return needs
}

// passesDiskOn reports whether an allocation ended without its data, which a
// replacement that is not placed yet will take from an earlier one.
func (n *allocNeeds) passesDiskOn(alloc *model.Allocation) bool {
	return (n.awaitsReplacement(alloc) || n.occupiesSlot(alloc)) && alloc.DiskHolder(n.view).ID != alloc.ID
}

// keepDiskFor goes back past the predecessors that never reached their node.
func (n *allocNeeds) keepDiskFor(heir *model.Allocation) {
	for previous := n.view.Alloc(heir.Previous); previous != nil; previous = n.view.Alloc(previous.Previous) {
		if n.disks[previous.ID] = true; !previous.Withdrawn {
			return
		}
	}
}

func (n *allocNeeds) includes(alloc *model.Allocation) bool {
	return n.disks[alloc.ID] || n.awaitsReplacement(alloc) || n.occupiesSlot(alloc)
}

// runningJob is nil unless the allocation belongs to a group of its job's present run.
func (n *allocNeeds) runningJob(alloc *model.Allocation) *model.Job {
	job := n.view.Job(alloc.JobKey())
	if job == nil || job.Stop || alloc.CreateIndex < job.RunIndex || job.Group(alloc.GroupName) == nil {
		return nil
	}
	return job
}

func (n *allocNeeds) lastInSlot(alloc *model.Allocation) bool {
	return n.newest[slotOfAlloc(alloc)] == alloc.CreateIndex
}

// occupiesSlot reports whether the scheduler would start a new allocation if
// this released one were gone: it stands for finished work, for a failure that
// may not be rescheduled, or for a loss that may not be replaced.
func (n *allocNeeds) occupiesSlot(alloc *model.Allocation) bool {
	job := n.runningJob(alloc)
	switch {
	case job == nil || alloc.Replaced():
		return false
	case job.RunsToCompletion() && alloc.JobModifyIndex == job.JobModifyIndex:
		return true
	case job.RunsOnEveryNode():
		return alloc.Wanted() && n.nodes[alloc.NodeID]
	case alloc.Wanted():
		// A new version of a batch job does all the work again.
		return !job.RunsToCompletion()
	}
	return alloc.Lost && !alloc.Group().Disconnect.Replace && n.lastInSlot(alloc)
}

// awaitsReplacement reports whether an allocation was lost, migrated or evicted and
// an open evaluation may yet replace it. The scheduler needs the old allocation to
// choose the replacement's version, and to know how long it must wait.
func (n *allocNeeds) awaitsReplacement(alloc *model.Allocation) bool {
	taken := alloc.Lost || alloc.Withdrawn || alloc.Transition.Migrate || alloc.PreemptedBy != ""
	return taken && alloc.Next == "" && !alloc.Job.RunsOnEveryNode() && n.lastInSlot(alloc) &&
		n.runningJob(alloc) != nil && n.view.JobSummary(alloc.JobKey()).OpenEvals > 0
}
