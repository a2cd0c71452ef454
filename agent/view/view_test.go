package view

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/statetest"
)

func TestShowingAJobLeavesItUnchanged(t *testing.T) {
	world := statetest.New(t)
	spec := statetest.Spec("web", api.JobTypeService, 1)
	spec.TaskGroups[0].Scaling = &api.ScalingPolicy{Max: new(int64(2))}
	spec.TaskGroups[0].Disconnect = &api.DisconnectStrategy{}
	job := world.Register(spec)
	before := model.Hash(job)

	shown := NewJob(world.View(), job)
	must.Eq(t, before, model.Hash(job))
	must.Eq(t, "", *shown.NomadTokenID)
	must.Nil(t, shown.TaskGroups[0].ShutdownDelay)
}

func TestAJobWaitsForItsAllocations(t *testing.T) {
	world := statetest.New(t)
	world.AddNode("n")
	job := world.Register(statetest.Spec("web", api.JobTypeService, 1))
	waitsFor := func() string { return NewJob(world.View(), world.View().Job(job.JobKey)).WaitingFor }
	must.StrContains(t, waitsFor(), "the scheduler")

	alloc := world.Place(job, "n")
	world.CloseEvals()
	must.StrContains(t, waitsFor(), "to start it")
	world.Report(alloc, api.AllocClientStatusRunning)
	must.Eq(t, "", waitsFor())

	world.Do(&model.StopJob{Job: job.JobKey, KeepVersions: 6})
	world.CloseEvals()
	world.Observe(alloc, func(o *model.Observation) { o.WaitingFor = "a task to exit" })
	must.Eq(t, "a task to exit (allocation "+model.ShortID(alloc)+")", waitsFor())
	world.Report(alloc, api.AllocClientStatusComplete)
	must.Eq(t, "", waitsFor())
}

func TestPortList(t *testing.T) {
	must.Eq(t, "", portList(nil))
	must.Eq(t, "22,80-82,443", portList([]int{22, 80, 81, 82, 443}))
}
