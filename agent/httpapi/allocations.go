package httpapi

import (
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

var errAllocNotFound = notFound("alloc not found")

func allocListing(r *request, v *state.View) listing[*model.Allocation] {
	fields := view.StubFields{Resources: r.flag("resources"), TaskStates: r.flag("task_states") || !r.query.Has("task_states")}
	// Many allocations share a version, which is costly to show.
	jobs := map[*model.Job]*view.Allocation{}
	return listing[*model.Allocation]{
		position: func(a *model.Allocation) position { return r.byCreation(a.CreateIndex, a.ID) },
		stub:     func(a *model.Allocation) any { return view.NewAllocationStub(a, fields) },
		whole: func(a *model.Allocation) any {
			if sibling := jobs[a.Job]; sibling != nil {
				shown := view.NewAllocationWithoutJob(a)
				shown.Job = sibling.Job
				return shown
			}
			jobs[a.Job] = view.NewAllocation(v, a)
			return jobs[a.Job]
		},
	}
}

func pageAllocs(r *request, v *state.View, allocs []*model.Allocation) (any, error) {
	return allocListing(r, v).page(r, allocs)
}

func listAllocs(r *request, v *state.View) (any, error) {
	return pageAllocs(r, v, keep(v.AllocsByPrefix(r.param("prefix")), func(a *model.Allocation) bool { return r.covers(a.Namespace) }))
}

func getAlloc(r *request, v *state.View) (any, error) {
	alloc := v.Alloc(r.id())
	if alloc == nil {
		return nil, errAllocNotFound
	}
	return view.NewAllocation(v, alloc), nil
}

func stopAlloc(r *request) (any, error) {
	outcome, err := r.Server.Jobs.StopAlloc(r.id(), model.Transition{NoShutdownDelay: r.flag("no_shutdown_delay"), Reschedule: r.flag("reschedule")})
	if err != nil {
		return nil, blameCaller(err)
	}
	return r.wrote(outcome), nil
}
