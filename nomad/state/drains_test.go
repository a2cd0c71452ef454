package state_test

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/nomad/model"
	"github.com/drover/drover/nomad/state/statetest"
)

func TestRestartUndoesOnlyTheNodesOwnDrain(t *testing.T) {
	var (
		shutdown = &model.SetNodeDrain{NodeID: "n", Spec: &api.DrainSpec{}, BySelf: true}
		restart  = &model.SetNodeDrain{NodeID: "n", MarkEligible: true, BySelf: true}
		drain    = &model.SetNodeDrain{NodeID: "n", Spec: &api.DrainSpec{}}
		disable  = &model.SetNodeEligibility{NodeID: "n"}
	)
	for name, tc := range map[string]struct {
		before   []model.Command
		eligible bool
	}{
		"its own":                 {[]model.Command{shutdown}, true},
		"its own, asked twice":    {[]model.Command{shutdown, shutdown}, true},
		"ineligible before":       {[]model.Command{disable, shutdown}, false},
		"drained before":          {[]model.Command{drain, shutdown}, false},
		"ineligible while down":   {[]model.Command{shutdown, disable}, false},
		"drained while down":      {[]model.Command{shutdown, drain}, false},
		"ineligible a life later": {[]model.Command{shutdown, restart, disable}, false},
	} {
		w := statetest.New(t)
		w.AddNode("n")
		for _, cmd := range append(tc.before, restart) {
			w.Do(cmd)
		}
		must.Eq(t, tc.eligible, w.View().Node("n").Schedulable(), must.Sprint(name))
	}
}
