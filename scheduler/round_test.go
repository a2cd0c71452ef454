package scheduler_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/scheduler"
)

func TestResultsGoToTheNewestRegistration(t *testing.T) {
	w := newWorld(t, 1)
	w.do("node n1")
	w.do("run web count=3 memory=400 parallel=1")
	w.do("run web priority=60")
	newest := w.index
	w.do("run system type=system")
	w.schedule()
	view := w.store.View()

	var blocked *model.Evaluation
	for _, eval := range view.BlockedEvals() {
		must.Nil(t, blocked)
		blocked = eval
	}
	registration := view.Eval(blocked.PreviousEval)
	must.Eq(t, newest, registration.CreateIndex)
	must.Len(t, 2, view.AllocsByJob(jobKey("web")))
	for _, alloc := range view.AllocsByJob(jobKey("web")) {
		must.Eq(t, registration.ID, alloc.EvalID)
		must.Eq(t, registration.DeploymentID, alloc.DeploymentID)
	}
	for _, eval := range view.EvalsByJob(jobKey("web")) {
		must.Eq(t, map[string]int{"g": 1}, eval.QueuedAllocations)
		must.Eq(t, 400, *eval.FailedTGAllocs["g"].ResourcesExhausted["t"].MemoryMB)
		if eval.ID != blocked.ID {
			must.Eq(t, api.EvalStatusComplete, eval.Status)
			must.Eq(t, blocked.ID, eval.BlockedEval)
			must.Eq(t, view.LatestDeployment(jobKey("web")).ID, eval.DeploymentID)
		}
	}
	must.Nil(t, scheduler.NewRound(view, w.now, w.random).Evaluate(jobKey("web"), view.BlockedEvals()))
}

func TestARoundIsRepeatableAndLeavesItsSnapshotAlone(t *testing.T) {
	w := newWorld(t, 1)
	w.play("node n1 n2 n3 dynamic_ports=1000\nrun a b count=5 parallel=2\n  group: network { port \"http\" {} }")
	w.do("run a b code=2 count=30")
	w.do("run c type=system")
	view := w.store.View()
	snapshot := func() string {
		return model.Hash([]any{w.allocs(), view.PendingEvals(), view.Nodes(), view.Usage("n1"), view.ActiveDeployments(), view.Job(jobKey("a"))})
	}
	plans := func() string {
		w.random = rand.New(rand.NewPCG(7, 7))
		return model.Hash(w.round(view, view.PendingEvals()))
	}
	before := snapshot()
	must.Eq(t, plans(), plans())
	must.Eq(t, before, snapshot())
}

func TestSamplingFindsTheLastRoomInALargeCluster(t *testing.T) {
	w := newWorld(t, 1)
	for i := range 400 {
		w.do(fmt.Sprintf("node n%d max_allocs=1", i))
	}
	for i := range 10 {
		w.do(fmt.Sprintf("run job%d count=40", i))
	}
	w.schedule()
	w.check()
	must.Len(t, 400, w.allocIDs)
}

func BenchmarkRound(b *testing.B) {
	const ports = "\n group: network { port \"http\" {} }"
	for _, c := range []struct {
		name               string
		nodes, jobs, count int
		more               string
	}{
		{"2k-allocs-10-nodes", 10, 100, 20, ""},
		{"2k-allocs-10-nodes-ports", 10, 100, 20, ports},
		{"100k-allocs-10k-nodes-small-jobs", 10_000, 5000, 20, ""},
		{"100k-allocs-10k-nodes-large-jobs", 10_000, 10, 10_000, ports},
		{"100k-allocs-10k-nodes-spread", 10_000, 100, 1000, "\n group: spread { attribute = \"${meta.rack}\" }"},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := newWorld(b, 1)
			for i := range c.nodes {
				w.do(fmt.Sprintf("node n%d cpu=100000 memory=100000 dynamic_ports=12000 meta.rack=r%d", i, i%50))
			}
			for i := range c.jobs {
				w.do(fmt.Sprintf("run job%d parallel=1 count=%d%s", i, c.count, c.more))
			}
			view := w.store.View()
			due := view.PendingEvals()
			b.ReportAllocs()
			for b.Loop() {
				placed := 0
				for _, plan := range w.round(view, due) {
					placed += len(plan.Place)
				}
				must.Eq(b, c.jobs*c.count, placed)
			}
		})
	}
}
