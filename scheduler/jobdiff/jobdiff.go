// Package jobdiff says how two admitted versions of a job differ, in the shape
// that upstream's clients read. It walks the api structs by reflection, so a
// field that a newer api module adds shows up without any change here.
package jobdiff

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/nomad/api"
)

// The types of a difference.
const (
	None    = "None"
	Added   = "Added"
	Deleted = "Deleted"
	Edited  = "Edited"
)

// Jobs compares two versions of a job. The first is nil for a new job. Groups
// and tasks are listed by name, whether or not they changed.
func Jobs(from, to *api.Job) *api.JobDiff {
	own := comparePart("Job", from, to)
	if from != nil {
		addReordering(own, "TaskGroups", from.TaskGroups, to.TaskGroups, func(g *api.TaskGroup) string { return *g.Name })
	}
	diff := &api.JobDiff{Type: own.Type, ID: *to.ID, Fields: own.Fields, Objects: own.Objects}
	before, after := groupsOf(from), groupsOf(to)
	for _, name := range allKeys(before, after) {
		group := compareGroups(name, before[name], after[name])
		diff.TaskGroups, diff.Type = append(diff.TaskGroups, group), combinedType(diff.Type, group.Type)
	}
	// The job's update block is merged into its groups, so it is shown only if nothing else changed.
	if diff.Type == None {
		if update := comparePart("Job Update", from.Update, to.Update); update.Type != None {
			update.Name = "Update"
			diff.Type, diff.Objects = Edited, []*api.ObjectDiff{update}
		}
	}
	return diff
}

func compareGroups(name string, from, to *api.TaskGroup) *api.TaskGroupDiff {
	own := comparePart("Group", from, to)
	if from != nil && to != nil {
		addReordering(own, "Tasks", from.Tasks, to.Tasks, func(t *api.Task) string { return t.Name })
	}
	diff := &api.TaskGroupDiff{Type: own.Type, Name: name, Fields: own.Fields, Objects: own.Objects}
	before, after := tasksOf(from), tasksOf(to)
	for _, name := range allKeys(before, after) {
		task := comparePart("Task", before[name], after[name])
		diff.Tasks = append(diff.Tasks, &api.TaskDiff{Type: task.Type, Name: name, Fields: task.Fields, Objects: task.Objects})
		diff.Type = combinedType(diff.Type, task.Type)
	}
	return diff
}

func comparePart[T any](name string, from, to *T) *api.ObjectDiff {
	return compareStructs(name, reflect.ValueOf(from).Elem(), reflect.ValueOf(to).Elem())
}

// addReordering adds an object to the diff if the groups or tasks are the same but in another order.
func addReordering[T any](diff *api.ObjectDiff, list string, from, to []T, name func(T) string) {
	names := func(parts []T) (all []string) {
		for _, part := range parts {
			all = append(all, name(part))
		}
		return all
	}
	order := compareSets(list, reflect.ValueOf(names(from)), reflect.ValueOf(names(to)))
	if slices.ContainsFunc(order.Fields, func(field *api.FieldDiff) bool { return field.Type == Edited }) {
		diff.Type, diff.Objects = Edited, append(diff.Objects, order)
	}
}

// combinedType returns a diff's type once a part is added to it.
func combinedType(whole, part string) string {
	if whole == None && part != None {
		return Edited
	}
	return whole
}

func groupsOf(job *api.Job) map[string]*api.TaskGroup {
	if job == nil {
		return nil
	}
	groups := map[string]*api.TaskGroup{}
	for _, group := range job.TaskGroups {
		groups[*group.Name] = group
	}
	return groups
}

func tasksOf(group *api.TaskGroup) map[string]*api.Task {
	if group == nil {
		return nil
	}
	tasks := map[string]*api.Task{}
	for _, task := range group.Tasks {
		tasks[task.Name] = task
	}
	return tasks
}

func allKeys[K cmp.Ordered, V any](a, b map[K]V) []K {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
