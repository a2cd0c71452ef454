package sim

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// The checks in this file need the world's lock.

// verdictPatience is how long a deployment may stand still once all that decides it is known.
const verdictPatience = 10 * sec

// checkVerdict judges a deployment whose status has just changed. Only a failed one is ever reverted.
func (w *world) checkVerdict(before *state.View, d *model.Deployment) {
	version, r := before.JobVersion(d.JobKey(), d.JobVersion), w.record(d.JobID)
	if d.Status != api.DeploymentStatusFailed || version == nil || r.usesCSI() {
		return
	}
	release, bad := releaseOf(version)
	lately := d.CreateTime.Add(-aftermath)
	crashed := slices.ContainsFunc(w.processes(func(p *process) bool { return p.Owner.JobID == d.JobID }), func(p *process) bool {
		return p.crashed && (r.Tries > 0 || p.endedAt.After(lately))
	})
	noRoom := w.ledger.twoClosed.since(d.CreateTime) || r.needsEveryNode() && w.ledger.oneClosed.since(d.CreateTime)
	// The progress deadline leaves time for one allocation to begin again.
	hindered := r.moves[d.ID] > 1 || r.Tries > 0 && r.hurt
	if bad == "" && !crashed && !noRoom && !hindered && !w.disturbedSince(d.CreateTime) {
		w.broke(goodIsKept, "release %d of %s job %s is good and met no fault: %s", release, r.Type, d.JobID, d.StatusDescription)
	}
}

// awaitsPromotion reports whether only a manual promotion is missing.
func (w *world) awaitsPromotion(d *model.Deployment) (awaits bool) {
	for name, group := range d.Groups {
		if !d.Active() || !group.AwaitsPromotion() || group.AutoPromote {
			continue
		}
		canaries := slices.DeleteFunc(w.ledger.latest.AllocsByDeployment(d), func(a *model.Allocation) bool { return a.GroupName != name || !a.Canary })
		if awaits = model.CountHealthy(canaries) >= group.DesiredCanaries; !awaits {
			return false
		}
	}
	return awaits
}

func (w *world) checkDeploymentsMoveOn() {
	due := time.Now().Add(-verdictPatience)
	if w.disturbedSince(due) {
		return
	}
	for _, d := range w.ledger.latest.ActiveDeployments() {
		if w.isRevert(d) && w.awaitsPromotion(d) && d.ModifyTime.Before(due) {
			w.broke(waitsEnd, "the revert of %s waits for a promotion by hand", d.JobID)
		}
		for _, a := range w.ledger.latest.AllocsByDeployment(d) {
			wasHealthy := a.Health() != nil && a.Health().Healthy
			if w.record(d.JobID).Tries == 1 && a.Failed() && a.Wanted() && !wasHealthy && a.ModifyTime.Before(due) {
				w.broke(waitsEnd, "the deployment of %s goes on, though %s may not be replaced", d.JobID, describeAlloc(a))
			}
		}
	}
}
