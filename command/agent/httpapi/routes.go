package httpapi

// routes is every route that Drover has. After a change, run
// "go test ./command/agent/httpapi -update" to bring docs/http-api.md in step.
var routes = []route{
	{get, "jobs?meta", leaderOrStale, scopeNamespace.allows(capListJobs), reading(listJobs)},
	{put, "jobs?idempotency_token", leader, submitJob, taking(registerJob)},
	{put, "jobs/parse", thisAgent, scopeNamespace.allows(capParseJob, capSubmitJob), taking(parseJob)},
	{put, "validate/job", leader, readJob, taking(validateJob)},
	{get, "job/*id", leaderOrStale, readJob, reading(getJob)},
	{put, "job/*id?idempotency_token", leader, submitJob, taking(registerJob)},
	{del, "job/*id?purge&global&eval_priority&no_shutdown_delay", leader, submitJob, stopJob},
	{get, "job/*id/summary", leaderOrStale, readJob, reading(getJobSummary)},
	{get, "job/*id/allocations?all&resources&task_states", leaderOrStale, readJob, reading(listJobAllocs)},
	{get, "job/*id/evaluations?all", leaderOrStale, readJob, reading(listJobEvals)},
	{get, "job/*id/deployment", leaderOrStale, readJob, reading(getJobDeployment)},
	{get, "job/*id/deployments?all", leaderOrStale, readJob, reading(listJobDeployments)},
	{get, "job/*id/submission?version", leaderOrStale, readJob, reading(getJobSubmission)},
	{get, "job/*id/versions?diffs&diff_tag&diff_version", leaderOrStale, readJob, reading(listJobVersions)},
	{put, "job/*id/versions/:tag/tag", leader, submitJob, optionally(tagJobVersion)},
	{del, "job/*id/versions/:tag/tag", leader, submitJob, untagJobVersion},
	{put, "job/*id/plan", leader, submitJob, taking(planJob)},
	{put, "job/*id/evaluate", leader, submitJob, optionally(evaluateJob)},
	{put, "job/*id/revert", leader, submitJob, taking(revertJob)},
	{put, "job/*id/stable", leader, submitJob, taking(markJobStable)},
	{put, "job/*id/dispatch?idempotency_token", leader, scopeNamespace.allows(capDispatchJob), taking(dispatchJob)},
	{put, "job/*id/dispatch/payload?idempotency_token", leader, scopeNamespace.allows(capDispatchJob), dispatchPayload},
	{put, "job/*id/periodic/force", leader, scopeNamespace.allows(capDispatchJob, capSubmitJob), forcePeriodicJob},
	{get, "job/*id/scale", leaderOrStale, scopeNamespace.allows(capReadJobScaling, capReadJob), reading(getJobScale)},
	{put, "job/*id/scale", leader, scopeNamespace.allows(capScaleJob, capSubmitJob), taking(scaleJob)},
	{get, "scaling/policies?job&type", leaderOrStale, scopeNamespace.allows(capListScalingPolicies), reading(listScalingPolicies)},
	{get, "scaling/policy/:id", leaderOrStale, scopeNamespace.allows(capReadScalingPolicy), reading(getScalingPolicy)},

	{get, "allocations?resources&task_states", leaderOrStale, readJob, reading(listAllocs)},
	{get, "allocation/:id", leaderOrStale, readJob, reading(getAlloc)},
	{put, "allocation/:id/stop?no_shutdown_delay&reschedule", leader, allocLifecycle, stopAlloc},

	{get, "evaluations?job&status", leaderOrStale, readJob, reading(listEvals)},
	{del, "evaluations", leader, management, taking(deleteEvals)},
	{get, "evaluations/count?job&status", leaderOrStale, readJob, reading(countEvals)},
	{get, "evaluation/:id?related", leaderOrStale, readJob, reading(getEval)},
	{get, "evaluation/:id/allocations", leaderOrStale, readJob, reading(listEvalAllocs)},

	{get, "deployments", leaderOrStale, readJob, reading(listDeployments)},
	{get, "deployment/:id", leaderOrStale, readJob, reading(getDeployment)},
	{get, "deployment/allocations/:id", leaderOrStale, readJob, reading(listDeploymentAllocs)},
	{put, "deployment/promote/:id", leader, submitJob, taking(promoteDeployment)},
	{put, "deployment/fail/:id", leader, submitJob, optionally(failDeployment)},
	{put, "deployment/pause/:id", leader, submitJob, taking(pauseDeployment)},
	{put, "deployment/allocation-health/:id", leader, submitJob, taking(setAllocHealth)},

	{get, "nodes?resources&os", leaderOrStale, nodeRead, reading(listNodes)},
	{get, "node/:id", leaderOrStale, nodeRead, reading(getNode)},
	{get, "node/:id/allocations", leaderOrStale, nodeRead, reading(listNodeAllocs)},
	{put, "node/:id/drain", leader, nodeWrite, taking(drainNode)},
	{put, "node/:id/eligibility", leader, nodeWrite, taking(setNodeEligibility)},
	{put, "node/:id/evaluate", leader, nodeWrite, evaluateNode},
	{put, "node/:id/purge", leader, nodeWrite, purgeNode},

	{get, "node/pools", leaderOrStale, poolRead, reading(listPools)},
	{put, "node/pools", leader, poolWrite, taking(putPool)},
	{get, "node/pool/:name", leaderOrStale, poolRead, reading(getPool)},
	{put, "node/pool/:name", leader, poolWrite, taking(putPool)},
	{del, "node/pool/:name", leader, scopeNodePool.allows(capDelete), deletePool},
	{get, "node/pool/:name/jobs?meta", leaderOrStale, poolRead, reading(listPoolJobs)},
	{get, "node/pool/:name/nodes?resources&os", leaderOrStale, poolRead, reading(listPoolNodes)},

	{get, "namespaces", leaderOrStale, perResult, reading(listNamespaces)},
	{put, "namespace", leader, management, taking(putNamespace)},
	{get, "namespace/:name", leaderOrStale, perResult, reading(getNamespace)},
	{put, "namespace/:name", leader, management, taking(putNamespace)},
	{del, "namespace/:name", leader, management, deleteNamespace},

	{get, "client/fs/logs/:id?task&type&origin&offset&follow&plain", allocNode, scopeNamespace.allows(capReadLogs, capReadFS), streamLogs},
	{put, "client/allocation/:id/restart?no_shutdown_delay", allocNode, allocLifecycle, optionally(restartAlloc)},
	{put, "client/allocation/:id/signal", allocNode, allocLifecycle, taking(signalAlloc)},
	{get, "client/allocation/:id/gc", allocNode, submitJob, collectAlloc},
	{put, "client/allocation/:id/gc", allocNode, submitJob, collectAlloc},
	{get, "client/allocation/:id/snapshot", allocNode, scopeNamespace.allows(capReadFS), exportDisk},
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
	{get, "operator/snapshot", leaderOrStale, management, saveSnapshot},
	{put, "operator/snapshot", leader, management, restoreSnapshot},

	{get, "acl/token/self", thisAgent, anyone, getOwnToken},
	{get, "acl/policy/self", thisAgent, anyone, listOwnPolicies},
	{anyMethod, "acl/*rest", thisAgent, anyone, refuseACL},
}

// addRoutes puts the rows of a subject with a file of its own into the table.
func addRoutes(rows []route) struct{} {
	routes = append(routes, rows...)
	return struct{}{}
}

// missingRoutes are upstream's other routes, which answer 501. A row in routes
// takes precedence over the same path here.
var missingRoutes = []string{
	"job/*id/action", "job/*id/actions", "jobs/statuses",
	"deployment/unblock/:id",
	"metrics",
	"services", "service/*name", "vars", "var/*path",
	"volumes", "volumes/*rest", "volume/*rest", "plugins", "plugin/*rest",
	"client/stats", "client/identity", "client/identity/renew",
	"client/fs/ls/:id", "client/fs/stat/:id", "client/fs/cat/:id", "client/fs/readat/:id", "client/fs/stream/:id",
	"client/allocation/:id/stats", "client/allocation/:id/exec", "client/allocation/:id/pause",
	"agent/monitor/export", "agent/host", "agent/reload",
	"agent/keyring/*rest", "agent/pprof/*rest", "agent/schedulers", "agent/schedulers/config",
	"operator/keyring/*rest",
	"operator/license", "operator/utilization", "operator/upgrade-check/*rest",
	"quotas", "quota", "quota/*rest", "quota-usages", "sentinel/*rest",
	"recommendations", "recommendations/apply", "recommendation", "recommendation/:id",
	"/.well-known/jwks.json", "/.well-known/openid-configuration", "/debug/pprof/*rest", "/ui", "/ui/*rest",
}
