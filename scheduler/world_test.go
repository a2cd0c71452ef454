package scheduler_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/scheduler"
)

// world is a real state store with a scheduler, and a clock that stands still.
type world struct {
	t      testing.TB
	store  *state.Store
	index  uint64
	now    time.Time
	random *rand.Rand

	// jobs holds the settings that each job was last given.
	jobs map[string]settings
	// allocIDs are in order of creation. Scenarios call them a1, a2 and so on.
	allocIDs []string
	out      strings.Builder
}

func newWorld(t testing.TB, seed uint64) *world { return newWorldAt(t, seed, model.LatestVersion) }

func newWorldAt(t testing.TB, seed uint64, version model.ClusterVersion) *world {
	w := &world{
		t: t, store: state.New(), jobs: map[string]settings{},
		now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), random: rand.New(rand.NewPCG(seed, 1)),
	}
	w.apply(&model.InitCluster{Scheduler: api.SchedulerConfiguration{PreemptionConfig: api.PreemptionConfig{SystemSchedulerEnabled: true}}})
	if version > model.FirstVersion {
		w.apply(&model.SetClusterVersion{Version: version})
	}
	return w
}

// try encodes the command as raft would, so that nothing is shared by accident.
func (w *world) try(cmd model.Command) (model.Outcome, error) {
	w.index++
	entry, err := model.EncodeCommand(model.Stamp{Time: w.now, Seed: strconv.FormatUint(w.index, 10)}, cmd)
	must.NoError(w.t, err)
	stamp, cmd, err := model.DecodeCommand(entry)
	must.NoError(w.t, err)
	return w.store.Apply(w.index, stamp, cmd)
}

func (w *world) apply(cmd model.Command) {
	w.t.Helper()
	outcome, err := w.try(cmd)
	must.NoError(w.t, err)
	must.Zero(w.t, outcome.Refused, must.Sprint("plans were refused"))
}

func (w *world) printf(format string, args ...any) { fmt.Fprintf(&w.out, format+"\n", args...) }

// jobKey reads "ID" or "ID@NAMESPACE".
func jobKey(name string) model.JobKey {
	id, namespace, _ := strings.Cut(name, "@")
	return model.JobKey{Namespace: cmp.Or(namespace, api.DefaultNamespace), ID: id}
}

func (w *world) nameOf(allocID string) string {
	return fmt.Sprintf("a%d", slices.Index(w.allocIDs, allocID)+1)
}

func (w *world) allocs() []*model.Allocation {
	view := w.store.View()
	var allocs []*model.Allocation
	for _, id := range w.allocIDs {
		if alloc := view.Alloc(id); alloc != nil {
			allocs = append(allocs, alloc)
		}
	}
	return allocs
}

// schedule does what the leader does, until nothing is due. It retries blocked
// evaluations every time, so it only ends if a retry in vain makes no plan.
func (w *world) schedule() {
	for range 20 {
		view := w.store.View()
		due := slices.DeleteFunc(view.PendingEvals(), func(eval *model.Evaluation) bool { return eval.WaitUntil.After(w.now) })
		plans := w.round(view, append(due, view.BlockedEvals()...))
		if len(plans) == 0 {
			return
		}
		for _, plan := range plans {
			for _, alloc := range plan.Place {
				w.allocIDs = append(w.allocIDs, alloc.ID)
			}
			w.printPlan(view, plan)
		}
		must.LessEq(w.t, view.ClusterVersion(), model.Requires(&model.CommitPlans{Plans: plans}).Version)
		w.apply(&model.CommitPlans{Plans: plans})
	}
	w.t.Fatalf("the scheduler does not come to rest:\n%s", w.out.String())
}

func (w *world) round(view *state.View, due []*model.Evaluation) (plans []*model.Plan) {
	byJob := map[string][]*model.Evaluation{}
	for _, eval := range due {
		name := eval.JobID + when(eval.Namespace != api.DefaultNamespace, "@%s", eval.Namespace)
		byJob[name] = append(byJob[name], eval)
	}
	round := scheduler.NewRound(view, w.now, w.random)
	for _, id := range slices.SortedFunc(maps.Keys(byJob), func(a, b string) int {
		return cmp.Or(cmp.Compare(byJob[b][0].Priority, byJob[a][0].Priority), cmp.Compare(a, b))
	}) {
		if plan := round.Evaluate(jobKey(id), byJob[id]); plan != nil {
			plans = append(plans, plan)
		}
	}
	return plans
}

// check holds the world, once at rest, to what must always be true.
func (w *world) check() {
	view := w.store.View()
	for _, node := range view.Nodes() {
		w.checkNode(view, node)
	}
	for id := range w.jobs {
		if job := view.Job(jobKey(id)); job != nil {
			w.checkJob(view, job)
		}
	}
}

func (w *world) require(holds bool, format string, args ...any) {
	w.t.Helper()
	if !holds {
		w.t.Fatalf("%s, after:\n%s", fmt.Sprintf(format, args...), w.out.String())
	}
}

func (w *world) checkNode(view *state.View, node *model.Node) {
	var started model.Usage
	ports := map[model.HostPort]bool{}
	for _, alloc := range view.AllocsByNode(node.ID) {
		for _, id := range alloc.Awaits {
			w.require(!view.Alloc(id).Wanted(), "%s awaits %s, which is wanted", w.nameOf(alloc.ID), w.nameOf(id))
		}
		if !alloc.Assigned() || !alloc.HoldsResources() {
			continue
		}
		started.Add(&alloc.Resources)
		for _, port := range alloc.Resources.Ports {
			w.require(port.Static || port.Value >= node.MinDynamicPort && port.Value <= node.MaxDynamicPort, "port %d is out of range", port.Value)
			if !port.Shared {
				w.require(!ports[port.HostPort()] && !slices.Contains(node.ReservedPorts, port.Value), "port %v of %s is taken twice", port.HostPort(), node.ID)
				ports[port.HostPort()] = true
			}
		}
	}
	cores := slices.Clone(node.Reserved.Cores)
	for _, token := range started.Tokens[model.TokenCore] {
		cores = append(cores, uint16(token.Number))
	}
	slices.Sort(cores)
	w.require(len(cores) == len(slices.Compact(cores)), "a core of %s is taken twice", node.ID)
	w.require(started.Amounts[model.CPUMHz]+node.Reserved.CPU <= node.Total.CPU &&
		started.Amounts[model.MemoryMB]+node.Reserved.MemoryMB <= node.Total.MemoryMB &&
		started.Amounts[model.DiskMB]+node.Reserved.DiskMB <= node.Total.DiskMB &&
		(node.MaxAllocs == 0 || started.Amounts[model.AllocSlots] <= int64(node.MaxAllocs)), "%s is over-committed: %+v", node.ID, started)
}

func (w *world) checkJob(view *state.View, job *model.Job) {
	blocked, queued := 0, 0
	for _, eval := range view.EvalsByJob(job.JobKey) {
		if eval.Status == api.EvalStatusBlocked {
			blocked++
		}
	}
	for _, group := range view.JobSummary(job.JobKey).Groups {
		queued += group.Queued
	}
	w.require(blocked == min(queued, 1), "%s has %d queued and %d blocked evaluations", job.ID, queued, blocked)

	filled := map[string]bool{}
	for _, alloc := range view.AllocsByJob(job.JobKey) {
		name := alloc.Name()
		if job.RunsOnEveryNode() {
			name += alloc.NodeID
		} else if alloc.Canary || alloc.Disconnected() || awaitsReturnGrace(view, alloc) {
			continue
		}
		if alloc.Wanted() && !alloc.Released() {
			w.require(!filled[name], "%s runs twice", name)
			filled[name] = true
		}
	}

	again := model.NewEvaluation("again", job, model.TriggerDeployment)
	plan := scheduler.NewRound(view, w.now, rand.New(rand.NewPCG(1, 1))).Evaluate(job.JobKey, []*model.Evaluation{again})
	changes := len(plan.EndDeployments) + len(plan.Stop) + len(plan.Update) + len(plan.Followups) + len(plan.Place)
	for _, eval := range plan.Evals {
		if eval.ID != again.ID && (eval.Status != api.EvalStatusBlocked || view.Eval(eval.ID) == nil) {
			changes++
		}
	}
	if changes > 0 || plan.Deployment != nil {
		w.printPlan(view, plan)
		w.require(false, "a second evaluation of %s is not a no-op", job.ID)
	}
}

// awaitsReturnGrace is true of an original that runs beside its stand-in until a delayed evaluation.
func awaitsReturnGrace(view *state.View, alloc *model.Allocation) bool {
	eval := view.Eval(alloc.FollowupEvalID)
	return alloc.Next != "" && eval != nil && eval.Status == api.EvalStatusPending
}
