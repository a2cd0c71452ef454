package control

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// poolKey names allocations that can stand in for one another. Canaries get no live
// traffic, so those of a deployment are a pool of their own.
type poolKey struct {
	job        model.JobKey
	group      string
	canariesOf string
}

func poolOf(alloc *model.Allocation) poolKey {
	key := poolKey{job: alloc.JobKey(), group: alloc.GroupName}
	if alloc.Canary {
		key.canariesOf = alloc.DeploymentID
	}
	return key
}

// budget is how many more of a pool's running allocations may migrate now.
type budget struct {
	// moves is max_parallel less the allocations that are missing or on their way.
	// It paces also those that fail their checks, which may pass again at any moment.
	moves int
	// serving is max_parallel less all that do not serve, so an unhealthy
	// replacement keeps the drain from taking down more.
	serving int
}

// migrationLimiter keeps each service group within its migrate block's max_parallel.
type migrationLimiter struct {
	view    DrainView
	budgets map[poolKey]*budget
	// held caches awaitsSwap.
	held map[model.JobKey]bool
}

// awaitsSwap reports whether the allocation is a service's, whose migrations may be held up by a node that is not swapped yet.
func (l migrationLimiter) awaitsSwap(alloc *model.Allocation) bool {
	held, known := l.held[alloc.JobKey()]
	if !known {
		held = alloc.Job.Type() == api.JobTypeService && l.view.SwapAwaitedBy(alloc.JobKey()) != ""
		l.held[alloc.JobKey()] = held
	}
	return held
}

// admits reports whether the allocation may migrate now, and if so counts it.
func (l migrationLimiter) admits(alloc *model.Allocation, forced bool) bool {
	switch {
	case alloc.Job.Type() == api.JobTypeSystem, !alloc.Assigned():
		return true
	case alloc.Job.RunsToCompletion():
		// Batch work may finish until the deadline.
		return forced
	case alloc.Disconnected():
		// Stopping it starts a second copy, which its group may forbid until lost_after.
		return forced || alloc.NeedsStandIn()
	case !running(alloc), alloc.Canary && awaitsHealth(alloc):
		// It is not serving anyone, so moving it costs nothing.
		return true
	}
	key := poolOf(alloc)
	if l.budgets[key] == nil {
		l.budgets[key] = l.countBudget(key)
	}
	left := l.budgets[key]
	if !forced && (left.moves <= 0 || alloc.Serving() && left.serving <= 0) {
		return false
	}
	if left.moves--; alloc.Serving() {
		left.serving--
	}
	return true
}

func (l migrationLimiter) countBudget(key poolKey) *budget {
	allocs := l.view.AllocsByJob(key.job)
	job := l.view.Job(key.job)
	if job == nil || job.Group(key.group) == nil || !job.Group(key.group).Migrate.Defined {
		return &budget{len(allocs), len(allocs)}
	}
	var settled, serving int
	indexes := map[int]bool{}
	for _, alloc := range allocs {
		if poolOf(alloc) != key {
			continue
		}
		indexes[alloc.Index] = true
		if running(alloc) && !awaitsHealth(alloc) && !alloc.Transition.Migrate {
			if settled++; alloc.Serving() {
				serving++
			}
		}
	}
	group := job.Group(key.group)
	size := group.Count
	if key.canariesOf != "" {
		size = len(indexes)
	}
	// Until the scheduler has stopped a surplus, it may be what is counted here.
	spare := func(up int) int { return group.Migrate.MaxParallel - max(0, size-up) }
	return &budget{moves: spare(settled), serving: spare(serving)}
}

// awaitsHealth reports whether the client has yet to report an allocation's health.
// With manual health checks it never will, so the drain must not wait for that.
func awaitsHealth(alloc *model.Allocation) bool {
	manual := alloc.DeploymentID != "" && alloc.Group().Update.Health.Check == "manual"
	return alloc.Health() == nil && !manual
}

func running(alloc *model.Allocation) bool {
	return alloc.Wanted() && alloc.ClientStatus() == api.AllocClientStatusRunning
}
