package admin

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
)

// InitCluster stores the initial settings, unless the cluster has settings already.
func (s *Service) InitCluster() error {
	_, err := s.core.Apply(&model.InitCluster{Scheduler: s.config.Scheduler, Autopilot: s.config.Autopilot})
	return err
}

// SetSchedulerConfig replaces the scheduler's settings. If checkIndex is set and
// is not their ModifyIndex, the error is model.Stale.
func (s *Service) SetSchedulerConfig(config api.SchedulerConfiguration, checkIndex *uint64) (model.Outcome, error) {
	if err := validate.SchedulerAlgorithm(config.SchedulerAlgorithm); err != nil {
		return model.Outcome{}, err
	}
	if config.NodeLimitForFeasibilityChecks != 0 {
		return model.Outcome{}, model.Invalid.Errorf("this version of Drover does not have NodeLimitForFeasibilityChecks")
	}
	config.SchedulerAlgorithm = cmp.Or(config.SchedulerAlgorithm, api.SchedulerAlgorithmBinpack)
	return s.core.Apply(&model.SetSchedulerConfig{Config: config, CheckIndex: checkIndex})
}

// SetAutopilotConfig replaces autopilot's settings. checkIndex is as for SetSchedulerConfig.
func (s *Service) SetAutopilotConfig(config api.AutopilotConfiguration, checkIndex *uint64) (model.Outcome, error) {
	switch {
	case config.EnableRedundancyZones, config.DisableUpgradeMigration, config.EnableCustomUpgrades:
		return model.Outcome{}, model.Invalid.Errorf("Drover has no EnableRedundancyZones, DisableUpgradeMigration or EnableCustomUpgrades; leave them false")
	case config.LastContactThreshold < 0, config.ServerStabilizationTime < 0:
		return model.Outcome{}, model.Invalid.Errorf("LastContactThreshold and ServerStabilizationTime cannot be negative")
	}
	return s.core.Apply(&model.SetAutopilotConfig{Config: config, CheckIndex: checkIndex})
}
