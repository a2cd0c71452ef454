package sim

import (
	"strconv"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const (
	migrateParallel = 1
	// steadyAfter is longer than any pause between the end of a task and the start of its replacement.
	steadyAfter = 12 * sec
)

// service follows how many instances of one group serve. It is under the world's lock.
type service struct {
	// level is the most that have served at once since the last disturbance, as of levelAt.
	level   int
	levelAt time.Time
	// updated and drained say what has taken instances since the group was last whole. Each has its own max_parallel.
	updated, drained bool
	// changedAt is the last start or end of a task, or change of the count.
	changedAt time.Time
}

func (w *world) service(jobID, group string) *service {
	all, name := w.record(jobID).services, jobID+"."+group
	if all[name] == nil {
		all[name] = new(service)
	}
	return all[name]
}

func (s *service) steady() bool { return time.Since(s.changedAt) > steadyAfter }

// passes is what a check of the process would find.
func (p *process) passes() bool {
	return p.runs() && p.Env[envFlaw] == "" && (!p.record().Checks || !p.machine.checksFail)
}

func (p *process) serves() bool { return p.ID.Task == mainTask && p.passes() && p.askedToEnd.IsZero() }

// noteScaling excuses a new count that comes while instances start and stop, as the
// servers may then count on one that is about to serve.
func (w *world) noteScaling(jobID string) {
	s := w.service(jobID, groupName)
	if s.steady() {
		s.level, s.updated, s.drained = 0, false, false
	} else {
		w.record(jobID).upsetAt = time.Now()
	}
	s.changedAt = time.Now()
}

// checkServing judges an agent's decision to stop a process. Without a disturbance nothing else
// lowers the number that serve, so it need be counted only here.
func (w *world) checkServing(p *process) {
	r, s, a := p.record(), w.service(p.Owner.JobID, p.Owner.Group), w.ledger.allocs[p.ID.AllocID]
	stored := w.ledger.latest.Job(model.JobKey{Namespace: api.DefaultNamespace, ID: p.Owner.JobID})
	if !p.serves() || r.Type == api.JobTypeBatch || r.usesCSI() {
		return
	} else if a == nil || stored == nil || stored.Stop || a.CreateIndex < stored.RunIndex || w.ledger.forced[a.ID] {
		r.upsetAt = time.Now()
		return
	}
	// A canary that awaits promotion is extra, also while a higher count has yet to be filled.
	if a.Canary && !a.Transition.Migrate && a.JobModifyIndex != stored.JobModifyIndex {
		s.level = 0
		return
	}
	count := stored.Group(p.Owner.Group).Count
	if r.Type == api.JobTypeSystem {
		count *= len(w.machines)
	}
	serving := len(w.processes(func(other *process) bool {
		return other.Owner.JobID == p.Owner.JobID && other.Owner.Group == p.Owner.Group && other.serves()
	}))

	if s.steady() && serving >= count {
		s.updated, s.drained = false, false
	}
	// A system job is updated where it fits, whatever has become of its instance on a node where it does not.
	if stored.Group(groupName).Task(mainTask).MemoryMB == heavyTaskMB && serving < count {
		r.upsetAt = time.Now()
	}
	release, _ := releaseOf(stored)
	s.drained = s.drained || a.Transition.Migrate
	s.updated = s.updated || p.Env[envRelease] != strconv.Itoa(release) || a.DesiredDescription == "alloc is being updated due to job update"

	upsetSince := func(moment time.Time) bool {
		return w.disturbedSince(moment) || r.upsetAt.After(moment.Add(-aftermath))
	}
	if upsetSince(s.levelAt) {
		s.level = 0
	}
	s.level, s.levelAt, s.changedAt = min(count, max(s.level, serving)), time.Now(), time.Now()

	allowed := 0
	if s.updated {
		allowed += r.Parallel
	}
	if s.drained {
		allowed += migrateParallel
	}
	unpaced := s.updated && r.Parallel == 0
	if !unpaced && !upsetSince(time.Now()) && serving-1 < s.level-allowed {
		w.broke(keepsServing, "%s is stopped (%s), which leaves %d serving; %d served, the count is %d, and %d may be out",
			p, a.DesiredDescription, serving-1, s.level, count, allowed)
	}
}
