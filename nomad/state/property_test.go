package state_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	. "github.com/drover/drover/nomad/state/statetest"
)

func TestRandomCommandsKeepTheInvariants(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := New(t)
			random := rand.New(rand.NewPCG(seed, 0))
			var midway string
			var midwayIndex int
			for step := range 200 {
				before := w.View()
				w.Now = w.Now.Add(time.Second)
				act(w, random)
				checkCounts(t, w.View())
				checkOnlyForward(t, before, w.View())
				if step == 100 {
					midway, midwayIndex = saved(t, w.Store), len(w.Log)
				}
			}

			replica := state.New()
			must.NoError(t, replica.Restore(strings.NewReader(midway)))
			for i := midwayIndex; i < len(w.Log); i++ {
				stamp, cmd, err := model.DecodeCommand(w.Log[i])
				must.NoError(t, err)
				// A command that failed the first time fails again.
				_, _ = replica.Apply(uint64(i+1), stamp, cmd)
			}
			must.Eq(t, saved(t, w.Store), saved(t, replica))
		})
	}
}

func pick[T any](random *rand.Rand, list ...T) T { return list[random.IntN(len(list))] }

// act applies one command, which need not make sense in the present state.
func act(w *World, random *rand.Rand) {
	view := w.View()
	name, node := pick(random, "a", "b", "a/child"), pick(random, "n1", "n2")
	job := view.Job(Key(name))
	allocID := "none"
	if all := slices.Collect(view.AllocsByPrefix("")); len(all) > 0 {
		allocID = pick(random, all...).ID
	}

	var cmd model.Command
	switch n := random.IntN(20); {
	case n < 3:
		spec := Spec(name, api.JobTypeBatch, random.IntN(3))
		spec.TaskGroups[0].Disconnect = &api.DisconnectStrategy{LostAfter: new(time.Duration(random.IntN(2)) * time.Hour)}
		register := w.Registration(spec)
		if name == "a/child" {
			register.Spec.ParentID = new("a")
		}
		cmd = register
	case n < 5:
		cmd = &model.RegisterNode{Facts: Facts(node)}
	case n < 9 && job != nil:
		alloc := w.NewAlloc(job, node)
		plan := model.Plan{Place: []*model.Allocation{alloc}, Queued: map[string]int{"g": random.IntN(2)}}
		if random.IntN(2) == 0 {
			alloc.Awaits, alloc.Previous = []string{allocID}, allocID
			plan.Stop = []model.AllocStop{{ID: allocID, Lost: random.IntN(4) == 0}}
		}
		w.Commit(job, plan)
		return
	case n < 13 && allocID != "none":
		w.Report(allocID, pick(random, "running", "running", "complete", "failed"))
		return
	case n < 14:
		w.CloseEvals()
		return
	default:
		collect := &model.Collect{Allocs: []string{allocID}, Nodes: []string{node}}
		if job != nil {
			collect.Jobs = []model.VersionKey{job.VersionKey()}
		}
		cmd = pick[model.Command](random,
			&model.StopJob{Job: Key(name), Purge: random.IntN(2) == 0, KeepVersions: 3},
			&model.ExpireNodes{NodeIDs: []string{node}},
			&model.PurgeNode{NodeID: node},
			&model.TransitionAllocs{AllocIDs: []string{allocID}, Transition: model.Transition{Migrate: true}},
			collect,
		)
	}
	// Refusals are part of the game.
	_, _ = w.Try(cmd)
}

// checkCounts compares what the store keeps up to date with a count from scratch.
func checkCounts(t *testing.T, view *state.View) {
	for job := range view.JobsByPrefix(api.AllNamespacesNamespace, "") {
		stored, counted := view.JobSummary(job.JobKey), view.CountSummary(job)
		group := stored.Groups["g"]
		group.Queued = 0
		must.Eq(t, counted.Groups["g"], group)
		must.Eq(t, counted.Children, stored.Children)
		must.Eq(t, []int{counted.Unreleased, counted.Stopping, counted.OpenEvals}, []int{stored.Unreleased, stored.Stopping, stored.OpenEvals})
		must.Eq(t, counted.Unreleased > 0, stored.Status == model.JobRunning)
	}
	for _, node := range []string{"n1", "n2"} {
		counted := &model.Usage{NodeID: node}
		for _, alloc := range view.AllocsByNode(node) {
			if !alloc.Released() {
				counted.Add(&alloc.Resources)
			}
			for _, id := range alloc.Awaits {
				must.False(t, view.Alloc(id).Wanted() || view.Alloc(id).Released())
			}
			if job := view.Job(alloc.JobKey()); job == nil || job.Stop {
				must.True(t, !alloc.Wanted() || alloc.Released())
			}
			if alloc.Disconnected() {
				must.Eq(t, api.NodeStatusDisconnected, view.Node(node).Status)
			}
		}
		must.Eq(t, counted, view.Usage(node))
	}
}

func checkOnlyForward(t *testing.T, before, after *state.View) {
	for was := range before.AllocsByPrefix("") {
		now := after.Alloc(was.ID)
		must.True(t, now != nil || was.Released(), must.Sprint("an unreleased allocation was deleted"))
		now = cmp.Or(now, was)
		must.False(t, now.Wanted() && !was.Wanted())
		must.False(t, now.MayRun() && !was.MayRun())
		must.False(t, was.Released() && !now.Released())
		must.False(t, was.Assigned() && !now.Assigned())
	}
}
