package admit

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
)

func checkGroup(at diag.Scope, jobType string, group *api.TaskGroup, opts Options) {
	checkName(at, "name", *group.Name, maxNameBytes)
	checkAmount(at, "count", *group.Count, 0)
	if jobType == api.JobTypeSystem && *group.Count > 1 {
		at.Refuse("count", "must be 0 or 1 in a system job, not %d", *group.Count)
	}
	diag.AtLeast(at, "shutdown_delay", value(group.ShutdownDelay), 0)
	checkAmount(at, "ephemeral_disk.size", *group.EphemeralDisk.SizeMB, 10)
	CheckConstraints(at, group.Constraints)
	checkPreferences(at, jobType, group.Affinities, group.Spreads)
	checkRestart(at.In("restart"), group.RestartPolicy, diag.Scope.Refuse)
	if group.ReschedulePolicy != nil {
		checkReschedule(at.In("reschedule"), jobType, group.ReschedulePolicy)
	}
	if group.Update != nil {
		checkUpdate(at.In("update"), jobType, group)
	}
	if group.Migrate != nil {
		checkMigrate(at.In("migrate"), jobType, group.Migrate)
	}
	if group.Disconnect != nil {
		checkDisconnect(at.In("disconnect"), jobType, group.Disconnect)
	}
	if group.Scaling != nil {
		checkScaling(at.In("scaling"), jobType, group)
	}
	checkNetworks(at, group)
	checkTasks(at, jobType, group, opts)
}

func checkTasks(at diag.Scope, jobType string, group *api.TaskGroup, opts Options) {
	if len(group.Tasks) == 0 {
		at.Refuse("task", "is required: a group needs at least one")
	}
	names := seen[string]{}
	var leader *api.Task
	for _, task := range group.Tasks {
		if names.again(task.Name) {
			at.Refuse("task", "%s is defined more than once", diag.Quote(task.Name))
		}
		if task.Leader && leader != nil {
			at.InTask(task).Refuse("leader", "is already set on task %s; a group has at most one", diag.Quote(leader.Name))
		} else if task.Leader {
			leader = task
		}
		checkTask(at.InTask(task), jobType, group, task, opts)
	}
}

func checkScaling(at diag.Scope, jobType string, group *api.TaskGroup) {
	if jobType == api.JobTypeSystem {
		refuseForType(at, "", jobType)
		return
	}
	policy := group.Scaling
	at.OneOf("type", policy.Type, api.ScalingPolicyTypeHorizontal)
	diag.AtLeast(at, "min", *policy.Min, 0)
	switch count := int64(*group.Count); {
	case policy.Max == nil:
		at.Refuse("max", "is required")
	case *policy.Max < *policy.Min:
		at.Refuse("max", "(%d) must not be below min (%d)", *policy.Max, *policy.Min)
	case count < *policy.Min || count > *policy.Max:
		at.Refuse("", "allows a count from %d to %d, but the group's count is %d", *policy.Min, *policy.Max, count)
	}
}
