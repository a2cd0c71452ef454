package httpapi

import (
	"encoding/json"

	"github.com/drover/drover/nomad/state"
)

var _ = addRoutes([]route{
	{get, "job/*id/services", leaderOrStale, readJob, reading(listJobServices)},
	{get, "allocation/:id/checks", leaderOrStale, readJob, reading(getAllocChecks)},
	{get, "allocation/:id/services", leaderOrStale, readJob, reading(listAllocServices)},
	{get, "client/allocation/:id/checks", leaderOrStale, readJob, reading(getAllocChecks)},
})

var noServices = json.RawMessage("[]")

// getAllocChecks finds none: checks belong to services.
func getAllocChecks(r *request, v *state.View) (any, error) {
	if v.Alloc(r.id()) == nil {
		return nil, notFound("Unknown allocation %q", r.id())
	}
	return null, nil
}

func listAllocServices(r *request, v *state.View) (any, error) {
	if v.Alloc(r.id()) == nil {
		return nil, errAllocNotFound
	}
	return noServices, nil
}

func listJobServices(r *request, v *state.View) (any, error) {
	if v.Job(r.jobKey()) == nil {
		return nil, errJobNotFound
	}
	return noServices, nil
}
