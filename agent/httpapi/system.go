package httpapi

import (
	"cmp"
	"errors"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func collectGarbage(r *request) (any, error) {
	return nil, errors.Join(r.Server.CollectGarbage(), r.Server.CollectExpiredTokens())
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
	if err := admit.SchedulerAlgorithm(config.SchedulerAlgorithm); err != nil {
		return nil, blameCaller(err)
	}
	if config.NodeLimitForFeasibilityChecks != 0 {
		return nil, badRequest("this version of Drover does not have NodeLimitForFeasibilityChecks")
	}
	config.SchedulerAlgorithm = cmp.Or(config.SchedulerAlgorithm, api.SchedulerAlgorithmBinpack)
	cmd := &model.SetSchedulerConfig{Config: *config}
	if r.query.Has("cas") {
		cmd.CheckIndex = new(r.number("cas"))
	}
	outcome, err := r.Server.Apply(cmd)
	if err != nil && model.KindOf(err) != model.Stale {
		return nil, err
	}
	return struct {
		Updated bool
		written
	}{err == nil, r.wrote(outcome).written}, nil
}
