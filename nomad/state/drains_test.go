package state_test

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/statetest"
)

func TestShutdownDrainYieldsToAnOperators(t *testing.T) {
	w := statetest.New(t)
	w.AddNode("n")
	gentle := api.DrainSpec{IgnoreSystemJobs: true}
	w.Do(&model.SetNodeDrain{NodeID: "n", Spec: &gentle})
	w.Do(&model.SetNodeDrain{NodeID: "n", Spec: &api.DrainSpec{Deadline: -1}, BySelf: true})
	must.Eq(t, gentle, w.View().Node("n").Drain.DrainSpec)
}
