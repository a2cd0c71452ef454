package placement

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// policy is the scheduler configuration for one job: the cluster's, overridden by its pool's.
type policy struct {
	spread        bool
	oversubscribe bool
	preempt       bool
}

func policyFor(cluster Cluster, job *model.Job) policy {
	config := cluster.Settings().Scheduler
	if pool := cluster.NodePool(job.NodePool()); pool != nil && pool.SchedulerConfiguration != nil {
		if algorithm := pool.SchedulerConfiguration.SchedulerAlgorithm; algorithm != "" {
			config.SchedulerAlgorithm = algorithm
		}
		if enabled := pool.SchedulerConfiguration.MemoryOversubscriptionEnabled; enabled != nil {
			config.MemoryOversubscriptionEnabled = *enabled
		}
	}
	p := policy{
		spread:        config.SchedulerAlgorithm == api.SchedulerAlgorithmSpread,
		oversubscribe: config.MemoryOversubscriptionEnabled,
	}
	switch job.Type() {
	case api.JobTypeService:
		p.preempt = config.PreemptionConfig.ServiceSchedulerEnabled
	case api.JobTypeBatch:
		p.preempt = config.PreemptionConfig.BatchSchedulerEnabled
	case api.JobTypeSystem:
		p.preempt = config.PreemptionConfig.SystemSchedulerEnabled
	case api.JobTypeSysbatch:
		p.preempt = config.PreemptionConfig.SysBatchSchedulerEnabled
	}
	return p
}
