package control

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// Wave is an allocation's turn in a drain. A wave begins only when every
// allocation of the waves before it is released. Force removes the pacing
// within a wave, never this order.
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

// DrainView is what the drain decider reads.
type DrainView interface {
	DrainingNodes() []*model.Node
	AllocsByNode(nodeID string) []*model.Allocation
	AllocsByJob(model.JobKey) []*model.Allocation
	Job(model.JobKey) *model.Job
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

// StepDrains looks at all draining nodes together, since a group's migrate
// block limits it across them.
func StepDrains(view DrainView, now time.Time) DrainStep {
	var step DrainStep
	pacing := pacer{view: view, spare: map[groupKey]int{}}
	for _, node := range view.DrainingNodes() {
		wave := currentWave(node, view.AllocsByNode(node.ID))
		if len(wave) == 0 {
			step.Finished = append(step.Finished, node)
			continue
		}
		deadline := node.Drain.ForceDeadline
		forced := node.Drain.Deadline < 0 || !deadline.IsZero() && !now.Before(deadline)
		if !forced {
			step.Wake = Earliest(step.Wake, deadline)
		}
		for _, alloc := range wave {
			if alloc.Wanted() && !alloc.Transition.Migrate && pacing.admits(alloc, forced) {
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

type groupKey struct {
	job   model.JobKey
	group string
}

// pacer keeps each service group within its migrate block's max_parallel.
type pacer struct {
	view DrainView
	// spare is how many more of a group's serving allocations may go.
	spare map[groupKey]int
}

func (p pacer) admits(alloc *model.Allocation, forced bool) bool {
	switch {
	case alloc.Job.Type() == api.JobTypeSystem, !alloc.Assigned():
		return true
	case alloc.Job.RunsToCompletion():
		// Batch work may finish until the deadline.
		return forced
	case !serving(alloc):
		// It is not serving anyone, so moving it costs nothing.
		return true
	}
	key := groupKey{alloc.JobKey(), alloc.GroupName}
	spare, counted := p.spare[key]
	if !counted {
		spare = p.countSpare(key)
	}
	admitted := forced || spare > 0
	if admitted {
		spare--
	}
	p.spare[key] = spare
	return admitted
}

func (p pacer) countSpare(key groupKey) int {
	allocs := p.view.AllocsByJob(key.job)
	job := p.view.Job(key.job)
	if job == nil || job.Group(key.group) == nil || !job.Group(key.group).Migrate.Defined {
		return len(allocs)
	}
	group := job.Group(key.group)
	spare := group.Migrate.MaxParallel - group.Count
	for _, alloc := range allocs {
		if alloc.GroupName == key.group && serving(alloc) && !awaitsVerdict(alloc) && !alloc.Transition.Migrate {
			spare++
		}
	}
	return spare
}

// awaitsVerdict reports whether the client has yet to judge an allocation. With
// manual health checks it never will, and after the deployment nobody can.
func awaitsVerdict(alloc *model.Allocation) bool {
	manual := alloc.DeploymentID != "" && alloc.Group().Update.Health.Check == "manual"
	return alloc.Health() == nil && !manual
}

// serving reports whether an allocation is up and has not been found unhealthy.
func serving(alloc *model.Allocation) bool {
	health := alloc.Health()
	return alloc.Wanted() && alloc.ClientStatus() == api.AllocClientStatusRunning && (health == nil || health.Healthy)
}
