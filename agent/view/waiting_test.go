package view

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/statetest"
)

func TestRunningJobSaysWhatItStillWaitsFor(t *testing.T) {
	world := statetest.New(t)
	world.AddNode("n1")
	job := world.Register(statetest.Spec("web", api.JobTypeService, 1))
	waitsFor := func() string { return NewJob(world.View(), job).WaitingFor }

	world.Do(&model.SetSchedulerConfig{Config: api.SchedulerConfiguration{PauseEvalBroker: true}})
	must.Eq(t, "scheduling to be resumed (pause_eval_broker is set)", waitsFor())
	world.CloseEvals()

	alloc := world.Place(job, "n1")
	world.Observe(alloc, func(o *model.Observation) { o.Status, o.WaitingFor = "running", "a prestart task" })
	must.Eq(t, "a prestart task (allocation alloc-1)", waitsFor())
	world.Observe(alloc, func(o *model.Observation) { o.WaitingFor = "" })

	world.Commit(job, model.Plan{Deployment: &model.Deployment{
		ID: "d1", Namespace: job.Namespace, JobID: job.ID, Status: api.DeploymentStatusRunning,
		Groups: map[string]model.DeploymentGroup{"g": {DesiredCanaries: 1}},
	}})
	must.Eq(t, "the canaries of deployment d1 to be promoted", waitsFor())
	world.Do(&model.SetDeploymentStatus{ID: "d1", Status: api.DeploymentStatusPaused})
	must.Eq(t, "deployment d1 to be resumed", waitsFor())
}

func TestBlockedSystemJobNamesItsFullNodes(t *testing.T) {
	eval := &model.Evaluation{
		Status: api.EvalStatusBlocked, StatusDescription: model.BlockedDescription([]string{"a", "b", "c", "d", "e", "f", "g"}),
		FailedTGAllocs: map[string]*api.AllocationMetric{"web": {DimensionExhausted: map[string]int{"memory": 7}}},
	}
	must.Eq(t, `room for group "web" on nodes a, b, c, d, e and 2 more (memory exhausted)`, placementWaitsFor(eval))
	eval.StatusDescription = model.BlockedDescription(nil)
	must.Eq(t, `a node that can take group "web" (memory exhausted)`, placementWaitsFor(eval))
}
