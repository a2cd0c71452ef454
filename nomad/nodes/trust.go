package nodes

import (
	"slices"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
	"github.com/drover/drover/nomad/state"
)

// withVerifiedPlugins leaves out the CSI plugins that the servers did not place on the
// node. A controller is sent the secrets of all its plugin's volumes.
func withVerifiedPlugins(view *state.View, facts model.NodeFacts) model.NodeFacts {
	facts.CSI.Plugins = slices.DeleteFunc(slices.Clone(facts.CSI.Plugins), func(claimed model.CSIPluginTask) bool {
		return !slices.Contains(core.PluginTypes(view, facts.ID, claimed.AllocID, claimed.PluginID), claimed.Type)
	})
	return facts
}

// checkObservation refuses null tasks and events, which would make readers of the state panic.
func checkObservation(allocID string, seen model.Observation) error {
	for name, task := range seen.Tasks {
		if task == nil || slices.Contains(task.Events, nil) {
			return model.Invalid.Errorf("the report on allocation %s has a null for task %.64q", model.ShortID(allocID), name)
		}
	}
	return nil
}
