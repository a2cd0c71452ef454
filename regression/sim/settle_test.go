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
	// maxRedeploys is how often the operator answers a failed deployment with a new release.
	maxRedeploys = 2
)

// await waits until amiss, which runs under the lock, has had nothing to say for a while.
func (w *world) await(what string, stable time.Duration, amiss func() string) {
	w.note("await", "%s", what)
	deadline := time.Now().Add(settleWithin)
	for lastAmiss := time.Now(); time.Since(lastAmiss) <= stable; {
		time.Sleep(sec)
		w.locked(func() {
			if problem := cmp.Or(w.serversAmiss(), amiss()); problem != "" && time.Now().After(deadline) {
				w.broke(settles, "waited %s for %s: %s", settleWithin, what, problem)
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

// recover does only what an operator must: it opens the drained nodes, and follows
// a failed deployment with a new one. The rest is up to the cluster.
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
	redeploys := map[*job]int{}
	w.await("the cluster to settle", staysSettled, func() string {
		for _, j := range o.all() {
			if o.unanswered.Load() == 0 && !j.Stopped && redeploys[j] < maxRedeploys && w.deploymentFailed(j) {
				redeploys[j]++
				o.deploy(j)
			}
		}
		return w.unsettled()
	})
	w.locked(w.checkReplicas)
}

func (w *world) deploymentFailed(j *job) bool {
	stored, d := w.ledger.latest.Job(j.key()), w.ledger.latest.LatestDeployment(j.key())
	return stored != nil && d != nil && d.JobModifyIndex == stored.JobModifyIndex && d.Status == api.DeploymentStatusFailed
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
	wanted := map[string]bool{}
	for _, j := range w.operator.all() {
		for _, slot := range w.slotsOf(j) {
			wanted[slot] = j.Type != api.JobTypeBatch
			if j.Type == api.JobTypeBatch && !w.hasSucceeded(slot) {
				return slot + " has not succeeded"
			}
		}
	}
	for _, m := range w.machines {
		for _, p := range m.processes {
			switch {
			case !p.runs() && !p.forgotten:
				return fmt.Sprint("the driver still has a record of ", p)
			case !p.runs():
			case !wanted[p.slot()]:
				return fmt.Sprint(p, " is not wanted")
			default:
				delete(wanted, p.slot())
			}
		}
	}
	for slot, missing := range wanted {
		if missing {
			return slot + " does not run"
		}
	}
	return ""
}

// A slot names one wanted process: its job, task, index or machine, and release.
func (w *world) slotsOf(j *job) (slots []string) {
	if j.Stopped {
		return nil
	}
	for index := range j.Count {
		if j.Type != api.JobTypeSystem {
			slots = append(slots, fmt.Sprintf("%s/%s %d release %d", j.Name, mainTask, index, j.Release))
			continue
		}
		for _, m := range w.machines {
			slots = append(slots, fmt.Sprintf("%s/%s %s release %d", j.Name, mainTask, m.name, j.Release))
		}
	}
	return slots
}

func (p *process) slot() string {
	place := p.Env["NOMAD_ALLOC_INDEX"]
	if p.Env[envCopies] == copiesPerNode {
		place = p.machine.name
	}
	return fmt.Sprintf("%s/%s %s release %s", p.Owner.JobID, p.ID.Task, place, p.Env[envRelease])
}

func (w *world) hasSucceeded(slot string) bool {
	return slices.ContainsFunc(w.machines, func(m *machine) bool {
		return slices.ContainsFunc(m.processes, func(p *process) bool { return p.succeeded && p.slot() == slot })
	})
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
