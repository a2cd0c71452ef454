package httpapi

import (
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func pageNodes(r *request, nodes []*model.Node) (any, error) {
	fields := view.NodeStubFields{Resources: r.flag("resources"), OS: r.flag("os")}
	return listing[*model.Node]{
		position: func(n *model.Node) position { return position{id: n.ID} },
		whole:    func(n *model.Node) any { return view.NewNode(n) },
		stub:     func(n *model.Node) any { return view.NewNodeStub(n, fields) },
	}.page(r, nodes)
}

func listNodes(r *request, v *state.View) (any, error) {
	return pageNodes(r, slices.Collect(v.NodesByPrefix(r.param("prefix"))))
}

func getNode(r *request, v *state.View) (any, error) {
	node := v.Node(r.id())
	if node == nil {
		return nil, notFound("node not found")
	}
	return view.NewNode(node), nil
}

// listNodeAllocs shows whole allocations, of every namespace that the caller may read.
func listNodeAllocs(r *request, v *state.View) (any, error) {
	list := allocListing(r, v)
	list.stub = list.whole
	return list.page(r, slices.DeleteFunc(v.AllocsByNode(r.id()), func(a *model.Allocation) bool { return !r.caller.may(readJob, a.Namespace) }))
}

func (r *request) changedNode(outcome model.Outcome, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	wrote := r.wrote(outcome)
	return struct {
		EvalIDs         []string
		EvalCreateIndex uint64
		NodeModifyIndex uint64
		written
	}{outcome.EvalIDs, wrote.EvalCreateIndex, outcome.Index, wrote.written}, nil
}

func drainNode(r *request, in *api.NodeUpdateDrainRequest) (any, error) {
	if err := r.sameID("NodeID", in.NodeID); err != nil {
		return nil, err
	}
	return r.changedNode(r.Server.Nodes.SetDrain(r.id(), in, r.caller.AccessorID))
}

func setNodeEligibility(r *request, in *api.NodeUpdateEligibilityRequest) (any, error) {
	if err := r.sameID("NodeID", in.NodeID); err != nil {
		return nil, err
	}
	eligible := in.Eligibility == api.NodeSchedulingEligible
	if !eligible && in.Eligibility != api.NodeSchedulingIneligible {
		return nil, fmt.Errorf("invalid scheduling eligibility %q", in.Eligibility)
	}
	return r.changedNode(r.Server.Nodes.SetEligibility(r.id(), eligible))
}

func evaluateNode(r *request) (any, error) { return r.changedNode(r.Server.Nodes.Evaluate(r.id())) }

func purgeNode(r *request) (any, error) { return r.changedNode(r.Server.Nodes.Purge(r.id())) }
