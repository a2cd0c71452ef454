package scheduler

import (
	"reflect"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// inPlaceFields may change under a running allocation. A field belongs here only
// if it does not concern the allocation's tasks, or if the client reads it from
// the current version at each use. Any other field, also one that a newer api
// module adds, replaces the allocation.
var inPlaceFields = map[reflect.Type][]string{
	reflect.TypeFor[api.Job](): {
		// Where to run. An allocation whose node no longer qualifies is replaced all the same.
		"Datacenters", "NodePool", "Constraints", "Affinities", "Spreads",
		"Priority", "AllAtOnce", "Update", "Reschedule", "Migrate", "UI",
		// Each group is compared on its own.
		"TaskGroups",
		// Set by the server.
		"Stop", "Status", "StatusDescription", "Stable", "Version", "VersionTag", "SubmitTime", "NomadTokenID",
		"CreateIndex", "ModifyIndex", "JobModifyIndex",
	},
	reflect.TypeFor[api.TaskGroup](): {
		"Count", "Scaling", "Constraints", "Affinities", "Spreads",
		"Update", "Migrate", "ReschedulePolicy", "Disconnect", "RestartPolicy", "ShutdownDelay", "Services",
		// Each task is compared on its own.
		"Tasks",
	},
	reflect.TypeFor[api.Task](): {
		"Constraints", "Affinities", "ScalingPolicies",
		"RestartPolicy", "KillTimeout", "KillSignal", "ShutdownDelay", "Services",
	},
}

// Part is a level of a job that has fields of its own.
type Part interface {
	api.Job | api.TaskGroup | api.Task
}

// InPlace reports whether a change to a field, given by its Go name, leaves
// allocations running. Adding or removing a task never does.
func InPlace[T Part](field string) bool {
	return slices.Contains(inPlaceFields[reflect.TypeFor[T]()], field)
}

// Destructive reports whether going from one admitted version of a job to
// another replaces the allocations of a group.
func Destructive(from, to *api.Job, group string) bool {
	before, after := from.LookupTaskGroup(group), to.LookupTaskGroup(group)
	if before == nil || after == nil || len(before.Tasks) != len(after.Tasks) || Replaces(from, to) || Replaces(before, after) {
		return true
	}
	return slices.ContainsFunc(after.Tasks, func(task *api.Task) bool {
		i := slices.IndexFunc(before.Tasks, func(old *api.Task) bool { return old.Name == task.Name })
		return i < 0 || Replaces(before.Tasks[i], task)
	})
}

// needsReplacement is Destructive for two stored versions.
func needsReplacement(from, to *model.Job, group string) bool {
	return Destructive(from.Spec, to.Spec, group)
}

// Replaces reports whether a job, group or task differs in a field of its own
// that is not updated in place.
func Replaces[T Part](from, to *T) bool {
	before, after := reflect.ValueOf(from).Elem(), reflect.ValueOf(to).Elem()
	for i := range before.NumField() {
		if !InPlace[T](before.Type().Field(i).Name) && !reflect.DeepEqual(before.Field(i).Interface(), after.Field(i).Interface()) {
			return true
		}
	}
	return false
}
