package runner

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/model"
)

// The resources that the runner provides itself.
var (
	directory    = lifecycle.Resource{ID: "directory", Title: "its directory"}
	previousDisk = lifecycle.Resource{ID: "previous-disk", Title: "the previous disk"}
	payload      = lifecycle.Resource{ID: "payload", Title: "the payload"}
)

// allocFiles provides the resources that are files in an allocation's directory.
type allocFiles struct {
	node   *Node
	id     string
	dir    allocdir.Dir
	runner *Runner
}

func (r *Runner) files() allocFiles {
	return allocFiles{r.node, r.id, r.Dir(), r}
}

// resources come before those of providers. Each step uses the latest assignment.
func (f allocFiles) resources(alloc *model.Allocation, latest func() *model.Allocation) []resource {
	on := func(do func(context.Context, *model.Allocation) error) func(context.Context) error {
		return func(ctx context.Context) error { return do(ctx, latest()) }
	}
	list := []resource{{directory, on(f.makeDir), on(f.dropSecrets)}}
	if InheritsDisk(alloc) {
		list = append(list, resource{previousDisk, on(f.takeOverDisk), on(f.dropIncoming)})
	}
	if hasPayload(alloc) {
		list = append(list, resource{Resource: payload, acquire: on(f.writePayload)})
	}
	return list
}

func (f allocFiles) makeDir(_ context.Context, alloc *model.Allocation) error {
	for _, task := range alloc.TaskGroup().Tasks {
		if missing, ok := f.node.driverOf(alloc, task.Name).(missingDriver); ok {
			return missing.err()
		}
	}
	return f.dir.Make()
}

// dropSecrets only logs a failure, since leftover files are no reason to keep ports reserved.
func (f allocFiles) dropSecrets(_ context.Context, alloc *model.Allocation) error {
	if err := f.dir.DropSecrets(taskNames(alloc)); err != nil {
		f.node.Logger.Warn("cannot remove an allocation's secrets", "alloc_id", f.id, "error", err)
	}
	return nil
}

func wantsPayload(task *api.Task) bool {
	return task.DispatchPayload != nil && task.DispatchPayload.File != ""
}

func hasPayload(alloc *model.Allocation) bool {
	return len(alloc.Job.Spec.Payload) > 0 && slices.ContainsFunc(alloc.TaskGroup().Tasks, wantsPayload)
}

func (f allocFiles) writePayload(_ context.Context, alloc *model.Allocation) error {
	return f.writePayloads(alloc, func(string) bool { return true })
}

func (f allocFiles) writePayloads(alloc *model.Allocation, lacksIt func(task string) bool) error {
	for _, task := range alloc.TaskGroup().Tasks {
		if !hasPayload(alloc) || !wantsPayload(task) || !lacksIt(task.Name) {
			continue
		}
		if err := f.dir.MakeTask(task.Name); err != nil {
			return err
		}
		if err := f.dir.WritePayload(task.Name, task.DispatchPayload.File, alloc.Job.Spec.Payload); err != nil {
			return err
		}
	}
	return nil
}
