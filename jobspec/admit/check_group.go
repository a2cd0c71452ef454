package admit

import (
	"github.com/hashicorp/nomad/api"
)

func checkGroup(p place, jobType string, group *api.TaskGroup, opts Options) {
	checkName(p, "name", *group.Name, maxNameBytes)
	p.amount("count", *group.Count, 0)
	if jobType == api.JobTypeSystem && *group.Count > 1 {
		p.refuse("count", "must be 0 or 1 in a system job, not %d", *group.Count)
	}
	atLeast(p, "shutdown_delay", value(group.ShutdownDelay), 0)
	p.amount("ephemeral_disk.size", *group.EphemeralDisk.SizeMB, 10)
	checkConstraints(p, group.Constraints)
	checkPreferences(p, jobType, group.Affinities, group.Spreads)
	checkRestart(p.in("restart"), group.RestartPolicy, place.refuse)
	if group.ReschedulePolicy != nil {
		checkReschedule(p.in("reschedule"), jobType, group.ReschedulePolicy)
	}
	if group.Update != nil {
		checkUpdate(p.in("update"), jobType, group)
	}
	if group.Migrate != nil {
		checkMigrate(p.in("migrate"), jobType, group.Migrate)
	}
	if group.Disconnect != nil {
		checkDisconnect(p.in("disconnect"), jobType, group.Disconnect)
	}
	if group.Scaling != nil {
		checkScaling(p.in("scaling"), jobType, group)
	}
	checkNetworks(p, group)
	checkTasks(p, jobType, group, opts)
}

func checkTasks(p place, jobType string, group *api.TaskGroup, opts Options) {
	if len(group.Tasks) == 0 {
		p.refuse("task", "is required: a group needs at least one")
	}
	names := seen[string]{}
	var leader *api.Task
	for _, task := range group.Tasks {
		if names.again(task.Name) {
			p.refuse("task", "%s is defined more than once", quote(task.Name))
		}
		if task.Leader && leader != nil {
			p.inTask(task).refuse("leader", "is already set on task %s; a group has at most one", quote(leader.Name))
		} else if task.Leader {
			leader = task
		}
		checkTask(p.inTask(task), jobType, group, task, opts)
	}
}

func checkScaling(p place, jobType string, group *api.TaskGroup) {
	if jobType == api.JobTypeSystem {
		p.refuseForType("", jobType)
		return
	}
	policy := group.Scaling
	p.oneOf("type", policy.Type, api.ScalingPolicyTypeHorizontal)
	atLeast(p, "min", *policy.Min, 0)
	switch count := int64(*group.Count); {
	case policy.Max == nil:
		p.refuse("max", "is required")
	case *policy.Max < *policy.Min:
		p.refuse("max", "(%d) must not be below min (%d)", *policy.Max, *policy.Min)
	case count < *policy.Min || count > *policy.Max:
		p.refuse("", "allows a count from %d to %d, but the group's count is %d", *policy.Min, *policy.Max, count)
	}
}
