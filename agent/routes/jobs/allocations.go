package jobs

import (
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/lists"
	"github.com/drover/drover/agent/view"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

var errAllocNotFound = httpapi.NotFound("alloc not found")

func listAllocs(r *httpapi.Request, v *state.View) (any, error) {
	return lists.PageAllocs(r, v, httpapi.Select(v.AllocsByPrefix(r.Param("prefix")), func(a *model.Allocation) bool { return r.InScope(a.Namespace) }))
}

func getAlloc(r *httpapi.Request, v *state.View) (any, error) {
	alloc := v.Alloc(r.ID())
	if alloc == nil {
		return nil, errAllocNotFound
	}
	return view.NewAllocation(v, alloc), nil
}

func (d Deps) stopAlloc(r *httpapi.Request) (any, error) {
	outcome, err := d.Jobs.StopAlloc(r.ID(), model.Transition{NoShutdownDelay: r.Flag("no_shutdown_delay"), Reschedule: r.Flag("reschedule")})
	if err != nil {
		return nil, httpapi.AsClientError(err)
	}
	return r.Wrote(outcome), nil
}
