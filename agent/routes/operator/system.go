package operator

import (
	"errors"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func (d Deps) collectGarbage(r *httpapi.Request) (any, error) {
	return nil, errors.Join(d.Admin.CollectGarbage(), d.Auth.CollectExpiredTokens())
}

// reconcileSummaries has nothing to do: every write keeps summaries in step.
func reconcileSummaries(*httpapi.Request) (any, error) { return nil, nil }

func getSchedulerConfig(r *httpapi.Request, v *state.View) (any, error) {
	config := v.Settings().Scheduler
	return struct {
		SchedulerConfig api.SchedulerConfiguration
		httpapi.QueryMeta
	}{config, r.QueryMeta(v.Index())}, nil
}

func (d Deps) setSchedulerConfig(r *httpapi.Request, config *api.SchedulerConfiguration) (any, error) {
	index, err := checkIndex(r)
	if err != nil {
		return nil, err
	}
	outcome, err := d.Admin.SetSchedulerConfig(*config, index)
	if err != nil && model.KindOf(err) != model.Stale {
		return nil, httpapi.AsClientError(err)
	}
	return struct {
		Updated bool
		httpapi.Written
	}{err == nil, r.Wrote(outcome).Written}, nil
}

// checkIndex is the value of ?cas, or nil without one.
func checkIndex(r *httpapi.Request) (*uint64, error) {
	switch {
	case !r.Query.Has("cas"):
		return nil, nil
	case r.Param("cas") == "":
		return nil, httpapi.BadRequest("Invalid cas: it is empty; give the settings' ModifyIndex, or leave it out")
	}
	return new(r.Number("cas")), nil
}
