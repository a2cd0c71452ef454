package nomad

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// provenFacts leaves out the CSI plugins that the servers did not place on the
// node. A controller is sent the secrets of all its plugin's volumes.
func provenFacts(view *state.View, facts model.NodeFacts) model.NodeFacts {
	facts.CSI.Plugins = slices.DeleteFunc(slices.Clone(facts.CSI.Plugins), func(claimed model.CSIPluginTask) bool {
		return !slices.Contains(pluginTypes(view, facts.ID, claimed.AllocID, claimed.PluginID), claimed.Type)
	})
	return facts
}

// pluginTypes returns the parts of a plugin that a live allocation of the node runs.
func pluginTypes(view *state.View, nodeID, allocID, pluginID string) (types []api.CSIPluginType) {
	alloc := view.Alloc(allocID)
	if alloc == nil || alloc.NodeID != nodeID || !alloc.MayRun() {
		return nil
	}
	for _, task := range alloc.TaskGroup().Tasks {
		if plugin := task.CSIPluginConfig; plugin != nil && plugin.ID == pluginID {
			types = append(types, plugin.Type)
		}
	}
	return types
}

// checkObservation refuses the nulls that JSON allows and no reader of the state expects.
func checkObservation(allocID string, seen model.Observation) error {
	for name, task := range seen.Tasks {
		if task == nil || slices.Contains(task.Events, nil) {
			return model.Invalid.Errorf("the report on allocation %s has a null for task %.64q", model.ShortID(allocID), name)
		}
	}
	return nil
}
