// Package scheduler decides what should run and where. Reconciling compares a
// job with its allocations and asks for stops, updates and new allocations;
// placing finds a node for each new one.
//
// It is pure: it does no I/O, and gets the time and all randomness as arguments.
package scheduler

import (
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// Cluster is one snapshot of the state. What it returns is shared and read-only.
type Cluster interface {
	Storage
	// Job is nil for a purged job.
	Job(model.JobKey) *model.Job
	// JobVersions come newest first.
	JobVersions(model.JobKey) []*model.Job
	// AllocsByJob includes those of purged incarnations and earlier runs.
	AllocsByJob(model.JobKey) []*model.Allocation
	AllocsByNode(nodeID string) []*model.Allocation
	EvalsByJob(model.JobKey) []*model.Evaluation
	LatestDeployment(model.JobKey) *model.Deployment
	Node(id string) *model.Node
	Nodes() []*model.Node
	// Usage is never nil. It counts every allocation that holds resources.
	Usage(nodeID string) *model.Usage
	NodePool(name string) *api.NodePool
	Settings() *model.Settings
}

// Round makes plans against one snapshot. Each plan takes account of what the
// earlier ones place and stop, so they must be committed in order. A Round is
// not safe for concurrent use.
type Round struct {
	cluster Cluster
	now     time.Time
	random  *rand.Rand
	matcher *matcher

	hosts   map[string]*host
	open    []*host // the schedulable hosts, once a scope has needed them
	scopes  map[string]*scope
	holders map[string]*holder
	stopped map[string]bool

	reserved reservations
	// hostVolumeUsers are this round's placements with host volumes, by node.
	hostVolumeUsers map[string][]*model.Allocation
}

// NewRound starts a round. Random is also the source of new IDs.
func NewRound(cluster Cluster, now time.Time, random *rand.Rand) *Round {
	return &Round{
		cluster: cluster,
		now:     now,
		random:  random,
		matcher: newMatcher(),
		hosts:   map[string]*host{},
		scopes:  map[string]*scope{},
		holders: map[string]*holder{},
		stopped: map[string]bool{},
	}
}

// Evaluate makes the plan for one job, and may be called once per job in a
// round. Evals are the job's due pending evaluations and, if capacity may have
// grown, its blocked one. The plan is nil if only the blocked one was given and
// nothing has changed.
func (r *Round) Evaluate(job model.JobKey, evals []*model.Evaluation) *model.Plan {
	if len(evals) == 0 {
		return nil
	}
	e := r.newEvaluation(job, r.cluster.Job(job), evals)
	e.run()
	if e.changesNothing() {
		return nil
	}
	return e.plan
}

func (r *Round) newID() string {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:8], r.random.Uint64())
	binary.BigEndian.PutUint64(raw[8:], r.random.Uint64())
	return model.FormatID(raw)
}

// wanted is Allocation.Wanted after the stops of this round.
func (r *Round) wanted(alloc *model.Allocation) bool {
	return alloc.Wanted() && !r.stopped[alloc.ID]
}

// markStopped offers what the allocation holds to successors.
func (r *Round) markStopped(alloc *model.Allocation) {
	r.stopped[alloc.ID] = true
	if h := r.host(alloc.NodeID); h != nil && alloc.HoldsResources() {
		h.leaving = append(h.leaving, r.holder(alloc))
	}
}

// policy is what the cluster's and the pool's settings say about one job.
type policy struct {
	spread        bool
	oversubscribe bool
	preempt       bool
}

func (r *Round) policy(job *model.Job) policy {
	config := r.cluster.Settings().Scheduler
	if pool := r.cluster.NodePool(job.NodePool()); pool != nil && pool.SchedulerConfiguration != nil {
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
