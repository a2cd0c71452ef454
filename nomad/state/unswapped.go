package state

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const statusUnswapped = "unswapped"

// UnswappedNodes returns the nodes on which Drover has not run since the takeover, by ID.
func (v *View) UnswappedNodes() []*model.Node {
	return slices.Collect(nodes.Scan(v.txn, byStatus, key(statusUnswapped)))
}

// AnyUnswapped reports whether there are UnswappedNodes.
func (v *View) AnyUnswapped() bool { return nodes.First(v.txn, byStatus, key(statusUnswapped)) != nil }

// SwapAwaitedBy completes "Waiting for ..." about a job that cannot get to where it should be
// until a node is swapped. It is empty otherwise, and also if only a stop is left to confirm.
func (v *View) SwapAwaitedBy(k model.JobKey) string {
	if !v.AnyUnswapped() {
		return ""
	}
	job := v.Job(k)
	for _, alloc := range v.AllocsByJob(k) {
		if job == nil || alloc.UnswappedNode == "" || !alloc.Wanted() || alloc.Released() {
			continue
		}
		// The successor of a system job's allocation is placed only after the swap.
		if alloc.WaitsForSwap() || job.RunsOnEveryNode() && alloc.JobModifyIndex != job.JobModifyIndex {
			return model.SwapOf(alloc.UnswappedNode)
		}
	}
	if v.blockedOnSwap(k) {
		return "a node that it fits on to be swapped to Drover"
	}
	return ""
}

func (v *View) blockedOnSwap(k model.JobKey) bool {
	return v.AnyUnswapped() && slices.ContainsFunc(v.EvalsByJob(k), model.BlockedOnSwap)
}

// awaitSwaps completes the rows of a takeover with what follows from the nodes that are Unswapped.
func (in *Imported) awaitSwaps() {
	if in.Settings.Takeover == nil {
		return
	}
	names := map[string]string{}
	for _, node := range in.Nodes {
		if node.Unswapped && node.Ready() {
			node.StatusDescription, names[node.ID] = model.UnswappedDescription, node.Name
		}
	}
	for _, alloc := range in.Allocs {
		if !alloc.Released() {
			alloc.UnswappedNode = names[alloc.NodeID]
		}
	}
	for _, attachment := range in.CSIAttachments {
		// The swap itself must cause no call to the storage.
		if attachment.Stage == model.Attaching {
			attachment.Stage, attachment.ContextUnknown = model.Attached, true
		}
	}
}

// unswappedAmong names the node of the first of the allocations that is on one which is Unswapped.
func unswappedAmong(w *write, allocIDs []string) string {
	for _, id := range allocIDs {
		if alloc := w.Alloc(id); alloc != nil && alloc.UnswappedNode != "" {
			return alloc.UnswappedNode
		}
	}
	return ""
}

// endWaitForSwap lets all that has waited for the node go on, as Drover registers there or the node is purged.
func endWaitForSwap(w *write, node *model.Node) {
	if !node.Unswapped {
		return
	}
	here, jobsHere := w.AllocsByNode(node.ID), map[model.JobKey]bool{}
	for _, alloc := range here {
		jobsHere[alloc.JobKey()] = jobsHere[alloc.JobKey()] || !alloc.Released()
	}
	for _, deployment := range w.ActiveDeployments() {
		if jobsHere[deployment.JobKey()] || w.SwapAwaitedBy(deployment.JobKey()) != "" {
			renewDeadlines(w, deployment)
		}
	}
	for _, draining := range w.DrainingNodes() {
		if draining.ID == node.ID || drainAwaitsSwap(w, draining) {
			putOffDrain(w, draining)
		}
	}
	for _, alloc := range here {
		setUnswappedNode(w, alloc, "")
		for _, successor := range slices.Collect(allocs.Scan(w.txn, byAwaited, key(alloc.ID))) {
			setUnswappedNode(w, successor, unswappedAmong(w, successor.Awaits))
		}
	}
}

func setUnswappedNode(w *write, stored *model.Allocation, name string) {
	if stored.UnswappedNode != name {
		alloc := edit(stored)
		alloc.UnswappedNode = name
		w.putAlloc(stored, alloc)
	}
}

// renewDeadlines gives each group whose clock has started a whole deadline again.
func renewDeadlines(w *write, stored *model.Deployment) {
	if stored == nil || stored.Status != api.DeploymentStatusRunning {
		return
	}
	deployment := editDeployment(stored)
	for name, group := range deployment.Groups {
		if !group.RequireProgressBy.IsZero() {
			renewDeadline(w, &group)
			deployment.Groups[name] = group
		}
	}
	w.putDeployment(deployment)
}

// drainAwaitsSwap reports whether a service on a swapped node needs the swap of another to move.
func drainAwaitsSwap(w *write, node *model.Node) bool {
	return !node.Unswapped && slices.ContainsFunc(w.AllocsByNode(node.ID), func(alloc *model.Allocation) bool {
		return alloc.Wanted() && !alloc.Released() && alloc.Job.Type() == api.JobTypeService && w.SwapAwaitedBy(alloc.JobKey()) != ""
	})
}

// putOffDrain moves a drain's deadline by the time that it has waited, unless that is little beside what is left.
func putOffDrain(w *write, stored *model.Node) {
	deadline, takeover := stored.Drain.ForceDeadline, w.Settings().Takeover
	if deadline.IsZero() || stored.Drain.Deadline <= 0 || takeover == nil {
		return
	}
	waited := max(0, min(w.now.Sub(takeover.Time), w.now.Sub(deadline.Add(-stored.Drain.Deadline))))
	if waited < deadline.Sub(w.now)/10 {
		return
	}
	node := edit(stored)
	node.Drain = edit(node.Drain)
	node.Drain.ForceDeadline = deadline.Add(waited)
	w.addNodeEvent(node, api.NodeEventSubsystemDrain, "Node drain deadline put off by "+waited.Round(time.Second).String()+" for the takeover")
	w.putNode(node)
}
