package sim

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// ledger is what the servers' state has been seen to hold.
type ledger struct {
	// latest is the newest state of any server. The world's lock makes it one goroutine's.
	latest *state.View
	// first holds, by index, the first state seen there and its store.
	first map[uint64]replicaView
	// stoppedAt is when each allocation ceased to be wanted, and ended holds those whose release was reported.
	stoppedAt map[string]time.Time
	ended     map[string]bool
	// allocs holds each allocation as it was last seen, also once it is collected.
	allocs map[string]*model.Allocation
	// forced holds the allocations that were moved without regard to max_parallel.
	forced map[string]bool
	// reverts holds the versions that auto_revert has made.
	reverts map[model.VersionKey]bool
	// oneClosed is when a node was closed to new work, and twoClosed when several were.
	oneClosed, twoClosed spells
}

type replicaView struct {
	store *state.Store
	view  *state.View
}

func newLedger() ledger {
	return ledger{
		latest: state.New().View(), first: map[uint64]replicaView{}, stoppedAt: map[string]time.Time{}, ended: map[string]bool{},
		allocs: map[string]*model.Allocation{}, forced: map[string]bool{}, reverts: map[model.VersionKey]bool{},
	}
}

// watchState checks each state that is newer than all before it.
func (w *world) watchState(ctx context.Context, store *state.Store) {
	for {
		view := store.Watch()
		// Reading from the tables is what watches them.
		view.Nodes()
		for range view.AllocsByPrefix("") {
			break
		}
		for range view.EvalsByPrefix("") {
			break
		}
		view.ActiveDeployments()
		w.locked(func() { w.see(store, view.Unwatched()) })
		if view.Wait(ctx) != nil {
			return
		}
	}
}

func (w *world) see(store *state.Store, view *state.View) {
	if before := w.ledger.latest; view.AppliedIndex() > before.AppliedIndex() {
		w.ledger.latest, w.ledger.first[view.AppliedIndex()] = view, replicaView{store, view}
		w.followNodes(view)
		w.followAllocs(before, view)
		if !w.restoring {
			w.followJobs(before, view)
			w.checkAllocsMoveOn(before, view)
			w.checkOthersMoveOn(before, view)
		}
		w.checkCounts(view)
	}
}

// checkReplicas compares each server with the one that first came as far, which
// may be its own earlier run.
func (w *world) checkReplicas() {
	for _, s := range w.servers {
		agent := s.agent.Load()
		if agent == nil {
			continue
		}
		view := agent.Store().View()
		w.see(agent.Store(), view)
		first, seen := w.ledger.first[view.AppliedIndex()]
		if !seen || first.store == agent.Store() {
			continue
		}
		if w.hash(first.view) != w.hash(view) {
			w.broke(replicasAlike, "%s differs at index %d:\n%s", s.name, view.AppliedIndex(), firstDifference(first.view, view))
		}
		w.note("replica", "%s hashes alike at index %d", s.name, view.AppliedIndex())
	}
}

func (w *world) hash(view *state.View) string {
	sum := sha256.New()
	if err := view.Save(sum); err != nil {
		w.broke(replicasAlike, "cannot save a state: %v", err)
	}
	return string(sum.Sum(nil))
}

func firstDifference(a, b *state.View) string {
	var textA, textB strings.Builder
	_, _ = a.Save(&textA), b.Save(&textB)
	linesA, linesB := strings.Split(textA.String(), "\n"), strings.Split(textB.String(), "\n")
	i := 0
	for i < min(len(linesA), len(linesB))-1 && linesA[i] == linesB[i] {
		i++
	}
	return linesA[i] + "\n" + linesB[i]
}

func describeAlloc(a *model.Allocation) string {
	text := fmt.Sprintf("%s %s v%d on %s: %s/%s", model.ShortID(a.ID), a.Name(), a.Job.Version, a.NodeName, a.Desired, a.ClientStatus())
	if a.DesiredDescription != "" {
		text += " (" + a.DesiredDescription + ")"
	}
	if reason := a.WaitingFor(); reason != "" {
		text += ", waiting for " + reason
	}
	return text
}

func (w *world) checkAllocsMoveOn(before, after *state.View) {
	for now := range after.AllocsByPrefix("") {
		was := before.Alloc(now.ID)
		if was == now {
			continue
		}
		if was == nil || was.Desired != now.Desired || was.ClientStatus() != now.ClientStatus() {
			w.note("alloc", "%s", describeAlloc(now))
		}
		if _, known := w.ledger.stoppedAt[now.ID]; !known && !now.Wanted() {
			w.ledger.stoppedAt[now.ID] = time.Now()
		}
		if !now.MayRun() {
			w.ledger.ended[now.ID] = true
			if i := slices.IndexFunc(w.running(), func(p *process) bool { return p.ID.AllocID == now.ID }); i >= 0 {
				w.broke(onlyForward, "%s runs, and the servers take it for ended", w.running()[i])
			}
		}
		_, stopped := w.ledger.stoppedAt[now.ID]
		was = cmp.Or(was, now)
		if stopped && now.Wanted() || w.ledger.ended[now.ID] && now.MayRun() || was.Released() && !now.Released() ||
			was.Assigned() && !now.Assigned() || now.Observed.Seq < was.Observed.Seq || now.JobModifyIndex < was.JobModifyIndex {
			w.broke(onlyForward, "%s has become %s", describeAlloc(was), describeAlloc(now))
		}
	}
}

func (w *world) checkOthersMoveOn(before, after *state.View) {
	for _, now := range after.Nodes() {
		if was := before.Node(now.ID); was == nil || was.Status != now.Status || (was.Drain == nil) != (now.Drain == nil) {
			w.note("node", "%s is %s, draining %t", now.Name, now.Status, now.Drain != nil)
		}
	}
	for now := range after.DeploymentsByPrefix("") {
		if was := before.Deployment(now.ID); was != nil && was.Status != now.Status {
			if w.note("rollout", "%s v%d: %s", now.JobID, now.JobVersion, now.StatusDescription); !was.Active() {
				w.broke(onlyForward, "a deployment of %s was %s, and is %s", now.JobID, was.Status, now.Status)
			}
			w.checkVerdict(before, now)
		}
	}
	for _, now := range slices.Concat(after.PendingEvals(), after.BlockedEvals()) {
		if was := before.Eval(now.ID); was != nil && !model.EvalIsOpen(was) {
			w.broke(onlyForward, "an evaluation of %s was %s, and is %s", now.JobID, was.Status, now.Status)
		}
	}
	for now := range after.JobsByPrefix(api.DefaultNamespace, "") {
		if was := before.Job(now.JobKey); was != nil && was.CreateIndex == now.CreateIndex && now.Version < was.Version {
			w.broke(onlyForward, "job %s went from version %d to %d", now.ID, was.Version, now.Version)
		}
	}
}

// checkCounts adds up anew, without the store's help, what the store keeps in step.
func (w *world) checkCounts(view *state.View) {
	for job := range view.JobsByPrefix(api.DefaultNamespace, "") {
		counted := map[string]int{}
		for _, a := range view.AllocsByJob(job.JobKey) {
			if a.Job.CreateIndex == job.CreateIndex {
				counted[a.ClientStatus()]++
			}
		}
		stored := map[string]int{}
		for _, group := range view.JobSummary(job.JobKey).Groups {
			stored[api.AllocClientStatusPending] += group.Starting
			stored[api.AllocClientStatusRunning] += group.Running
			stored[api.AllocClientStatusComplete] += group.Complete
			stored[api.AllocClientStatusFailed] += group.Failed
			stored[api.AllocClientStatusLost] += group.Lost
			stored[api.AllocClientStatusUnknown] += group.Unknown
		}
		if maps.DeleteFunc(stored, func(_ string, count int) bool { return count == 0 }); !maps.Equal(stored, counted) {
			w.broke(countsMatch, "the summary of %s is %v, and its allocations are %v", job.ID, stored, counted)
		}
	}
	for _, node := range view.Nodes() {
		var counted model.Usage
		for _, a := range view.AllocsByNode(node.ID) {
			if a.HoldsResources() {
				counted.Add(&a.Resources)
			}
		}
		sums := func(u *model.Usage) [5]int64 {
			return [...]int64{u.Amounts[model.AllocSlots], u.Amounts[model.CPUMHz], u.Amounts[model.MemoryMB], int64(len(u.Tokens[model.TokenCore])), int64(len(u.Tokens[model.TokenPort]))}
		}
		if stored := view.Usage(node.ID); sums(stored) != sums(&counted) {
			w.broke(countsMatch, "the usage of %s is %+v, and its allocations hold %+v", node.Name, *stored, counted)
		}
		for _, claim := range view.CSIClaimsByNode(node.ID) {
			if a := view.Alloc(claim.AllocID); (a == nil || a.Released()) != (claim.Stage == model.ClaimAbandoned) {
				w.broke(countsMatch, "the claim of %s on %s is %s, unlike the allocation", claim.Holder(), claim.Volume.ID, claim.Stage)
			}
		}
	}
}

// describe sets the truth beside the servers' state, for the end of a trace.
func (w *world) describe() string {
	var out strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&out, format+"\n", args...) }
	line("The truth:")
	for _, m := range w.machines {
		for _, p := range m.running() {
			line("  process %s", p)
		}
		for path, mount := range m.mounts {
			line("  mount %s, severed %t", strings.TrimPrefix(path, w.dir), mount.severed)
		}
	}
	for _, v := range w.volumes {
		if len(v.attached) > 0 {
			line("  volume %s is attached to %v", v.name, slices.Sorted(maps.Keys(v.attached)))
		}
	}
	view := w.ledger.latest
	line("The servers' state at index %d:", view.AppliedIndex())
	for _, node := range view.Nodes() {
		line("  node %s (%s) is %s, draining %t, ineligible %t", node.Name, model.ShortID(node.ID), node.Status, node.Drain != nil, node.Ineligible)
		for _, a := range view.AllocsByNode(node.ID) {
			if a.MayRun() {
				line("    %s", describeAlloc(a))
			}
		}
		for _, claim := range view.CSIClaimsByNode(node.ID) {
			line("    claim on %s by %s is %s", claim.Volume.ID, claim.Holder(), claim.Stage)
		}
		for _, attachment := range view.CSIAttachmentsByNode(node.ID) {
			line("    volume %s is %s %s", attachment.Volume.ID, attachment.Stage, attachment.Trouble)
		}
	}
	for _, d := range view.ActiveDeployments() {
		line("  deployment of %s v%d: %s, %+v", d.JobID, d.JobVersion, d.StatusDescription, d.Groups)
	}
	for _, eval := range slices.Concat(view.PendingEvals(), view.BlockedEvals()) {
		line("  evaluation of %s is %s: %s", eval.JobID, eval.Status, eval.TriggeredBy)
	}
	return out.String()
}
