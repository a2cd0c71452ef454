// Package jobs serves jobs and their allocations, evaluations, deployments and scaling policies.
package jobs

import (
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/nomad/jobs"
)

// Deps is what the handlers use. Those that need any of it are its methods.
type Deps struct {
	Jobs *jobs.Service
}

// Routes returns the package's main rows of the route table.
func Routes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("jobs?meta", httpapi.LeaderOrStale, httpapi.ScopeNamespace.Allows(perm.CapListJobs).In(httpapi.ListedNamespaces), httpapi.Blocking(listJobs)),
		httpapi.Put("jobs?idempotency_token", httpapi.Leader, perm.RegisterJob, httpapi.WithBody(d.registerAsCaller)),
		httpapi.Put("jobs/parse", httpapi.ThisAgent, httpapi.ScopeNamespace.Allows(perm.CapParseJob, perm.CapSubmitJob).In(httpapi.ListedNamespaces), httpapi.WithBody(parseJob)),
		httpapi.Put("validate/job", httpapi.Leader, perm.SubmitOr(perm.CapReadJob), httpapi.WithBody(d.validateJob)),
		httpapi.Get("job/*id", httpapi.LeaderOrStale, perm.ReadJob, httpapi.Blocking(getJob)),
		httpapi.Put("job/*id?idempotency_token", httpapi.Leader, perm.RegisterJob, httpapi.WithBody(d.registerAsCaller)),
		httpapi.Delete("job/*id?purge&global&eval_priority&no_shutdown_delay", httpapi.Leader, perm.SubmitOr("deregister-job", "purge-job"), d.stopJob),
		httpapi.Get("job/*id/summary", httpapi.LeaderOrStale, perm.ReadJob, httpapi.Blocking(getJobSummary)),
		httpapi.Get("job/*id/allocations?all&resources&task_states", httpapi.LeaderOrStale, perm.ReadJob, httpapi.Blocking(listJobAllocs)),
		httpapi.Get("job/*id/evaluations?all", httpapi.LeaderOrStale, perm.ReadJob, httpapi.Blocking(listJobEvals)),
		httpapi.Get("job/*id/deployment", httpapi.LeaderOrStale, perm.ReadJob, httpapi.Blocking(getJobDeployment)),
		httpapi.Get("job/*id/deployments?all", httpapi.LeaderOrStale, perm.ReadJob, httpapi.Blocking(listJobDeployments)),
		httpapi.Get("job/*id/submission?version", httpapi.LeaderOrStale, perm.ReadJob, httpapi.Blocking(getJobSubmission)),
		httpapi.Get("job/*id/versions?diffs&diff_tag&diff_version", httpapi.LeaderOrStale, perm.ReadJob, httpapi.Blocking(listJobVersions)),
		httpapi.Put("job/*id/versions/:tag/tag", httpapi.Leader, perm.SubmitOr("tag-job-version"), httpapi.WithOptionalBody(d.tagJobVersion)),
		httpapi.Delete("job/*id/versions/:tag/tag", httpapi.Leader, perm.SubmitOr("tag-job-version"), d.untagJobVersion),
		httpapi.Put("job/*id/plan", httpapi.Leader, perm.SubmitOr("plan-job"), httpapi.WithBody(d.planJob)),
		httpapi.Put("job/*id/evaluate", httpapi.Leader, perm.SubmitOr("evaluate-job"), httpapi.WithOptionalBody(d.evaluateJob)),
		httpapi.Put("job/*id/revert", httpapi.Leader, perm.SubmitOr("revert-job"), httpapi.WithBody(d.revertJob)),
		httpapi.Put("job/*id/stable", httpapi.Leader, perm.SubmitOr("stable-job"), httpapi.WithBody(d.markJobStable)),
		httpapi.Put("job/*id/dispatch?idempotency_token", httpapi.Leader, httpapi.ScopeNamespace.Allows(perm.CapDispatchJob), httpapi.WithBody(d.dispatchJob)),
		httpapi.Put("job/*id/dispatch/payload?idempotency_token", httpapi.Leader, httpapi.ScopeNamespace.Allows(perm.CapDispatchJob).In(httpapi.QueriedNamespace), d.dispatchPayload),
		httpapi.Put("job/*id/periodic/force", httpapi.Leader, perm.SubmitOr(perm.CapDispatchJob, "force-periodic-job").In(httpapi.QueriedNamespace), d.forcePeriodicJob),
		httpapi.Get("job/*id/scale", httpapi.LeaderOrStale, httpapi.ScopeNamespace.Allows(perm.CapReadJobScaling, perm.CapReadJob), httpapi.Blocking(getJobScale)),
		httpapi.Put("job/*id/scale", httpapi.Leader, httpapi.ScopeNamespace.Allows(perm.CapScaleJob, perm.CapSubmitJob), httpapi.WithBody(d.scaleJob)),
		httpapi.Get("scaling/policies?job&type", httpapi.LeaderOrStale, httpapi.ScopeNamespace.Allows(perm.CapListScalingPolicies).OrAll(perm.CapListJobs, perm.CapReadJob).In(httpapi.ListedNamespaces), httpapi.Blocking(listScalingPolicies)),
		httpapi.Get("scaling/policy/:id", httpapi.LeaderOrStale, httpapi.ScopeNamespace.Allows(perm.CapReadScalingPolicy).OrAll(perm.CapListJobs, perm.CapReadJob).Of(scalingPolicyNamespace), httpapi.Blocking(getScalingPolicy)),

		httpapi.Get("allocations?resources&task_states", httpapi.LeaderOrStale, perm.ReadJob.In(httpapi.ListedNamespaces), httpapi.Blocking(listAllocs)),
		httpapi.Get("allocation/:id", httpapi.LeaderOrStale, perm.ReadJob.Of(perm.AllocNamespace), httpapi.Blocking(getAlloc)),
		httpapi.Put("allocation/:id/stop?no_shutdown_delay&reschedule", httpapi.Leader, perm.AllocLifecycle.Of(perm.AllocNamespace), d.stopAlloc),

		httpapi.Get("evaluations?job&status", httpapi.LeaderOrStale, perm.ReadJob.In(httpapi.ListedNamespaces), httpapi.Blocking(listEvals)),
		httpapi.Delete("evaluations", httpapi.Leader, perm.Management, httpapi.WithBody(d.deleteEvals)),
		httpapi.Get("evaluations/count?job&status", httpapi.LeaderOrStale, perm.ReadJob.In(httpapi.ListedNamespaces), httpapi.Blocking(countEvals)),
		httpapi.Get("evaluation/:id?related", httpapi.LeaderOrStale, perm.ReadJob.Of(evalNamespace), httpapi.Blocking(getEval)),
		httpapi.Get("evaluation/:id/allocations", httpapi.LeaderOrStale, perm.ReadJob.Of(evalNamespace), httpapi.Blocking(listEvalAllocs)),

		httpapi.Get("deployments", httpapi.LeaderOrStale, perm.ReadJob.In(httpapi.ListedNamespaces), httpapi.Blocking(listDeployments)),
		httpapi.Get("deployment/:id", httpapi.LeaderOrStale, perm.ReadJob.Of(deploymentNamespace), httpapi.Blocking(getDeployment)),
		httpapi.Get("deployment/allocations/:id", httpapi.LeaderOrStale, perm.ReadJob.Of(deploymentNamespace), httpapi.Blocking(listDeploymentAllocs)),
		httpapi.Put("deployment/promote/:id", httpapi.Leader, perm.SubmitOr("promote-deployment").Of(deploymentNamespace), httpapi.WithBody(d.promoteDeployment)),
		httpapi.Put("deployment/fail/:id", httpapi.Leader, perm.SubmitOr("fail-deployment").Of(deploymentNamespace), httpapi.WithOptionalBody(d.failDeployment)),
		httpapi.Put("deployment/pause/:id", httpapi.Leader, perm.SubmitOr("pause-deployment").Of(deploymentNamespace), httpapi.WithBody(d.pauseDeployment)),
		httpapi.Put("deployment/allocation-health/:id", httpapi.Leader, perm.SubmitOr("set-alloc-health-deployment").Of(deploymentNamespace), httpapi.WithBody(d.setAllocHealth)),
	}
}

// StatusRoutes serves the job statuses that the web UI shows.
func StatusRoutes() []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("jobs/statuses?include_children", httpapi.LeaderOrStale, perm.ReadJob.In(httpapi.ListedNamespaces), httpapi.WithOptionalBody(listJobStatuses)),
		httpapi.Put("jobs/statuses?include_children&prefix&filter&per_page&next_token&reverse", httpapi.LeaderOrStale, perm.PerResult, httpapi.WithOptionalBody(listJobStatuses)),
	}
}
