package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

const (
	// UnswappedDescription is the StatusDescription of a node that is Unswapped.
	UnswappedDescription = "Waiting for Drover to replace upstream's agent"
	// NotSwapped ends each reason for a failed placement that a swap may remove.
	NotSwapped = "not swapped to Drover yet"
)

// SwapOf completes the sentence "Waiting for ..." about a node that is Unswapped.
func SwapOf(nodeName string) string { return fmt.Sprintf("node %q to be swapped to Drover", nodeName) }

// ErrUnswapped answers a request that only the node's own client could.
func ErrUnswapped(node *Node) error {
	return Unavailable.Errorf("node %s (%s) is %s, and the servers cannot talk to upstream's agent; install Drover there and restart the agent",
		ShortID(node.ID), node.Name, NotSwapped)
}

// SchedulableOnceSwapped reports whether the node is Unswapped, and nothing else keeps allocations from it.
func (n *Node) SchedulableOnceSwapped() bool { return n.Unswapped && n.open() }

// WaitsForSwap reports whether the allocation has a step to take, or its health to report, and needs its UnswappedNode for that.
func (a *Allocation) WaitsForSwap() bool {
	if a.UnswappedNode == "" || a.Released() {
		return false
	}
	judged := a.DeploymentID != "" || a.Previous != "" && a.Job.Type() == api.JobTypeService
	return !a.Wanted() || a.ClientStatus() == api.AllocClientStatusPending || judged && a.Health() == nil
}

// BlockedOnSwap reports whether the evaluation is blocked, and a swap might let it place what is left.
func BlockedOnSwap(eval *Evaluation) bool {
	for _, metric := range eval.FailedTGAllocs {
		for reason := range metric.ConstraintFiltered {
			if eval.Status == api.EvalStatusBlocked && strings.HasSuffix(reason, NotSwapped) {
				return true
			}
		}
	}
	return false
}

// Inherited reports whether upstream placed the allocation. The takeover may be nil.
func (t *Takeover) Inherited(alloc *Allocation) bool { return t != nil && alloc.CreateIndex <= t.Index }

// HasConstraint reports whether the constraint is among those of the group, its job or its tasks.
func (g *Group) HasConstraint(wanted api.Constraint) bool {
	return slices.ContainsFunc(slices.Collect(g.Constraints()), func(c *Constraint) bool { return c.Constraint == wanted })
}
