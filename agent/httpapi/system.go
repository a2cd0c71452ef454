package httpapi

import (
	"errors"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func collectGarbage(r *request) (any, error) {
	return nil, errors.Join(r.Server.Admin.CollectGarbage(), r.Server.Auth.CollectExpiredTokens())
}

// reconcileSummaries has nothing to do: every write keeps summaries in step.
func reconcileSummaries(*request) (any, error) { return nil, nil }

func getSchedulerConfig(r *request, v *state.View) (any, error) {
	config := v.Settings().Scheduler
	return struct {
		SchedulerConfig api.SchedulerConfiguration
		queryMeta
	}{config, r.meta(v.Index())}, nil
}

func setSchedulerConfig(r *request, config *api.SchedulerConfiguration) (any, error) {
	outcome, err := r.Server.Admin.SetSchedulerConfig(*config, r.checkIndex())
	if err != nil && model.KindOf(err) != model.Stale {
		return nil, blameCaller(err)
	}
	return struct {
		Updated bool
		written
	}{err == nil, r.wrote(outcome).written}, nil
}
