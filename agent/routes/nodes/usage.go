package nodes

import (
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/model"
)

// nodeUsage is what the allocations on a node hold, in every namespace.
type nodeUsage struct {
	Allocations           int
	CPU, MemoryMB, DiskMB int64
}

// listNodeUsage does not block, since the sums have no index of their own.
func listNodeUsage(r *httpapi.Request) (any, error) {
	v := r.View()
	byNode := map[string]nodeUsage{}
	for node := range v.NodesByPrefix("") {
		used := v.Usage(node.ID).Amounts
		byNode[node.ID] = nodeUsage{int(used[model.AllocSlots]), used[model.CPUMHz], used[model.MemoryMB], used[model.DiskMB]}
	}
	return byNode, nil
}
