package placement

import (
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/drover/drover/model"
)

const shortageOfCores = "cores"

// coreMatcher is the tokenMatcher for reserved CPU cores.
type coreMatcher struct{ group *model.Group }

func (m coreMatcher) shortage(h *host) string {
	// A host that also has no slot left is reported for that.
	hasSlot := h.load.amounts[model.AllocSlots] < h.Allocatable()[model.AllocSlots]
	if hasSlot && len(freeCores(h)) < m.group.Demand.Cores {
		return shortageOfCores
	}
	return ""
}

func (m coreMatcher) assign(h *host, _ *rand.Rand, resources *model.Resources) {
	free := freeCores(h)
	for _, task := range m.group.Tasks {
		if n := task.Cores; n > 0 {
			share := resources.Tasks[task.Name]
			share.CPU, share.Cores, free = int64(n)*mhzPerCore(h), free[:n:n], free[n:]
			resources.Tasks[task.Name] = share
		}
	}
}

func freeCores(h *host) []uint16 {
	return slices.DeleteFunc(slices.Clone(h.Total.Cores), func(core uint16) bool {
		return h.load.isTaken(model.CoreToken(core)) || slices.Contains(h.Reserved.Cores, core)
	})
}

// mhzPerCore is one core's share of the whole machine, which may have more cores than it offers.
func mhzPerCore(h *host) int64 {
	present, _ := strconv.Atoi(h.Attributes["cpu.numcores"])
	return h.Total.CPU / int64(max(present, len(h.Total.Cores), 1))
}
