package admit

import "strings"

// A verdict is what Drover does with a field that a job sets.
type verdict string

const (
	honoured verdict = "honoured"
	ignored  verdict = "warning"
	refused  verdict = "refused"
	replaced verdict = "set by the server"
)

// A feature is one row of the support table.
type feature struct {
	verdict verdict
	// name is the feature in docs/job-support.md.
	name string
	// fields lists "Type.Field" names of the api module. A bare "Field" belongs to the type before it, and
	// "Field.*" also covers all that is below it.
	fields string
	// note ends the warning or the refusal.
	note string
	// when limits the row to some values of a text or list field. Other values pass.
	when func(string) bool
}

const (
	notBuilt   = "this version of Drover does not run it"
	enterprise = "this version of Drover does not run it, nor does upstream's open edition"
	retired    = "upstream has retired it too"
)

// features says, for every field that can be reached from api.Job, what Drover does with it. To start honouring
// a feature, change its verdict and run: go test ./jobspec/admit -update
var features = []feature{
	{verdict: honoured, name: "`job`: `id`, `name`, `type` (all four), `region`, `namespace`, `priority`, `all_at_once`, `datacenters`, `node_pool`", fields: "Job.ID Name Type Region Namespace Priority AllAtOnce Datacenters NodePool Stop"},
	{verdict: honoured, name: "`group`, `count`, `task`, `config`, `env`, `user`, `meta`", fields: "Job.TaskGroups Meta TaskGroup.Name Count Tasks Meta Task.Name Config Env User Meta"},
	{verdict: honoured, name: "`ui`", fields: "Job.UI JobUIConfig.Description Links JobUILink.Label URL"},
	{verdict: honoured, name: "`periodic`", fields: "Job.Periodic PeriodicConfig.Enabled Spec Specs SpecType ProhibitOverlap TimeZone"},
	{verdict: honoured, name: "`parameterized`, `dispatch_payload`", fields: "Job.ParameterizedJob ParameterizedJobConfig.Payload MetaRequired MetaOptional Task.DispatchPayload DispatchPayloadConfig.File"},
	{verdict: honoured, name: "`constraint`", fields: "Job.Constraints TaskGroup.Constraints Task.Constraints Constraint.LTarget RTarget Operand"},
	{verdict: honoured, name: "`affinity`", fields: "Job.Affinities TaskGroup.Affinities Task.Affinities Affinity.LTarget RTarget Operand Weight"},
	{verdict: honoured, name: "`spread`", fields: "Job.Spreads TaskGroup.Spreads Spread.Attribute Weight SpreadTarget SpreadTarget.Value Percent"},
	{verdict: honoured, name: "`update`", fields: "Job.Update TaskGroup.Update UpdateStrategy.Stagger MaxParallel HealthCheck MinHealthyTime HealthyDeadline ProgressDeadline Canary AutoRevert AutoPromote"},
	{verdict: honoured, name: "`migrate`", fields: "Job.Migrate TaskGroup.Migrate MigrateStrategy.MaxParallel HealthCheck MinHealthyTime HealthyDeadline"},
	{verdict: honoured, name: "`reschedule`", fields: "Job.Reschedule TaskGroup.ReschedulePolicy ReschedulePolicy.Attempts Interval Delay DelayFunction MaxDelay Unlimited"},
	{verdict: honoured, name: "`restart`", fields: "TaskGroup.RestartPolicy Task.RestartPolicy RestartPolicy.Interval Attempts Delay Mode RenderTemplates"},
	{verdict: honoured, name: "`disconnect`", fields: "TaskGroup.Disconnect DisconnectStrategy.LostAfter StopOnClientAfter Replace Reconcile"},
	{verdict: honoured, name: "`scaling` in a group", fields: "TaskGroup.Scaling ScalingPolicy.Min Max Policy Enabled Type"},
	{verdict: honoured, name: "`ephemeral_disk`", fields: "TaskGroup.EphemeralDisk EphemeralDisk.Sticky Migrate SizeMB"},
	{verdict: honoured, name: "`resources`: `cpu`, `cores`, `memory`, `memory_max`", fields: "Task.Resources Resources.CPU Cores MemoryMB MemoryMaxMB"},
	{verdict: honoured, name: "`logs`", fields: "Task.LogConfig LogConfig.MaxFiles MaxFileSizeMB Disabled"},
	{verdict: honoured, name: "`lifecycle`, `leader`", fields: "Task.Lifecycle Leader TaskLifecycle.Hook Sidecar"},
	{verdict: honoured, name: "`kill_signal`, `kill_timeout`, `shutdown_delay`", fields: "Task.KillSignal KillTimeout ShutdownDelay TaskGroup.ShutdownDelay"},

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
	{verdict: refused, name: "`multiregion`", fields: "Job.Multiregion.*", note: enterprise},
	{verdict: refused, name: "`schedule`", fields: "Task.Schedule.*", note: enterprise},
	{verdict: refused, name: "`resources.numa`: `affinity`, `devices`", fields: "NUMAResource.Affinity Devices", when: not("none"), note: enterprise},
	{verdict: refused, name: "`Payload`", fields: "Job.Payload", note: "only a dispatch can carry a payload"},

	{verdict: replaced, name: "status, version, tag, submit time, indexes, and a scaling policy's ID and target", fields: "Job.Status StatusDescription Stable Version VersionTag.* SubmitTime NomadTokenID CreateIndex ModifyIndex JobModifyIndex ScalingPolicy.ID Namespace Target CreateIndex ModifyIndex"},
}

// addFeatures puts the rows of a subject with a file of its own into the table.
func addFeatures(rows []feature) struct{} {
	features = append(features, rows...)
	return struct{}{}
}

func not(usual string) func(string) bool { return func(text string) bool { return text != usual } }

func isCNIMode(mode string) bool { return strings.HasPrefix(mode, "cni/") }
