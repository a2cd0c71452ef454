package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const (
	settleWithin = 6 * time.Minute
	// staysSettled is longer than a node's lease and any reschedule delay.
	staysSettled = 16 * sec
	// maxRedeploys is how often the operator submits a new release of a job that cannot come right.
	maxRedeploys = 3
	// outOfTries is how long the operator waits for a job whose tries a fault may have used up.
	outOfTries = 30 * sec
)

// await waits until amiss, which runs under the lock, has had nothing to say for a while.
func (w *world) await(what string, stable time.Duration, amiss func() string) {
	w.awaitOr(settles, what, stable, amiss)
}

func (w *world) awaitOr(breaks invariant, what string, stable time.Duration, amiss func() string) {
	w.note("await", "%s", what)
	deadline := time.Now().Add(settleWithin)
	for lastAmiss := time.Now(); time.Since(lastAmiss) <= stable; {
		time.Sleep(sec)
		w.locked(func() {
			if problem := cmp.Or(w.serversAmiss(), amiss()); problem != "" && time.Now().After(deadline) {
				w.broke(breaks, "waited %s for %s: %s", settleWithin, what, problem)
			} else if problem != "" {
				lastAmiss = time.Now().Add(sec)
			}
		})
	}
}

func (w *world) serversAmiss() string {
	if w.operator.unanswered.Load() > 0 {
		return "a request is unanswered"
	}
	for _, s := range w.servers {
		store := s.agent.Load().Store()
		view := store.View()
		if w.see(store, view); view.AppliedIndex() != w.ledger.latest.AppliedIndex() {
			return s.name + " is behind"
		}
	}
	return ""
}

// recover does only what an operator must: it opens the drained nodes, promotes canaries, and
// submits a good release where the last one cannot succeed. The rest is up to the cluster.
func (w *world) recover() {
	o := w.operator
	w.await("the drains to end", 0, func() string {
		if draining := w.ledger.latest.DrainingNodes(); len(draining) > 0 {
			return draining[0].Name + " is draining"
		}
		return ""
	})
	for _, m := range w.machines {
		o.drain(m, nil)
	}
	redeploys, fineAt := map[*job]int{}, map[*job]time.Time{}
	w.await("the cluster to settle", staysSettled, func() string {
		for _, j := range o.all() {
			if fineAt[j].IsZero() || w.jobAmiss(j) == "" {
				fineAt[j] = time.Now()
			}
			switch {
			case o.unanswered.Load() > 0 || j.Stopped:
			case w.awaitsOperator(j):
				o.promote(j)
			case redeploys[j] < maxRedeploys && w.needsRelease(j, time.Since(fineAt[j])):
				redeploys[j], fineAt[j] = redeploys[j]+1, time.Now()
				o.deploy(j)
			}
		}
		return w.unsettled()
	})
	w.locked(w.checkReplicas)
}

// awaitsOperator reports whether the job has canaries that are ready for a manual promotion.
func (w *world) awaitsOperator(j *job) bool {
	d := w.ledger.latest.LatestDeployment(j.key())
	return d != nil && !w.isRevert(d) && w.awaitsPromotion(d)
}

// needsRelease reports whether the job cannot come right by itself.
func (w *world) needsRelease(j *job, amissFor time.Duration) bool {
	stored, d := w.ledger.latest.Job(j.key()), w.ledger.latest.LatestDeployment(j.key())
	switch {
	case stored == nil || d == nil || d.JobModifyIndex != stored.JobModifyIndex:
	case d.Active():
		return false
	case d.Status == api.DeploymentStatusFailed:
		return true
	}
	if stored != nil {
		if release, _ := releaseOf(stored); release != j.Release {
			return true
		}
		all := w.ledger.latest.DeploymentsByJob(j.key())
		if j.AutoRevert && w.record(j.Name).countByRun && len(all) > 1 && all[1].Status == api.DeploymentStatusFailed && stored.Group(groupName).Count != j.Count {
			return true
		}
	}
	return j.Flaw != "" || j.Heavy || j.Tries > 0 && (w.record(j.Name).hurt || j.usesCSI()) && amissFor > outOfTries
}

// dismantle stops everything, after which nothing may be left anywhere.
func (w *world) dismantle() {
	o := w.operator
	for _, j := range o.jobs {
		o.stop(j, true)
	}
	w.await("the jobs to be gone", 0, w.unsettled)
	for _, j := range o.jobs {
		o.deleteVolumes(j)
	}
	for _, j := range o.plugins {
		o.stop(j, true)
	}
	w.await("the plugins to be gone", 0, func() string {
		for name := range w.volumes {
			return "volume " + name + " exists"
		}
		return w.unsettled()
	})
	w.checkNothingIsLeft()
	// A start from the snapshot and the log must give the same state.
	w.servers[0].crash()
	w.servers[0].start()
	w.await("a server to start again", 0, w.unsettled)
	w.locked(w.checkReplicas)
}

func (w *world) unsettled() string {
	return cmp.Or(w.processesAmiss(), w.storageAmiss(), w.stateAmiss())
}

// processesAmiss holds the processes against the operator's wishes, and asks the servers nothing.
func (w *world) processesAmiss() string {
	for _, p := range w.processes(func(p *process) bool { return p.runs() || !p.forgotten }) {
		if !p.runs() {
			return fmt.Sprint("the driver still has a record of ", p)
		} else if !slices.ContainsFunc(w.operator.all(), func(j *job) bool { return j.Name == p.Owner.JobID }) {
			return fmt.Sprint(p, " is not wanted")
		}
	}
	for _, j := range w.operator.all() {
		if problem := w.jobAmiss(j); problem != "" {
			return problem
		}
	}
	return ""
}

func (w *world) jobAmiss(j *job) string {
	wanted := w.slotsOf(j)
	for _, p := range w.processes(func(p *process) bool { return p.Owner.JobID == j.Name }) {
		switch {
		case j.Type == api.JobTypeBatch && p.succeeded:
			delete(wanted, p.slot())
		case !p.runs():
		case j.Type == api.JobTypeBatch || wanted[p.slot()] == 0:
			return fmt.Sprint(p, " is not wanted")
		default:
			wanted[p.slot()]--
		}
	}
	for slot, missing := range wanted {
		if missing > 0 && j.Type == api.JobTypeBatch {
			return slot.String() + " has not succeeded"
		} else if missing > 0 {
			return slot.String() + " does not run"
		}
	}
	if !j.Stopped && (j.Flaw != "" || j.Heavy) {
		return j.Name + " needs a good release"
	}
	return ""
}

// A slot names processes that stand for each other. Its place is a system job's machine or a batch job's index.
type slot struct{ job, group, task, place, release string }

func (s slot) String() string {
	return fmt.Sprintf("%s.%s[%s]/%s release %s", s.job, s.group, s.place, s.task, s.release)
}

// slotsOf says how many processes each slot should have.
func (w *world) slotsOf(j *job) map[slot]int {
	slots, tasks := map[slot]int{}, []string{mainTask}
	if j.Stopped {
		return slots
	} else if j.Sidecar && j.Type != api.JobTypeBatch {
		tasks = append(tasks, sidecarTask)
	}
	for group, count := range j.counts() {
		if j.Type == api.JobTypeSystem {
			count *= len(w.machines)
		}
		for nth := range count {
			place := ""
			switch j.Type {
			case api.JobTypeSystem:
				place = w.machines[nth].name
			case api.JobTypeBatch:
				place = fmt.Sprint(nth)
			}
			for _, task := range tasks {
				slots[slot{j.Name, group, task, place, fmt.Sprint(j.Release)}]++
			}
		}
	}
	return slots
}

func (p *process) slot() slot {
	s := slot{job: p.Owner.JobID, group: p.Owner.Group, task: p.ID.Task, release: p.Env[envRelease]}
	switch p.record().Type {
	case api.JobTypeSystem:
		s.place = p.machine.name
	case api.JobTypeBatch:
		s.place = p.Env["NOMAD_ALLOC_INDEX"]
	}
	return s
}

// storageAmiss wants each mount used, each staging published and each attachment staged.
func (w *world) storageAmiss() string {
	for _, m := range w.machines {
		used := map[*volume]bool{}
		for path, mount := range m.mounts {
			if mount.user == nil || !mount.user.runs() {
				return path + " is mounted for nobody"
			} else if mount.severed {
				return fmt.Sprint(mount.user, " runs on a mount that its volume was detached under")
			}
			used[mount.volume] = true
		}
		for path, mount := range m.staged {
			if !used[mount.volume] {
				return path + " is staged for nobody"
			}
		}
		for _, v := range w.volumes {
			if v.attached[m.name] && !used[v] {
				return fmt.Sprintf("volume %s is attached to %s for nobody", v.name, m.name)
			}
		}
	}
	return ""
}

// stateAmiss holds what the servers say against the truth.
func (w *world) stateAmiss() string {
	view, runs := w.ledger.latest, map[string]bool{}
	for _, p := range w.running() {
		if runs[p.ID.AllocID] = true; view.Alloc(p.ID.AllocID) == nil {
			return fmt.Sprint("the servers do not know of ", p)
		}
	}
	for a := range view.AllocsByPrefix("") {
		if runs[a.ID] && (!a.Wanted() || a.ClientStatus() != api.AllocClientStatusRunning) || !runs[a.ID] && a.MayRun() {
			return fmt.Sprintf("%s, and it runs: %t", describeAlloc(a), runs[a.ID])
		}
	}
	for _, m := range w.machines {
		if node := view.Node(m.nodeID); node == nil || !node.Ready() {
			return m.name + " is not ready"
		}
		if claims := view.CSIClaimsByNode(m.nodeID); len(claims) != len(m.mounts) {
			return fmt.Sprintf("%s has %d claims and %d mounts", m.name, len(claims), len(m.mounts))
		}
		for _, attachment := range view.CSIAttachmentsByNode(m.nodeID) {
			if v := w.volumes[attachment.Volume.ID]; attachment.Stage != model.Attached || v == nil || !v.attached[m.name] {
				return fmt.Sprintf("the servers take volume %s for %s on %s", attachment.Volume.ID, attachment.Stage, m.name)
			}
		}
	}
	if active := view.ActiveDeployments(); len(active) > 0 {
		return "a deployment of " + active[0].JobID + " is under way"
	}
	if blocked := view.BlockedEvals(); len(blocked) > 0 {
		return "an evaluation of " + blocked[0].JobID + " is blocked"
	}
	return ""
}
