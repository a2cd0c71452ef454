// Package lists selects and pages the objects that more than one route package shows.
package lists

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// AllocListing shows allocations, with the fields that the request asks for.
func AllocListing(r *httpapi.Request, v *state.View) httpapi.Listing[*model.Allocation] {
	fields := view.StubFields{Resources: r.Flag("resources"), TaskStates: r.Flag("task_states") || !r.Query.Has("task_states")}
	// Many allocations share a job version, whose view is costly to build, so it is built once.
	jobs := map[*model.Job]*view.Allocation{}
	return httpapi.Listing[*model.Allocation]{
		Position: func(a *model.Allocation) httpapi.Position { return r.ByCreation(a.CreateIndex, a.ID) },
		Stub:     func(a *model.Allocation) any { return view.NewAllocationStub(a, fields) },
		Full: func(a *model.Allocation) any {
			if sibling := jobs[a.Job]; sibling != nil {
				shown := view.NewAllocationWithoutJob(a)
				shown.Job = sibling.Job
				return shown
			}
			jobs[a.Job] = view.NewAllocation(v, a)
			return jobs[a.Job]
		},
	}
}

// PageAllocs answers with one page of allocation stubs.
func PageAllocs(r *httpapi.Request, v *state.View, allocs []*model.Allocation) (any, error) {
	return AllocListing(r, v).Page(r, allocs)
}

// PageJobs answers with one page of job stubs.
func PageJobs(r *httpapi.Request, v *state.View, jobs []*model.Job) (any, error) {
	// Reading every summary makes a blocking query wake when a job's status starts to match the filter.
	for _, job := range jobs {
		v.JobSummary(job.JobKey)
	}
	return httpapi.Listing[*model.Job]{
		Position: func(j *model.Job) httpapi.Position { return httpapi.Position{Namespace: j.Namespace, ID: j.ID} },
		Full: func(j *model.Job) any {
			// Repeated filters can reveal any field that they read, so they get only what the caller may see.
			if !r.Caller.May(perm.ReadJob, j.Namespace) {
				return view.NewJobStub(v, j, true)
			}
			return view.NewJobVersion(v, AsVisible(r, j))
		},
		Stub: func(j *model.Job) any { return view.NewJobStub(v, j, r.Flag("meta")) },
	}.Page(r, jobs)
}

// AsVisible hides a job's credentials, unless the caller may submit it. Filters need this as much as answers do.
func AsVisible(r *httpapi.Request, job *model.Job) *model.Job {
	if perm.MaySubmit(r.Caller, job.Namespace, job.Spec) {
		return job
	}
	return view.WithoutCredentials(job)
}

// VisibleJobs returns the jobs with an ID prefix that are in the request's scope.
func VisibleJobs(r *httpapi.Request, v *state.View, prefix string) []*model.Job {
	return httpapi.Select(v.JobsByPrefix(r.Namespace(), prefix), func(j *model.Job) bool { return r.InScope(j.Namespace) })
}

// ScalingPolicies returns the policies of every job in a namespace, which may be "*". It checks no permission.
func ScalingPolicies(v *state.View, namespace string) []*api.ScalingPolicy {
	var policies []*api.ScalingPolicy
	for job := range v.JobsByPrefix(namespace, "") {
		policies = append(policies, view.NewScalingPolicies(job)...)
	}
	return policies
}

// VisiblePools returns the node pools with a name prefix that the caller may read.
func VisiblePools(r *httpapi.Request, v *state.View, prefix string) []*api.NodePool {
	return httpapi.Select(v.NodePoolsByPrefix(prefix), func(p *api.NodePool) bool { return r.Caller.May(perm.PoolRead, p.Name) })
}

// VisibleNamespaces returns the namespaces with a name prefix in which the caller has any capability.
func VisibleNamespaces(r *httpapi.Request, v *state.View, prefix string) []*api.Namespace {
	return httpapi.Select(v.NamespacesByPrefix(prefix), func(n *api.Namespace) bool { return r.Caller.May(perm.UseNamespace, n.Name) })
}

// VisibleVariables returns the variables with a path prefix that the caller may list.
func VisibleVariables(r *httpapi.Request, v *state.View, prefix string) []*model.Variable {
	return httpapi.Select(v.VariablesByPrefix(r.Namespace(), prefix), func(found *model.Variable) bool { return r.Caller.MayUseVariable(found.VariableKey, perm.CapList) })
}
