package scheduler_test

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
)

// planNow returns a function that commits, later, what the scheduler would do now.
func (w *world) planNow() (commit func()) {
	view := w.store.View()
	plans := w.round(view, view.PendingEvals())
	return func() {
		for _, plan := range plans {
			for _, alloc := range plan.Place {
				w.allocIDs = append(w.allocIDs, alloc.ID)
			}
		}
		w.apply(&model.CommitPlans{Plans: plans})
	}
}

func TestPlanFromBeforeAPromotionUndoesNothing(t *testing.T) {
	w := newWorld(t, 1)
	w.play("node n1\nrun web count=2 parallel=1 canary=2")
	w.play("healthy all\njudge web\nrun web code=2")
	w.play("healthy all")
	w.do("migrate a4")
	commit := w.planNow()
	w.do("promote web")
	commit()
	w.play("release all")

	group := w.store.View().LatestDeployment(jobKey("web")).Groups["g"]
	must.True(t, group.Promoted)
	must.Eq(t, 2, group.HealthyAllocs)
	must.Eq(t, w.allocIDs[2:4], group.PlacedCanaries)
	must.Eq(t, "web: Deployment completed successfully\n"+
		"a3 is g[0] v1 on n1, run/running\n"+
		"a5 is g[1] v1 on n1, run/running previous=a4\n", w.play("release all\nhealthy all\njudge web\nshow web"))
}

func TestPredecessorThatReachesItsNodeMeanwhileHasTheDisk(t *testing.T) {
	w := newWorld(t, 1)
	w.play("node n1\nrun web\n  group: ephemeral_disk { sticky = true }")
	w.play("healthy a1\nrun web code=2")
	w.do("run web code=3")
	commit := w.planNow()
	w.do("release a1")
	commit()
	must.Eq(t, "a3 is g[0] v2 on n1, run/pending previous=a2\n", w.play("release a2\nshow web"))
}

func TestEndedDeploymentIsLeftAsItWas(t *testing.T) {
	w := newWorld(t, 1)
	w.play("node n1\nrun web parallel=1")
	w.play("healthy all\njudge web")
	ended := w.store.View().LatestDeployment(jobKey("web"))
	must.StrContains(t, w.play("fail a1\nwait 1h"), "place a2")
	w.play("unhealthy a2")
	must.Eq(t, ended, w.store.View().LatestDeployment(jobKey("web")))
}

func TestPlanFromBeforeWorkFinishedDoesNotRepeatIt(t *testing.T) {
	for name, steps := range map[string][2]string{
		"preemption": {"config preempt=true", "run web memory=600"},
		"drain":      {"drain n1\nevacuate a1", "node n2"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.play("node n1\nrun work type=batch priority=10 memory=600")
			w.play("passing a1\n" + steps[0])
			w.do(steps[1])
			if name == "drain" {
				w.do("eval work")
			}
			view := w.store.View()
			plans := w.round(view, view.PendingEvals())
			w.do("complete a1")
			outcome, err := w.try(&model.CommitPlans{Plans: plans})
			must.NoError(t, err)
			must.Positive(t, outcome.Refused)
			w.play("node n3")
			must.Len(t, 1, w.store.View().AllocsByJob(jobKey("work")))
		})
	}
}
