package placement

import (
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/drover/drover/model"
)

const shortageOfCores = "cores"

// coreMatcher is the tokenMatcher for reserved CPU cores.
type coreMatcher struct {
	group *model.Group
	// needed is how many cores the allocation takes, and offsets says by task where
	// among those its own begin.
	needed  int
	offsets map[string]int
}

// newCoreMatcher lets tasks that never run at the same time have the same cores, if share is set.
func newCoreMatcher(group *model.Group, share bool) coreMatcher {
	m := coreMatcher{group: group, offsets: map[string]int{}}
	var taken [model.Phases]int
	// Tasks that span phases go first, which leaves no gap in any phase.
	for _, spanning := range []bool{true, false} {
		for _, task := range group.Tasks {
			first, last := task.Phases()
			if !share {
				first, last = model.PhaseMain, model.PhaseMain
			}
			if task.Cores <= 0 || (first < last) != spanning {
				continue
			}
			m.offsets[task.Name] = taken[first]
			for phase := first; phase <= last; phase++ {
				// The cap keeps a sum of absurd requests from wrapping round.
				taken[phase] += min(task.Cores, 1<<20)
			}
		}
	}
	m.needed = slices.Max(taken[:])
	return m
}

func (m coreMatcher) shortage(h *host) string {
	// A host that also has no slot left is reported for that.
	hasSlot := h.load.amounts[model.AllocSlots] < h.Allocatable()[model.AllocSlots]
	if hasSlot && len(freeCores(h)) < m.needed {
		return shortageOfCores
	}
	return ""
}

func (m coreMatcher) assign(h *host, _ *rand.Rand, resources *model.Resources) {
	free := freeCores(h)
	for _, task := range m.group.Tasks {
		if n := task.Cores; n > 0 {
			share := resources.Tasks[task.Name]
			share.CPU, share.Cores = int64(n)*mhzPerCore(h), free[m.offsets[task.Name]:][:n:n]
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
