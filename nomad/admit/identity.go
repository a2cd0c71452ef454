package admit

const noToken = "this version of Drover issues no workload identity"

var _ = addFeatures([]feature{
	{verdict: honoured, name: "`identity` with its defaults", fields: "Task.Identity Identities"},
	{verdict: ignored, name: "a named `identity`", fields: "WorkloadIdentity.Name", when: isCustomName, note: noToken},
	{verdict: ignored, name: "`identity.aud`", fields: "WorkloadIdentity.Audience", when: not(defaultAudience), note: noToken},
	{verdict: ignored, name: "`identity`: `ttl`, `change_mode`, `change_signal`, `service_name`, `extra_claims`", fields: "WorkloadIdentity.TTL ChangeMode ChangeSignal ServiceName ExtraClaims", note: noToken},
	{verdict: refused, name: "`identity`: `env`, `file`, `filepath`", fields: "WorkloadIdentity.Env File Filepath", note: notBuilt},
})
