package admit

import (
	"cmp"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// WithinCapabilities checks an admitted job against what its namespace allows.
func WithinCapabilities(spec *api.Job, namespace *api.Namespace) error {
	if namespace == nil || namespace.Capabilities == nil {
		return nil
	}
	can := namespace.Capabilities
	for _, group := range spec.TaskGroups {
		networks := slices.Clone(group.Networks)
		for _, task := range group.Tasks {
			if !allowed(task.Driver, can.EnabledTaskDrivers, can.DisabledTaskDrivers) {
				return model.Invalid.Errorf("used task driver %q is not allowed in namespace %q", task.Driver, namespace.Name)
			}
			networks = append(networks, task.Resources.Networks...)
		}
		for _, network := range networks {
			if mode := cmp.Or(network.Mode, "host"); !allowed(mode, can.EnabledNetworkModes, can.DisabledNetworkModes) {
				return model.Invalid.Errorf("used group network mode %q is not allowed in namespace %q", mode, namespace.Name)
			}
		}
	}
	return nil
}

func allowed(name string, enabled, disabled []string) bool {
	return (len(enabled) == 0 || slices.Contains(enabled, name)) && !slices.Contains(disabled, name)
}
