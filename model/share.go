package model

import (
	"maps"
	"reflect"
)

// ShareWith has an allocation that was just decoded use its sibling's copy of
// what is equal in both. Its maps are much of its memory.
func (a *Allocation) ShareWith(sibling *Allocation) {
	if reflect.DeepEqual(a.Resources.Tasks, sibling.Resources.Tasks) {
		a.Resources.Tasks = sibling.Resources.Tasks
	}
	if a.Metrics != nil && sibling.Metrics != nil && len(a.Metrics.NodesAvailable) > 0 && maps.Equal(a.Metrics.NodesAvailable, sibling.Metrics.NodesAvailable) {
		a.Metrics.NodesAvailable = sibling.Metrics.NodesAvailable
	}
}
