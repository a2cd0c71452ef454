package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/model"
)

// resource is something that an allocation needs before any task starts. Both
// functions may run twice, and release also after an acquire that failed or
// was cancelled by a stop.
type resource struct {
	// name is saved, and shown to users.
	name             string
	acquire, release func(context.Context) error
}

// ownResources come before those of providers. All are acquired in order, and released in reverse.
func (r *Runner) ownResources(alloc *model.Allocation) []resource {
	on := func(do func(context.Context, *model.Allocation) error) func(context.Context) error {
		return func(ctx context.Context) error { return do(ctx, r.Summary().Alloc) }
	}
	list := []resource{{"its directory", on(r.makeDir), on(r.dropSecrets)}}
	if InheritsDisk(alloc) {
		list = append(list, resource{"the previous disk", on(r.takeOverDisk), on(r.dropIncoming)})
	}
	if hasPayload(alloc) {
		list = append(list, resource{name: "the payload", acquire: on(r.writePayload)})
	}
	return list
}

func (r *Runner) performOnResource(ctx context.Context, step lifecycle.Step) error {
	i := slices.IndexFunc(r.resources, func(known resource) bool { return known.name == step.Resource })
	if i < 0 {
		return fmt.Errorf("this version of Drover does not know %s", step.Resource)
	}
	do := r.resources[i].acquire
	if step.Action == lifecycle.Release {
		r.stopCompanions()
		do = r.resources[i].release
	}
	if do == nil {
		return nil
	}
	return do(ctx)
}

func (r *Runner) makeDir(_ context.Context, alloc *model.Allocation) error {
	for _, task := range alloc.TaskGroup().Tasks {
		if missing, ok := r.node.driverOf(alloc, task.Name).(missingDriver); ok {
			return missing.err()
		}
	}
	return r.Dir().Make()
}

// dropSecrets never fails, since files that stay are no reason to hold ports.
func (r *Runner) dropSecrets(_ context.Context, alloc *model.Allocation) error {
	if err := r.Dir().DropSecrets(taskNames(alloc)); err != nil {
		r.node.Logger.Warn("cannot remove an allocation's secrets", "alloc_id", r.id, "error", err)
	}
	return nil
}

func wantsPayload(task *api.Task) bool {
	return task.DispatchPayload != nil && task.DispatchPayload.File != ""
}

func hasPayload(alloc *model.Allocation) bool {
	return len(alloc.Job.Spec.Payload) > 0 && slices.ContainsFunc(alloc.TaskGroup().Tasks, wantsPayload)
}

func (r *Runner) writePayload(_ context.Context, alloc *model.Allocation) error {
	for _, task := range alloc.TaskGroup().Tasks {
		if !wantsPayload(task) {
			continue
		}
		if err := r.Dir().MakeTask(task.Name); err != nil {
			return err
		}
		if err := r.Dir().WritePayload(task.Name, task.DispatchPayload.File, alloc.Job.Spec.Payload); err != nil {
			return err
		}
	}
	return nil
}
