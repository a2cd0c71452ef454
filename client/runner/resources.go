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
	lifecycle.Resource
	acquire, release func(context.Context) error
}

// The resources that the runner provides itself.
var (
	directory    = lifecycle.Resource{ID: "directory", Title: "its directory"}
	previousDisk = lifecycle.Resource{ID: "previous-disk", Title: "the previous disk"}
	payload      = lifecycle.Resource{ID: "payload", Title: "the payload"}
)

// ownResources come before those of providers. All are acquired in order, and released in reverse.
func (r *Runner) ownResources(alloc *model.Allocation) []resource {
	on := func(do func(context.Context, *model.Allocation) error) func(context.Context) error {
		return func(ctx context.Context) error { return do(ctx, r.Summary().Alloc) }
	}
	list := []resource{{directory, on(r.makeDir), on(r.dropSecrets)}}
	if InheritsDisk(alloc) {
		list = append(list, resource{previousDisk, on(r.takeOverDisk), on(r.dropIncoming)})
	}
	if hasPayload(alloc) {
		list = append(list, resource{Resource: payload, acquire: on(r.writePayload)})
	}
	return list
}

// resourceByID also returns a resource for an ID that the allocation has no use for, to name it by.
func (r *Runner) resourceByID(id string) (_ resource, found bool) {
	for _, known := range r.resources {
		if known.ID == id {
			return known, true
		}
	}
	return resource{Resource: lifecycle.Resource{ID: id, Title: id}}, false
}

func (r *Runner) performOnResource(ctx context.Context, step lifecycle.Step) error {
	resource, found := r.resourceByID(step.Resource)
	if !found {
		return fmt.Errorf("this version of Drover does not know %s", resource.Title)
	}
	do := resource.acquire
	if step.Action == lifecycle.Release {
		r.stopCompanions()
		do = resource.release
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
