package placement

import (
	"math"

	"github.com/drover/drover/model"
	"github.com/drover/drover/scheduler/constraint"
)

// packingScore is 1 for a host that the allocation fills and 0 for an empty
// one. It rises fastest near 0, so that hosts in use are filled before empty ones.
func packingScore(h *host, d *demand) float64 {
	needed, allocatable := d.amountsOn(h), h.Allocatable()
	fullness := func(dimension model.Dimension) float64 {
		used := h.load.amounts[dimension] + needed[dimension]
		free := max(0, 1-float64(used)/float64(max(allocatable[dimension], 1)))
		return (10 - math.Exp(free*math.Ln10)) / 9
	}
	return max(0, (fullness(model.CPUMHz)+fullness(model.MemoryMB))/2)
}

// antiAffinityScore is a penalty, down to -1, for a host that already runs some of the group.
func antiAffinityScore(present, count int) float64 {
	if present == 0 {
		return 0
	}
	return -min(1, float64(present+1)/float64(max(count, 1)))
}

// affinityScore is between -1 and 1.
func affinityScore(m *constraint.Matcher, affinities []*model.Affinity, node *model.Node) float64 {
	var matched, total float64
	for _, a := range affinities {
		weight := float64(a.Weight)
		total += math.Abs(weight)
		if m.Holds(a.LTarget, a.Operand, a.RTarget, node) {
			matched += weight
		}
	}
	return matched / max(total, 1)
}
