package nodes

import (
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/lists"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func pageNodes(r *httpapi.Request, nodes []*model.Node) (any, error) {
	fields := view.NodeStubFields{Resources: r.Flag("resources"), OS: r.Flag("os")}
	return httpapi.Listing[*model.Node]{
		Position: func(n *model.Node) httpapi.Position { return httpapi.Position{ID: n.ID} },
		Full:     func(n *model.Node) any { return view.NewNode(n) },
		Stub:     func(n *model.Node) any { return view.NewNodeStub(n, fields) },
	}.Page(r, nodes)
}

func listNodes(r *httpapi.Request, v *state.View) (any, error) {
	return pageNodes(r, slices.Collect(v.NodesByPrefix(r.Param("prefix"))))
}

func getNode(r *httpapi.Request, v *state.View) (any, error) {
	node := v.Node(r.ID())
	if node == nil {
		return nil, httpapi.NotFound("node not found")
	}
	return view.NewNode(node), nil
}

// listNodeAllocs shows whole allocations, of every namespace that the caller may read.
func listNodeAllocs(r *httpapi.Request, v *state.View) (any, error) {
	list := lists.AllocListing(r, v)
	list.Stub = list.Full
	return list.Page(r, slices.DeleteFunc(v.AllocsByNode(r.ID()), func(a *model.Allocation) bool { return !r.Caller.May(perm.ReadJob, a.Namespace) }))
}

func respondNodeChanged(r *httpapi.Request, outcome model.Outcome, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	wrote := r.Wrote(outcome)
	return struct {
		EvalIDs         []string
		EvalCreateIndex uint64
		NodeModifyIndex uint64
		httpapi.Written
	}{outcome.EvalIDs, wrote.EvalCreateIndex, outcome.Index, wrote.Written}, nil
}

func (d Deps) drainNode(r *httpapi.Request, in *api.NodeUpdateDrainRequest) (any, error) {
	if err := r.SameID("NodeID", in.NodeID); err != nil {
		return nil, err
	}
	outcome, err := d.Nodes.SetDrain(r.ID(), in, r.Caller.AccessorID)
	return respondNodeChanged(r, outcome, err)
}

func (d Deps) setNodeEligibility(r *httpapi.Request, in *api.NodeUpdateEligibilityRequest) (any, error) {
	if err := r.SameID("NodeID", in.NodeID); err != nil {
		return nil, err
	}
	eligible := in.Eligibility == api.NodeSchedulingEligible
	if !eligible && in.Eligibility != api.NodeSchedulingIneligible {
		return nil, fmt.Errorf("invalid scheduling eligibility %q", in.Eligibility)
	}
	outcome, err := d.Nodes.SetEligibility(r.ID(), eligible)
	return respondNodeChanged(r, outcome, err)
}

func (d Deps) evaluateNode(r *httpapi.Request) (any, error) {
	outcome, err := d.Nodes.Evaluate(r.ID())
	return respondNodeChanged(r, outcome, err)
}

func (d Deps) purgeNode(r *httpapi.Request) (any, error) {
	outcome, err := d.Nodes.Purge(r.ID())
	return respondNodeChanged(r, outcome, err)
}
