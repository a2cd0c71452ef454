package jobs

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/lists"
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/jobs"
	"github.com/drover/drover/nomad/state"
)

func pageDeployments(r *httpapi.Request, v *state.View, deployments []*model.Deployment) (any, error) {
	show := func(d *model.Deployment) any { return view.NewDeployment(v, d) }
	return httpapi.Listing[*model.Deployment]{
		Position: func(d *model.Deployment) httpapi.Position { return r.ByCreation(d.CreateIndex, d.ID) },
		Full:     show,
		Stub:     show,
	}.Page(r, deployments)
}

func listDeployments(r *httpapi.Request, v *state.View) (any, error) {
	return pageDeployments(r, v, httpapi.Select(v.DeploymentsByPrefix(r.Param("prefix")), func(d *model.Deployment) bool { return r.InScope(d.Namespace) }))
}

func getDeployment(r *httpapi.Request, v *state.View) (any, error) {
	deployment := v.Deployment(r.ID())
	if deployment == nil {
		return nil, httpapi.NotFound("deployment not found")
	}
	return view.NewDeployment(v, deployment), nil
}

func listDeploymentAllocs(r *httpapi.Request, v *state.View) (any, error) {
	var allocs []*model.Allocation
	if deployment := v.Deployment(r.ID()); deployment != nil {
		allocs = v.AllocsByDeployment(deployment)
	}
	return lists.PageAllocs(r, v, allocs)
}

func respondDeploymentChanged(r *httpapi.Request, outcome jobs.DeploymentOutcome, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return struct {
		DeploymentModifyIndex uint64
		RevertedJobVersion    *uint64
		httpapi.Evaluated
	}{outcome.Index, outcome.RevertedTo, r.Wrote(outcome.Outcome)}, nil
}

func (d Deps) promoteDeployment(r *httpapi.Request, in *api.DeploymentPromoteRequest) (any, error) {
	if err := r.RequireID("DeploymentID", in.DeploymentID); err != nil {
		return nil, err
	}
	if in.All {
		in.Groups = nil
	} else if len(in.Groups) == 0 {
		return nil, httpapi.BadRequest("set All, or name the Groups to promote")
	}
	outcome, err := d.Jobs.PromoteDeployment(r.ID(), in.Groups)
	return respondDeploymentChanged(r, jobs.DeploymentOutcome{Outcome: outcome}, err)
}

func (d Deps) failDeployment(r *httpapi.Request, in *api.DeploymentFailRequest) (any, error) {
	if err := r.SameID("DeploymentID", in.DeploymentID); err != nil {
		return nil, err
	}
	outcome, err := d.Jobs.FailDeployment(r.ID())
	return respondDeploymentChanged(r, outcome, err)
}

func (d Deps) pauseDeployment(r *httpapi.Request, in *api.DeploymentPauseRequest) (any, error) {
	if err := r.RequireID("DeploymentID", in.DeploymentID); err != nil {
		return nil, err
	}
	outcome, err := d.Jobs.PauseDeployment(r.ID(), in.Pause)
	return respondDeploymentChanged(r, jobs.DeploymentOutcome{Outcome: outcome}, err)
}

func (d Deps) setAllocHealth(r *httpapi.Request, in *api.DeploymentAllocHealthRequest) (any, error) {
	if err := r.RequireID("DeploymentID", in.DeploymentID); err != nil {
		return nil, err
	}
	outcome, err := d.Jobs.SetAllocHealth(r.ID(), in.HealthyAllocationIDs, in.UnhealthyAllocationIDs)
	return respondDeploymentChanged(r, outcome, err)
}
