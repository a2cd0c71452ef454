package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/nomad/model"
)

// resource is something that an allocation needs before any task starts. Both
// functions may run twice, and release also after an acquire that failed or
// was cancelled by a stop.
type resource struct {
	// name is saved, and shown to users.
	name             string
	needed           func(*model.Allocation) bool
	acquire, release func(*Runner, context.Context, *model.Allocation) error
}

// resources are acquired in this order, and released in reverse.
var resources = []resource{
	{name: "its directory", acquire: (*Runner).makeDir, release: (*Runner).dropSecrets},
	{name: "the previous disk", needed: InheritsDisk, acquire: (*Runner).takeOverDisk, release: (*Runner).dropIncoming},
	{name: "the payload", needed: hasPayload, acquire: (*Runner).writePayload},
}

func resourcesOf(alloc *model.Allocation) (names []string) {
	for _, resource := range resources {
		if resource.needed == nil || resource.needed(alloc) {
			names = append(names, resource.name)
		}
	}
	return names
}

func (r *Runner) performOnResource(ctx context.Context, alloc *model.Allocation, step lifecycle.Step) error {
	i := slices.IndexFunc(resources, func(known resource) bool { return known.name == step.Resource })
	switch {
	case i < 0:
		return fmt.Errorf("this version of Drover does not know %s", step.Resource)
	case step.Action == lifecycle.Acquire:
		return resources[i].acquire(r, ctx, alloc)
	case resources[i].release == nil:
		return nil
	}
	return resources[i].release(r, ctx, alloc)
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
