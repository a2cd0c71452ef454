package httpapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/jobs"
	"github.com/drover/drover/nomad/state"
)

func pageDeployments(r *request, v *state.View, deployments []*model.Deployment) (any, error) {
	show := func(d *model.Deployment) any { return view.NewDeployment(v, d) }
	return listing[*model.Deployment]{
		position: func(d *model.Deployment) position { return r.byCreation(d.CreateIndex, d.ID) },
		whole:    show,
		stub:     show,
	}.page(r, deployments)
}

func listDeployments(r *request, v *state.View) (any, error) {
	return pageDeployments(r, v, keep(v.DeploymentsByPrefix(r.param("prefix")), func(d *model.Deployment) bool { return r.covers(d.Namespace) }))
}

func getDeployment(r *request, v *state.View) (any, error) {
	deployment := v.Deployment(r.id())
	if deployment == nil {
		return nil, notFound("deployment not found")
	}
	return view.NewDeployment(v, deployment), nil
}

func listDeploymentAllocs(r *request, v *state.View) (any, error) {
	var allocs []*model.Allocation
	if deployment := v.Deployment(r.id()); deployment != nil {
		allocs = v.AllocsByDeployment(deployment)
	}
	return pageAllocs(r, v, allocs)
}

func (r *request) changedDeployment(outcome jobs.DeploymentOutcome, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return struct {
		DeploymentModifyIndex uint64
		RevertedJobVersion    *uint64
		evaluated
	}{outcome.Index, outcome.RevertedTo, r.wrote(outcome.Outcome)}, nil
}

func promoteDeployment(r *request, in *api.DeploymentPromoteRequest) (any, error) {
	if err := r.requireID("DeploymentID", in.DeploymentID); err != nil {
		return nil, err
	}
	if in.All {
		in.Groups = nil
	} else if len(in.Groups) == 0 {
		return nil, badRequest("set All, or name the Groups to promote")
	}
	outcome, err := r.Server.Jobs.PromoteDeployment(r.id(), in.Groups)
	return r.changedDeployment(jobs.DeploymentOutcome{Outcome: outcome}, err)
}

func failDeployment(r *request, in *api.DeploymentFailRequest) (any, error) {
	if err := r.sameID("DeploymentID", in.DeploymentID); err != nil {
		return nil, err
	}
	return r.changedDeployment(r.Server.Jobs.FailDeployment(r.id()))
}

func pauseDeployment(r *request, in *api.DeploymentPauseRequest) (any, error) {
	if err := r.requireID("DeploymentID", in.DeploymentID); err != nil {
		return nil, err
	}
	outcome, err := r.Server.Jobs.PauseDeployment(r.id(), in.Pause)
	return r.changedDeployment(jobs.DeploymentOutcome{Outcome: outcome}, err)
}

func setAllocHealth(r *request, in *api.DeploymentAllocHealthRequest) (any, error) {
	if err := r.requireID("DeploymentID", in.DeploymentID); err != nil {
		return nil, err
	}
	return r.changedDeployment(r.Server.Jobs.SetAllocHealth(r.id(), in.HealthyAllocationIDs, in.UnhealthyAllocationIDs))
}
