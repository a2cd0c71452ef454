package httpapi

// routes is every route that Drover has. After a change, run
// "go test ./agent/httpapi -update" to bring docs/http-api.md in step.
var routes = []route{
	{get, "jobs?meta", leaderOrStale, scopeNamespace.allows(capListJobs).in(listedNamespaces), reading(listJobs)},
	{put, "jobs?idempotency_token", leader, submitOr("register-job"), taking(registerAsCaller)},
	{put, "jobs/parse", thisAgent, scopeNamespace.allows(capParseJob, capSubmitJob).in(listedNamespaces), taking(parseJob)},
	{put, "validate/job", leader, readJob, taking(validateJob)},
	{get, "job/*id", leaderOrStale, readJob, reading(getJob)},
	{put, "job/*id?idempotency_token", leader, submitOr("register-job"), taking(registerAsCaller)},
	{del, "job/*id?purge&global&eval_priority&no_shutdown_delay", leader, submitOr("deregister-job", "purge-job"), stopJob},
	{get, "job/*id/summary", leaderOrStale, readJob, reading(getJobSummary)},
	{get, "job/*id/allocations?all&resources&task_states", leaderOrStale, readJob, reading(listJobAllocs)},
	{get, "job/*id/evaluations?all", leaderOrStale, readJob, reading(listJobEvals)},
	{get, "job/*id/deployment", leaderOrStale, readJob, reading(getJobDeployment)},
	{get, "job/*id/deployments?all", leaderOrStale, readJob, reading(listJobDeployments)},
	{get, "job/*id/submission?version", leaderOrStale, readJob, reading(getJobSubmission)},
	{get, "job/*id/versions?diffs&diff_tag&diff_version", leaderOrStale, readJob, reading(listJobVersions)},
	{put, "job/*id/versions/:tag/tag", leader, submitOr("tag-job-version"), optionally(tagJobVersion)},
	{del, "job/*id/versions/:tag/tag", leader, submitOr("tag-job-version"), untagJobVersion},
	{put, "job/*id/plan", leader, submitOr("plan-job"), taking(planJob)},
	{put, "job/*id/evaluate", leader, submitOr("evaluate-job"), optionally(evaluateJob)},
	{put, "job/*id/revert", leader, submitOr("revert-job"), taking(revertJob)},
	{put, "job/*id/stable", leader, submitOr("stable-job"), taking(markJobStable)},
	{put, "job/*id/dispatch?idempotency_token", leader, scopeNamespace.allows(capDispatchJob), taking(dispatchJob)},
	{put, "job/*id/dispatch/payload?idempotency_token", leader, scopeNamespace.allows(capDispatchJob).in(queriedNamespace), dispatchPayload},
	{put, "job/*id/periodic/force", leader, submitOr(capDispatchJob, "force-periodic-job").in(queriedNamespace), forcePeriodicJob},
	{get, "job/*id/scale", leaderOrStale, scopeNamespace.allows(capReadJobScaling, capReadJob), reading(getJobScale)},
	{put, "job/*id/scale", leader, scopeNamespace.allows(capScaleJob, capSubmitJob), taking(scaleJob)},
	{get, "scaling/policies?job&type", leaderOrStale, scopeNamespace.allows(capListScalingPolicies).in(listedNamespaces), reading(listScalingPolicies)},
	{get, "scaling/policy/:id", leaderOrStale, scopeNamespace.allows(capReadScalingPolicy).of(theScalingPolicy), reading(getScalingPolicy)},

	{get, "allocations?resources&task_states", leaderOrStale, readJob.in(listedNamespaces), reading(listAllocs)},
	{get, "allocation/:id", leaderOrStale, readJob.of(theAlloc), reading(getAlloc)},
	{put, "allocation/:id/stop?no_shutdown_delay&reschedule", leader, allocLifecycle.of(theAlloc), stopAlloc},

	{get, "evaluations?job&status", leaderOrStale, readJob.in(listedNamespaces), reading(listEvals)},
	{del, "evaluations", leader, management, taking(deleteEvals)},
	{get, "evaluations/count?job&status", leaderOrStale, readJob.in(listedNamespaces), reading(countEvals)},
	{get, "evaluation/:id?related", leaderOrStale, readJob.of(theEval), reading(getEval)},
	{get, "evaluation/:id/allocations", leaderOrStale, readJob.of(theEval), reading(listEvalAllocs)},

	{get, "deployments", leaderOrStale, readJob.in(listedNamespaces), reading(listDeployments)},
	{get, "deployment/:id", leaderOrStale, readJob.of(theDeployment), reading(getDeployment)},
	{get, "deployment/allocations/:id", leaderOrStale, readJob.of(theDeployment), reading(listDeploymentAllocs)},
	{put, "deployment/promote/:id", leader, submitOr("promote-deployment").of(theDeployment), taking(promoteDeployment)},
	{put, "deployment/fail/:id", leader, submitOr("fail-deployment").of(theDeployment), optionally(failDeployment)},
	{put, "deployment/pause/:id", leader, submitOr("pause-deployment").of(theDeployment), taking(pauseDeployment)},
	{put, "deployment/allocation-health/:id", leader, submitOr("set-alloc-health-deployment").of(theDeployment), taking(setAllocHealth)},

	{get, "nodes?resources&os", leaderOrStale, nodeRead, reading(listNodes)},
	{get, "node/:id", leaderOrStale, nodeRead, reading(getNode)},
	{get, "node/:id/allocations", leaderOrStale, nodeRead, reading(listNodeAllocs)},
	{put, "node/:id/drain", leader, nodeWrite, taking(drainNode)},
	{put, "node/:id/eligibility", leader, nodeWrite, taking(setNodeEligibility)},
	{put, "node/:id/evaluate", leader, nodeWrite, evaluateNode},
	{put, "node/:id/purge", leader, nodeWrite, purgeNode},

	{get, "node/pools", leaderOrStale, perResult, reading(listPools)},
	{put, "node/pools", leader, poolWrite, taking(putPool)},
	{get, "node/pool/:name", leaderOrStale, poolRead, reading(getPool)},
	{put, "node/pool/:name", leader, poolWrite, taking(putPool)},
	{del, "node/pool/:name", leader, scopeNodePool.allows(capDelete), deletePool},
	{get, "node/pool/:name/jobs?meta", leaderOrStale, poolRead, reading(listPoolJobs)},
	{get, "node/pool/:name/nodes?resources&os", leaderOrStale, poolRead.and(nodeRead), reading(listPoolNodes)},

	{get, "namespaces", leaderOrStale, perResult, reading(listNamespaces)},
	{put, "namespace", leader, management, taking(putNamespace)},
	{get, "namespace/:name", leaderOrStale, perResult, reading(getNamespace)},
	{put, "namespace/:name", leader, management, taking(putNamespace)},
	{del, "namespace/:name", leader, management, deleteNamespace},

	{get, "client/fs/logs/:id?task&type&origin&offset&follow&plain", allocNode, scopeNamespace.allows(capReadLogs, capReadFS), streamLogs},
	{put, "client/allocation/:id/restart?no_shutdown_delay", allocNode, allocLifecycle, optionally(restartAlloc)},
	{put, "client/allocation/:id/signal", allocNode, allocLifecycle, taking(signalAlloc)},
	{get, "client/allocation/:id/gc", allocNode, submitOr("gc-allocation"), collectAlloc},
	{put, "client/allocation/:id/gc", allocNode, submitOr("gc-allocation"), collectAlloc},
	{get, "client/allocation/:id/snapshot", allocNode, successor, exportDisk},
	{get, "client/gc?node_id", namedNode, nodeWrite, collectClient},
	{put, "client/gc?node_id", namedNode, nodeWrite, collectClient},
	{get, "client/metadata?node_id", namedNode, nodeRead, getNodeMeta},
	{put, "client/metadata?node_id", namedNode, nodeWrite, taking(applyNodeMeta)},

	{get, "event/stream?topic", anyServer, perResult, streamEvents},

	{put, "search", leaderOrStale, perResult, taking(searchByPrefix)},
	{put, "search/fuzzy", leaderOrStale, perResult, taking(searchFuzzily)},

	{get, "regions", anyServer, anyone, listRegions},
	{get, "status/leader", leaderOrStale, anyone, getLeader},
	{get, "status/peers", leaderOrStale, anyone, listPeers},
	{get, "agent/self", thisAgent, agentRead, getSelf},
	{get, "agent/health?type", thisAgent, anyone, getHealth},
	{get, "agent/members", anyServer, nodeRead, listMembers},
	{get, "agent/servers", thisAgent, agentRead, listKnownServers},
	{put, "agent/servers?address", thisAgent, agentWrite, setKnownServers},
	{put, "agent/join?address", thisAgent, agentWrite, joinServers},
	{put, "agent/force-leave?node&prune", thisAgent, agentWrite, forceLeave},
	{get, "agent/monitor?log_level&log_json&log_include_location&node_id&server_id&plain", thisAgent, agentRead, monitorAgent},

	{put, "system/gc", leader, management, collectGarbage},
	{put, "system/reconcile/summaries", leader, management, reconcileSummaries},
	{get, "operator/scheduler/configuration", leaderOrStale, operatorRead, reading(getSchedulerConfig)},
	{put, "operator/scheduler/configuration?cas", leader, operatorWrite, taking(setSchedulerConfig)},
	{get, "operator/raft/configuration", leaderOrStale, management, getRaftConfiguration},
	{del, "operator/raft/peer?id", leader, management, removeRaftPeer},
	{put, "operator/raft/transfer-leadership?id&address", leader, management, transferLeadership},
	{get, "operator/autopilot/configuration", leaderOrStale, operatorRead, reading(getAutopilotConfig)},
	{put, "operator/autopilot/configuration?cas", leader, operatorWrite, taking(setAutopilotConfig)},
	{get, "operator/autopilot/health", leader, operatorRead, getAutopilotHealth},
	{get, "operator/snapshot", leaderOrStale, scopeOperator.allows("snapshot-save"), saveSnapshot},
	{put, "operator/snapshot", leader, management, restoreSnapshot},
}

// addRoutes puts the rows of a subject with a file of its own into the table.
func addRoutes(rows []route) struct{} {
	routes = append(routes, rows...)
	return struct{}{}
}

// missingRoutes are upstream's other routes, which answer 501. A row in routes
// takes precedence over the same path here.
var missingRoutes = []string{
	"acl/auth-methods", "acl/auth-method", "acl/auth-method/*name", "acl/binding-rules", "acl/binding-rule", "acl/binding-rule/:id",
	"acl/login", "acl/oidc/*rest", "acl/identity/*rest",
	"deployment/unblock/:id",
	"volumes/*rest", "volume/*rest",
	"client/identity", "client/identity/renew", "client/allocation/:id/pause",
	"agent/monitor/export", "agent/reload",
	"agent/keyring/*rest", "agent/schedulers", "agent/schedulers/config",
	"operator/license", "operator/utilization", "operator/upgrade-check/*rest",
	"quotas", "quota", "quota/*rest", "quota-usages", "sentinel/*rest",
	"recommendations", "recommendations/apply", "recommendation", "recommendation/:id",
}
