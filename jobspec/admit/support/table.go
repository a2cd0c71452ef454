package support

import (
	"github.com/drover/drover/jobspec/driverconfig"
)

// A verdict is what Drover does with a field that a job sets.
type verdict string

const (
	honoured verdict = "honoured"
	ignored  verdict = "warning"
	refused  verdict = "refused"
	replaced verdict = "set by the server"
	// implied is for a field that asks for what Drover does anyway, so that nothing has to read it.
	implied verdict = "always in force"
)

// A feature is one row of the support table.
type feature struct {
	verdict verdict
	// name is the feature in docs/reference/job.md, which lists those that are not honoured.
	name string
	// fields lists "Type.Field" names of the api module. A bare "Field" belongs to the type before it, and
	// "Field.*" also covers all that is below it.
	fields string
	// note ends the warning or the refusal.
	note string
	// when limits the row to some values of a text, list or duration field. Other values pass.
	when func(string) bool
	// within limits the row to a block that stands in a block of this type. Another row covers the other places.
	within string
}

const (
	notBuilt  = "this version of Drover does not run it"
	retired   = "it is retired"
	noConnect = "this version of Drover does not run Consul Connect, the service mesh"
)

// features says, for every field that can be reached from api.Job, what Drover does with it. Rows of one
// verdict appear in docs/reference/job.md in this order. After a change, run "make docs".
// Each honoured field needs a proof in regression/fields, and a description in jobspec/explain/job.txt.
var features = []feature{
	{verdict: honoured, name: "`job`: `id`, `name`, `type` (all four), `region`, `namespace`, `priority`, `datacenters`, `node_pool`", fields: "Job.ID Name Type Region Namespace Priority Datacenters NodePool Stop"},
	{verdict: honoured, name: "`group`, `count`, `task`, `config`, `env`, `user`, `meta`", fields: "Job.TaskGroups Meta TaskGroup.Name Count Tasks Meta Task.Name Config Env User Meta"},
	{verdict: honoured, name: "`ui`", fields: "Job.UI JobUIConfig.Description Links JobUILink.Label URL"},
	{verdict: honoured, name: "`periodic`", fields: "Job.Periodic PeriodicConfig.Enabled Spec Specs ProhibitOverlap TimeZone"},
	{verdict: honoured, name: "`parameterized`, `dispatch_payload`", fields: "Job.ParameterizedJob ParameterizedJobConfig.Payload MetaRequired MetaOptional Task.DispatchPayload DispatchPayloadConfig.File"},
	{verdict: honoured, name: "`constraint`", fields: "Job.Constraints TaskGroup.Constraints Task.Constraints Constraint.LTarget RTarget Operand"},
	{verdict: honoured, name: "`affinity`", fields: "Job.Affinities TaskGroup.Affinities Task.Affinities Affinity.LTarget RTarget Operand Weight"},
	{verdict: honoured, name: "`spread`", fields: "Job.Spreads TaskGroup.Spreads Spread.Attribute Weight SpreadTarget SpreadTarget.Value Percent"},
	{verdict: honoured, name: "`update`", fields: "Job.Update TaskGroup.Update UpdateStrategy.MaxParallel HealthCheck MinHealthyTime HealthyDeadline ProgressDeadline Canary AutoRevert AutoPromote"},
	{verdict: honoured, name: "`migrate`", fields: "Job.Migrate TaskGroup.Migrate MigrateStrategy.MaxParallel HealthCheck MinHealthyTime HealthyDeadline"},
	{verdict: honoured, name: "`reschedule`", fields: "Job.Reschedule TaskGroup.ReschedulePolicy ReschedulePolicy.Attempts Interval Delay DelayFunction MaxDelay Unlimited"},
	{verdict: honoured, name: "`restart`", fields: "TaskGroup.RestartPolicy Task.RestartPolicy RestartPolicy.Interval Attempts Delay Mode RenderTemplates"},
	{verdict: honoured, name: "`disconnect`", fields: "TaskGroup.Disconnect DisconnectStrategy.LostAfter StopOnClientAfter Replace Reconcile"},
	{verdict: honoured, name: "`scaling` in a group", fields: "TaskGroup.Scaling ScalingPolicy.Min Max Policy Enabled"},
	{verdict: honoured, name: "`ephemeral_disk`", fields: "TaskGroup.EphemeralDisk EphemeralDisk.Sticky Migrate SizeMB"},
	{verdict: honoured, name: "`resources`: `cpu`, `cores`, `memory`, `memory_max`", fields: "Task.Resources Resources.CPU Cores MemoryMB MemoryMaxMB"},
	{verdict: honoured, name: "`logs`", fields: "Task.LogConfig LogConfig.MaxFiles MaxFileSizeMB Disabled"},
	{verdict: honoured, name: "`lifecycle`, `leader`", fields: "Task.Lifecycle Leader TaskLifecycle.Hook Sidecar"},
	{verdict: honoured, name: "`kill_signal`, `kill_timeout`, `shutdown_delay`", fields: "Task.KillSignal KillTimeout ShutdownDelay TaskGroup.ShutdownDelay"},

	{verdict: implied, name: "`all_at_once`", fields: "Job.AllAtOnce", note: "one scheduler makes all plans, so none is cut short by a competing one"},
	{verdict: implied, name: "`scaling.type` in a group, `SpecType`", fields: "ScalingPolicy.Type PeriodicConfig.SpecType", note: "the only values are `horizontal` and `cron`; any other is refused"},

	// The default passes, since a job that is read back from a server has it.
	{verdict: ignored, name: "`update.stagger` other than the default, `30s`", fields: "UpdateStrategy.Stagger", when: not("30s"), note: "`min_healthy_time` sets the pace of an update"},
	{verdict: ignored, name: "`scaling` in a task", fields: "Task.ScalingPolicies.*", note: "Drover does not resize tasks"},
	{verdict: ignored, name: "`resources.disk`", fields: "Resources.DiskMB", note: "use the group's `ephemeral_disk`"},
	{verdict: ignored, name: "`resources.numa` without an affinity", fields: "Resources.NUMA", note: "Drover does not place by NUMA node"},
	{verdict: ignored, name: "`logs.enabled`", fields: "LogConfig.Enabled", note: retired + "; use `logs.disabled`"},
	{verdict: ignored, name: "`max_client_disconnect`", fields: "TaskGroup.MaxClientDisconnect", note: retired + "; use `disconnect.lost_after`"},
	{verdict: ignored, name: "`stop_after_client_disconnect`", fields: "TaskGroup.StopAfterClientDisconnect", note: retired + "; use `disconnect.stop_on_client_after`"},
	{verdict: ignored, name: "`prevent_reschedule_on_lost`", fields: "TaskGroup.PreventRescheduleOnLost", note: retired + "; use `disconnect.replace`"},
	{verdict: ignored, name: "`ParentID`, `Dispatched`, `DispatchIdempotencyToken`", fields: "Job.ParentID Dispatched DispatchIdempotencyToken", note: "only the server makes child jobs"},

	{verdict: refused, name: "`secret`", fields: "Task.Secrets.*", note: notBuilt},
	{verdict: refused, name: "`resources.device`", fields: "Resources.Devices.*", note: notBuilt},
	{verdict: refused, name: "`max_run_duration`", fields: "TaskGroup.MaxRunDuration", note: notBuilt},
	{verdict: refused, name: "`multiregion`", fields: "Job.Multiregion.*", note: notBuilt},
	{verdict: refused, name: "`schedule`", fields: "Task.Schedule.*", note: notBuilt},
	{verdict: refused, name: "`resources.numa`: `affinity`, `devices`", fields: "NUMAResource.Affinity Devices", when: not("none"), note: notBuilt},
	{verdict: refused, name: "`Payload`", fields: "Job.Payload", note: "only a dispatch can carry a payload"},

	{verdict: replaced, name: "status, version, tag, submit time, indexes, and a scaling policy's ID and target", fields: "Job.Status StatusDescription Stable Version VersionTag.* SubmitTime NomadTokenID CreateIndex ModifyIndex JobModifyIndex ScalingPolicy.ID Namespace Target CreateIndex ModifyIndex"},

	{verdict: honoured, name: "`action`", fields: "Task.Actions.*"},

	{verdict: honoured, name: "`artifact` from http, https, git and hg; S3, GCS and SMB sources are refused", fields: "Task.Artifacts TaskArtifact.GetterSource GetterOptions GetterHeaders GetterMode GetterInsecure RelativeDest Chown"},

	{verdict: honoured, name: "`consul`", fields: "TaskGroup.Consul Task.Consul"},
	{verdict: ignored, name: "`ConsulNamespace`", fields: "Job.ConsulNamespace", note: "Drover uses the Consul namespace of each agent's `consul` block"},
	{
		verdict: ignored, name: "`consul.namespace`", fields: "Consul.Namespace",
		note: "Drover uses the Consul namespace of each agent's `consul` block; this one only becomes the claim `consul_namespace` of identities for Consul",
	},
	{verdict: refused, name: "Consul Connect: `connect`, `check.expose`, `kind`", fields: "Service.Connect.* Kind ServiceCheck.Expose Task.Kind", note: noConnect},
	{verdict: refused, name: "`consul.partition`", fields: "Consul.Partition", note: notBuilt},
	{verdict: refused, name: "`cluster` other than `default`, in `consul` or `service`", fields: "Consul.Cluster Service.Cluster", when: isCustomCluster, note: notBuilt},

	{verdict: honoured, name: "`driver`: `raw_exec`, `exec`, `java`, `docker`, `podman`", fields: "Task.Driver", when: driverconfig.BuiltIn},
	{
		verdict: refused, name: "any other `driver`", fields: "Task.Driver",
		when: func(name string) bool { return !driverconfig.BuiltIn(name) },
		note: "Drover loads no driver plugins; its drivers are `raw_exec`, `exec`, `java`, `docker` and `podman`",
	},

	{verdict: honoured, name: "`identity`", fields: "Task.Identity Identities WorkloadIdentity.Name Audience TTL ChangeMode ChangeSignal Env File Filepath"},
	{verdict: replaced, name: "`identity.service_name`, which is the name of the service that holds the block", fields: "WorkloadIdentity.ServiceName"},
	{
		verdict: ignored, name: "`env`, `file`, `filepath`, `change_mode` and `change_signal` in a service's `identity`",
		fields: "WorkloadIdentity.Env File Filepath ChangeMode ChangeSignal", within: "Service",
		note: "a service's token goes only to Consul; give the task an `identity` of its own",
	},
	{verdict: refused, name: "`identity.extra_claims`", fields: "WorkloadIdentity.ExtraClaims", note: "extra claims come only from the servers' `vault` block"},

	{verdict: honoured, name: "`network`: `mode` (`host`, `bridge`, `none`, `cni/NAME`), `dns`, `hostname`, `cni`", fields: "TaskGroup.Networks Resources.Networks NetworkResource.Mode Hostname DNS CNI DNSConfig.Servers Searches Options CNIConfig.Args"},
	{verdict: honoured, name: "`port`: `static`, `to`, `host_network`, `ignore_collision`", fields: "NetworkResource.ReservedPorts DynamicPorts Port.Label Value To HostNetwork IgnoreCollision"},
	{verdict: ignored, name: "`network`: `device`, `cidr`, `ip`", fields: "NetworkResource.Device CIDR IP", note: "the node chooses the address; see `port.host_network`"},
	{verdict: ignored, name: "`network.mbits`, `resources.iops`", fields: "NetworkResource.MBits Resources.IOPS", note: retired},

	{verdict: honoured, name: "`resources.secrets`", fields: "Resources.SecretsMB"},

	{
		verdict: honoured, name: "`service`, with the providers `nomad` and `consul`",
		fields: `TaskGroup.Services Task.Services Service.Name Provider Tags CanaryTags Meta CanaryMeta EnableTagOverride TaggedAddresses
			PortLabel Address AddressMode TaskName OnUpdate Identity Weights ServiceWeights.Passing Warning`,
	},
	{
		verdict: honoured, name: "`check` (http, tcp, grpc, script), `check_restart`",
		fields: `Service.Checks CheckRestart CheckRestart.Limit Grace IgnoreWarnings
			ServiceCheck.Name Type Command Args Path Protocol PortLabel AddressMode Interval Timeout InitialStatus Notes TLSServerName
			TLSSkipVerify Header Method Body CheckRestart GRPCService GRPCUseTLS TaskName OnUpdate
			SuccessBeforePassing FailuresBeforeCritical FailuresBeforeWarning`,
	},
	{verdict: ignored, name: "`check.advertise`", fields: "ServiceCheck.Advertise", note: "nothing reads it"},

	{verdict: honoured, name: "`template`", fields: `Task.Templates Template.SourcePath DestPath EmbeddedTmpl ChangeMode ChangeScript.*
		ChangeSignal Once Splay Perms Uid Gid LeftDelim RightDelim Envvars Wait.* ErrMissingKey`},
	{verdict: ignored, name: "`template.vault_grace`", fields: "Template.VaultGrace", note: "a secret's lease decides when it is renewed"},

	{verdict: honoured, name: "`vault`", fields: "Task.Vault Vault.Role Namespace Env DisableFile ChangeMode ChangeSignal AllowTokenExpiration"},
	{verdict: ignored, name: "`vault.policies`", fields: "Vault.Policies", note: "a token's policies come from the role in Vault; see `vault.role`"},
	{verdict: ignored, name: "`VaultNamespace`", fields: "Job.VaultNamespace", note: "use `vault.namespace`"},
	{verdict: refused, name: "`vault.cluster` other than `default`", fields: "Vault.Cluster", when: isCustomCluster, note: notBuilt},

	{verdict: honoured, name: "`volume`, `volume_mount`", fields: "TaskGroup.Volumes VolumeRequest.Type Source ReadOnly AccessMode AttachmentMode MountOptions PerAlloc " +
		"CSIMountOptions.FSType MountFlags Task.VolumeMounts VolumeMount.Volume Destination ReadOnly PropagationMode SELinuxLabel"},
	// The api module never sends ExtraKeysHCL.
	{verdict: replaced, name: "a volume's `Name`, which is its label", fields: "VolumeRequest.Name ExtraKeysHCL CSIMountOptions.ExtraKeysHCL"},
	{verdict: refused, name: "`volume.sticky`", fields: "VolumeRequest.Sticky", note: "a replacement could get another node's volume of that name; use `per_alloc`, or names that one node has"},
	{verdict: honoured, name: "`csi_plugin`", fields: "Task.CSIPluginConfig TaskCSIPluginConfig.ID Type MountDir StagePublishBaseDir HealthTimeout"},
}

func not(usual string) func(string) bool { return func(text string) bool { return text != usual } }

func isCustomCluster(name string) bool { return name != "" && name != "default" }
