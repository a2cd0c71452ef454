package state

import "github.com/drover/drover/model"

// CheckIdentity says why an allocation's identity no longer counts, or returns nil. One
// that cleans up, such as a poststop task's, is needed after the others have ended.
// For an allocation that is wanted it reads nothing else, so a watcher seldom wakes.
func (v *View) CheckIdentity(alloc *model.Allocation, cleansUp bool) error {
	switch {
	case alloc == nil || !alloc.MayRun():
		return model.Denied.Errorf("the allocation has ended")
	case alloc.Lost:
		// A node that has returned stops its lost allocations in the usual way.
		if node := v.NodeOf(alloc); !cleansUp || node == nil || !node.Ready() {
			return model.Denied.Errorf("the allocation is lost")
		}
	case alloc.Wanted():
		return nil
	}
	// An identity holds only names, and these may have gone to someone else.
	if namespace := v.Namespace(alloc.Namespace); namespace == nil || namespace.CreateIndex > alloc.CreateIndex {
		return model.Denied.Errorf("the allocation's namespace was deleted")
	}
	if job := v.Job(alloc.JobKey()); !cleansUp && (job == nil || job.CreateIndex > alloc.CreateIndex) {
		return model.Denied.Errorf("the allocation's job was purged")
	}
	return nil
}

// CheckTaskIdentity is CheckIdentity for the bearer of a token.
func (v *View) CheckTaskIdentity(allocID, taskName string) error {
	alloc, poststop := v.Alloc(allocID), false
	if alloc != nil {
		task := alloc.Group().Task(taskName)
		poststop = task != nil && task.IsPoststop()
	}
	return v.CheckIdentity(alloc, poststop)
}

// NameTaken reports whether a stopping allocation's job was purged, and another has the ID in its claims now.
func (v *View) NameTaken(alloc *model.Allocation, jobID string) bool {
	if alloc.Wanted() {
		return false
	}
	job := v.Job(model.JobKey{Namespace: alloc.Namespace, ID: jobID})
	return job != nil && job.CreateIndex > alloc.CreateIndex
}

// NodeOf returns the node on which an allocation was placed. It is nil once that was
// purged or collected, since anyone may register under its ID afterwards.
func (v *View) NodeOf(alloc *model.Allocation) *model.Node {
	if node := v.Node(alloc.NodeID); node != nil && node.CreateIndex <= alloc.CreateIndex {
		return node
	}
	return nil
}
