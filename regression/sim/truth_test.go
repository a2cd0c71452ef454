package sim

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// The checks in this file judge what the fakes see. All need the world's lock.

const (
	// newsTravels is how long after a silence a node may still act on what it knew before.
	newsTravels = time.Minute
	// exitPatience is how long an exit that no event tells of may go unseen.
	exitPatience = 30 * sec
)

func (w *world) checkStart(p *process) {
	for _, earlier := range p.machine.processes {
		// A reboot leaves no trace of a start, and the agent may not have saved that it took place.
		if earlier.ID.AllocID == p.ID.AllocID && earlier.ID.Task == p.ID.Task && earlier.ID.Attempt > p.ID.Attempt && !w.restoredSince(earlier.startedAt) {
			w.broke(onlyForward, "%s starts after %s", p, earlier)
		}
	}
	if w.ledger.ended[p.ID.AllocID] {
		w.broke(onlyForward, "%s starts after its allocation was reported as released", p)
	}
	for _, other := range w.running() {
		w.checkPair(other, p)
	}
	for _, wanted := range p.Mounts {
		if wanted.TaskPath == volumePath {
			w.checkUse(p, wanted.HostPath)
		}
	}
}

func (w *world) checkPair(old, p *process) {
	sameAlloc, sameTask := old.ID.AllocID == p.ID.AllocID, old.ID.Task == p.ID.Task
	if old.machine == p.machine {
		for _, port := range p.Ports {
			if !sameAlloc && slices.ContainsFunc(old.Ports, func(held model.Port) bool { return held.Value == port.Value }) {
				w.broke(oneHolder, "%s starts on port %d, which %s holds", p, port.Value, old)
			}
		}
		for _, core := range p.Cores {
			if slices.Contains(old.Cores, core) {
				w.broke(oneHolder, "%s starts on core %d, which %s holds", p, core, old)
			}
		}
	}
	if sameTask && (sameAlloc || old.Env["NOMAD_ALLOC_NAME"] == p.Env["NOMAD_ALLOC_NAME"] && !mayOverlap(old, p)) {
		w.broke(oneCopy, "%s starts beside %s", p, old)
	}
	if a := w.ledger.allocs[p.ID.AllocID]; a != nil && a.Previous == old.ID.AllocID && old.ID.Task == poststopTask && old.isFenced() && !mayOverlap(old, p) {
		w.broke(oneCopy, "%s starts beside %s", p, old)
	}
}

// mayOverlap excuses jobs that ask for copies, and copies that were made because a node was
// silent or the servers had gone back to a snapshot.
func mayOverlap(old, p *process) bool {
	lately, j := old.startedAt.Add(-newsTravels), p.record()
	if j.Type == api.JobTypeSystem && old.machine != p.machine || j.Type == api.JobTypeService && j.Canary > 0 {
		return true
	}
	if old.isFenced() {
		return p.machine.w.restoredSince(old.startedAt)
	}
	return old.machine.silenced.since(lately) || p.machine.silenced.since(lately) || p.machine.w.restoredSince(old.startedAt)
}

// isFenced reports whether its client is cut off, and can work, and so must stop it before a replacement starts.
func (p *process) isFenced() bool {
	j, m := p.record(), p.machine
	return j.StopAfter > 0 && j.LostAfter == 0 && !m.cutOffAt.IsZero() && !m.blinded.since(m.cutOffAt)
}

func (w *world) checkOrder(p *process) {
	siblings := w.processes(func(other *process) bool { return other.ID.AllocID == p.ID.AllocID })
	for _, other := range siblings {
		if other.runs() && (p.ID.Task == poststopTask || p.ID.Task == mainTask && other.ID.Task == prestartTask) {
			w.broke(tasksInOrder, "%s starts while %s runs", p, other)
		}
	}
	prepared := slices.ContainsFunc(siblings, func(other *process) bool { return other.ID.Task == prestartTask && other.succeeded })
	if p.ID.Task == mainTask && p.record().Prestart && !prepared {
		w.broke(tasksInOrder, "%s starts, and its prestart task has not succeeded", p)
	}
}

func (w *world) checkUse(p *process, path string) {
	used := p.machine.mounts[path]
	if used == nil {
		w.broke(mountsInOrder, "%s starts with nothing mounted at %s", p, path)
	}
	used.user = p
	for _, m := range w.machines {
		for _, other := range m.mounts {
			live := other != used && other.user != nil && other.user.runs() && !other.severed && !used.severed
			if live && other.volume == used.volume && !used.volume.shared {
				w.broke(oneHolder, "%s starts on single-node volume %s, which %s writes to", p, used.volume.name, other.user)
			}
		}
	}
}

// checkPluginStop lets a plugin go under the mounts of tasks that are meant to
// stay, or it could never be upgraded. A drain means none to stay.
func (w *world) checkPluginStop(p *process) {
	wishedAt, wished := w.ledger.stoppedAt[p.ID.AllocID]
	if !p.plugin.mounts || !p.plugin.answered || wished && time.Since(wishedAt) >= unmountGrace {
		return
	}
	alloc := w.ledger.latest.Alloc(p.ID.AllocID)
	drained := alloc != nil && alloc.Transition.Migrate
	for path, mount := range p.machine.mounts {
		leaving, idleSince := false, mount.madeAt
		if user := mount.user; user != nil {
			leaving, idleSince = !user.askedToEnd.IsZero() && user.askedToEnd.Before(time.Now()), user.endedAt
		}
		if (leaving || drained) && (idleSince.IsZero() || time.Since(idleSince) < unmountGrace) {
			w.broke(pluginsLast, "%s is stopped while %s is mounted for %v", p, path, mount.user)
		}
	}
}

func (w *world) checkExitsAreNoticed() {
	due := time.Now().Add(-exitPatience)
	for _, m := range w.machines {
		for _, p := range m.processes {
			if !p.runs() && !p.noticed && !p.forgotten && p.endedAt.Before(due) && !m.blinded.since(due) {
				w.broke(exitsNoticed, "%s ended %s ago, and its agent has not looked", p, time.Since(p.endedAt))
			}
		}
	}
}
