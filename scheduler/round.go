// Package scheduler makes the plan for a job. It compares the job with its
// allocations, decides what to stop, update and create as far as the deployment
// allows, and records the result in the job's evaluations. Package placement
// finds the node for each new allocation.
//
// It is pure: it does no I/O, and gets the time and all randomness as arguments.
package scheduler

import (
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/drover/drover/model"
	"github.com/drover/drover/scheduler/placement"
)

// Cluster is one snapshot of the state. What it returns is shared and read-only.
type Cluster interface {
	placement.Cluster
	// Job is nil for a purged job.
	Job(model.JobKey) *model.Job
	// JobVersions come newest first.
	JobVersions(model.JobKey) []*model.Job
	// Alloc is nil for a collected allocation.
	Alloc(id string) *model.Allocation
	// AllocsByJob includes those from before the job was purged or stopped.
	AllocsByJob(model.JobKey) []*model.Allocation
	EvalsByJob(model.JobKey) []*model.Evaluation
	LatestDeployment(model.JobKey) *model.Deployment
}

// Round makes plans against one snapshot. Each plan takes account of what the
// earlier ones place and stop, so they must be committed in order. A Round is
// not safe for concurrent use.
type Round struct {
	cluster   Cluster
	now       time.Time
	random    *rand.Rand
	inventory *placement.Inventory
}

// NewRound starts a round. Random is also the source of new IDs.
func NewRound(cluster Cluster, now time.Time, random *rand.Rand) *Round {
	return &Round{cluster: cluster, now: now, random: random, inventory: placement.NewInventory(cluster, random)}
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
