package jobdiff

import (
	"cmp"
	"maps"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/scheduler"
)

// What a change does to allocations. Tools match these words.
const (
	ForcesCreate      = "forces create"
	ForcesDestroy     = "forces destroy"
	ForcesInPlace     = "forces in-place update"
	ForcesDestructive = "forces create/destroy update"
)

// Plan is Jobs, annotated with what the changes do, given the scheduler's counts per group.
func Plan(from, to *api.Job, planned map[string]*api.DesiredUpdates) *api.JobDiff {
	diff := Jobs(from, to)
	before, after := groupsOf(from), groupsOf(to)
	for _, group := range diff.TaskGroups {
		counts := cmp.Or(planned[group.Name], new(api.DesiredUpdates))
		group.Updates = updates(counts)
		annotateCount(group, before[group.Name], after[group.Name])

		replaced := group.Type == Edited && (counts.DestructiveUpdate > 0 || scheduler.Destructive(from, to, group.Name))
		was, is := tasksOf(before[group.Name]), tasksOf(after[group.Name])
		for _, task := range group.Tasks {
			switch {
			case group.Type == Added:
				task.Annotations = []string{ForcesCreate}
			case group.Type == Deleted:
				task.Annotations = []string{ForcesDestroy}
			case task.Type == None:
			case task.Type != Edited || scheduler.Replaces(was[task.Name], is[task.Name]):
				task.Annotations = []string{ForcesDestructive}
			case !replaced:
				task.Annotations = []string{ForcesInPlace}
			}
		}
	}
	return diff
}

func updates(counts *api.DesiredUpdates) map[string]uint64 {
	named := map[string]uint64{
		"create":                counts.Place,
		"destroy":               counts.Stop,
		"migrate":               counts.Migrate,
		"canary":                counts.Canary,
		"ignore":                counts.Ignore,
		"in-place update":       counts.InPlaceUpdate,
		"create/destroy update": counts.DestructiveUpdate,
	}
	maps.DeleteFunc(named, func(_ string, n uint64) bool { return n == 0 })
	if len(named) == 0 {
		return nil
	}
	return named
}

func annotateCount(diff *api.TaskGroupDiff, from, to *api.TaskGroup) {
	growth := 0
	if to != nil {
		growth += *to.Count
	}
	if from != nil {
		growth -= *from.Count
	}
	for _, field := range diff.Fields {
		switch {
		case field.Name != "Count":
		case growth > 0:
			field.Annotations = []string{ForcesCreate}
		case growth < 0:
			field.Annotations = []string{ForcesDestroy}
		}
	}
}
