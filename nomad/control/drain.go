package control

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// Wave is an allocation's turn in a drain. A wave begins only when every
// allocation of the waves before it is released. A forced drain lifts
// max_parallel within a wave, but keeps this order.
type Wave int

// The waves, in order.
const (
	WaveWorkloads Wave = iota
	WaveSystemJobs
	// WavePlugins is last, since any of the others may need a CSI plugin to unmount.
	WavePlugins
)

// WaveOf returns an allocation's wave.
func WaveOf(alloc *model.Allocation) Wave {
	if slices.ContainsFunc(alloc.Group().Tasks, func(task *model.Task) bool { return task.CSIPlugin != nil }) {
		return WavePlugins
	}
	if alloc.Job.Type() == api.JobTypeSystem {
		return WaveSystemJobs
	}
	return WaveWorkloads
}

// DrainView is the state that StepDrains reads.
type DrainView interface {
	DrainingNodes() []*model.Node
	AllocsByNode(nodeID string) []*model.Allocation
	AllocsByJob(model.JobKey) []*model.Allocation
	Job(model.JobKey) *model.Job
	SwapAwaitedBy(model.JobKey) string
}

// DrainStep is what to do next about all drains.
type DrainStep struct {
	// Migrate lists the allocations whose turn has come.
	Migrate []string
	// Finished lists the nodes whose last allocation is released.
	Finished []*model.Node
	// Wake is the next deadline, or zero.
	Wake time.Time
}

// StepDrains decides for all draining nodes together, since a group's
// max_parallel applies across nodes.
func StepDrains(view DrainView, now time.Time) DrainStep {
	var step DrainStep
	limiter := migrationLimiter{view: view, budgets: map[poolKey]*budget{}, held: map[model.JobKey]bool{}}
	for _, node := range view.DrainingNodes() {
		wave := currentWave(node, view.AllocsByNode(node.ID))
		if len(wave) == 0 {
			step.Finished = append(step.Finished, node)
			continue
		}
		deadline := node.Drain.ForceDeadline
		overdue := !deadline.IsZero() && !now.Before(deadline)
		if !overdue && node.Drain.Deadline >= 0 {
			step.Wake = Earliest(step.Wake, deadline)
		}
		for _, alloc := range wave {
			if !alloc.Wanted() || alloc.Transition.Migrate {
				continue
			}
			// The swap puts the deadline off.
			forced := node.Drain.Deadline < 0 || overdue && !node.Unswapped && !limiter.awaitsSwap(alloc)
			if limiter.admits(alloc, forced) {
				step.Migrate = append(step.Migrate, alloc.ID)
			}
		}
	}
	return step
}

// currentWave returns the unreleased allocations of the first wave that has any.
func currentWave(node *model.Node, allocs []*model.Allocation) []*model.Allocation {
	var wave []*model.Allocation
	for _, alloc := range allocs {
		switch {
		case alloc.Released() || !node.DrainCovers(alloc):
		case len(wave) == 0 || WaveOf(alloc) < WaveOf(wave[0]):
			wave = []*model.Allocation{alloc}
		case WaveOf(alloc) == WaveOf(wave[0]):
			wave = append(wave, alloc)
		}
	}
	return wave
}
