package sim

import "github.com/hashicorp/nomad/api"

// checkRuns judges a start against the job's limit on tries. It needs the lock.
func (w *world) checkRuns(p *process) {
	r := p.record()
	if p.ID.Task != mainTask {
		return
	}
	if a := w.ledger.allocs[p.ID.AllocID]; a != nil && r.Tries == 1 && r.LostAfter > 0 {
		if old := w.ledger.allocs[a.Previous]; old != nil && old.Wanted() && old.Disconnected() && old.JobModifyIndex == a.JobModifyIndex {
			w.broke(withinPolicy, "%s stands in for %s, which may not be rescheduled", p, describeAlloc(old))
		}
	}
	if r.Type != api.JobTypeBatch {
		return
	}
	// Each round is a reason to begin the work afresh.
	earlier := w.processes(func(other *process) bool { return other.slot() == p.slot() })
	rounds, successes := 1+r.reruns, 0
	for _, other := range earlier {
		if w.excusesRerun(other) {
			rounds++
		} else if other.finishedItsWork() {
			successes++
		}
	}
	if successes >= rounds {
		w.broke(withinPolicy, "%s starts, and its work has succeeded %d times", p, successes)
	} else if r.Tries > 0 && len(earlier) >= rounds*r.Tries {
		w.broke(withinPolicy, "%s is run number %d of work that gets %d", p, len(earlier)+1, rounds*r.Tries)
	}
}

// finishedItsWork is false once a process has been signalled. Many programs answer a signal
// with 0, and nobody outside can tell that from one that ignored it and went on to its end.
func (p *process) finishedItsWork() bool { return p.succeeded && p.askedToEnd.IsZero() }

// excusesRerun reports whether the servers may never have learned how a run went, or cut it short
// and may begin it again.
func (w *world) excusesRerun(p *process) bool {
	a, r := w.ledger.allocs[p.ID.AllocID], p.record()
	if a == nil || a.Lost || p.rebooted {
		return true
	}
	if after := a.Observed.Tasks[poststopTask]; r.StopAfter > 0 && after != nil && after.Failed {
		return true
	}
	return r.Tries != 1 && (!a.Wanted() && !a.Failed() && !p.finishedItsWork() || p.machine.givenUp.since(p.startedAt.Add(-newsTravels)))
}
