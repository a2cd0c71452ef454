package scheduler

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/drover/drover/model"
)

// indexes are the slots of a group: 0 to count-1, except that a higher index takes
// the place of a lower one if a lower count would otherwise stop what serves.
type indexes struct {
	count int
	// lower maps each such higher index to the one that it takes the place of, and
	// displaced has those.
	lower     map[int]int
	displaced map[int]bool
	// unsafe has the indexes under which a silent node may still run what must not run twice.
	unsafe map[int]bool
}

func (x indexes) has(index int) bool {
	_, higher := x.lower[index]
	return higher || index < x.count && !x.displaced[index]
}

func (x indexes) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for index := range x.count {
			if !x.displaced[index] && !yield(index) {
				return
			}
		}
		for _, index := range slices.Sorted(maps.Keys(x.lower)) {
			if !yield(index) {
				return
			}
		}
	}
}

// worth says how much would be lost with a slot. More is better.
type worth int

const (
	worthNothing worth = iota
	// worthHistory is an allocation whose replacement needs it: for its disk, its
	// version or its reschedule attempts.
	worthHistory
	worthUnknown
	worthStarting
	worthServingUntilDrained
	worthServing
)

// chooseIndexes keeps the slots that are worth most, and among equals the lowest.
// The index alone decides where it names a part of a batch job's work, or a volume:
// after a stop, the job would come back on other volumes than it last wrote to.
func (g *group) chooseIndexes() indexes {
	chosen := indexes{count: g.spec.Count}
	if g.job.RunsToCompletion() || g.spec.HasPerAllocVolume || !slices.ContainsFunc(g.allocs, func(a *model.Allocation) bool {
		return a.Index >= chosen.count && g.worthOf(a) > worthNothing
	}) {
		return chosen
	}
	worths := map[int]worth{}
	for index := range chosen.count {
		worths[index] = worthNothing
	}
	chosen.unsafe = map[int]bool{}
	for _, alloc := range g.allocs {
		worths[alloc.Index] = max(worths[alloc.Index], g.worthOf(alloc))
		if (alloc.Lost || alloc.Disconnected()) && alloc.MayRun() && forbidsOverlap(alloc.Group()) {
			chosen.unsafe[alloc.Index] = true
		}
	}
	ranked := slices.SortedFunc(maps.Keys(worths), func(a, b int) int { return cmp.Or(cmp.Compare(worths[b], worths[a]), cmp.Compare(a, b)) })
	higher := slices.DeleteFunc(slices.Clone(ranked[:chosen.count]), func(index int) bool { return index < chosen.count })
	lower := slices.DeleteFunc(ranked[chosen.count:], func(index int) bool { return index >= chosen.count })
	slices.Sort(higher)
	slices.Sort(lower)
	chosen.lower, chosen.displaced = map[int]int{}, map[int]bool{}
	for i, index := range higher {
		chosen.lower[index], chosen.displaced[lower[i]] = lower[i], true
	}
	return chosen
}

func (g *group) worthOf(alloc *model.Allocation) worth {
	staying := alloc.Wanted() && !alloc.Released() && !alloc.Transition.Migrate
	switch {
	case alloc.Canary && !g.wasPromoted(alloc):
		return worthNothing
	case staying && alloc.Disconnected():
		return worthUnknown
	case staying && !alloc.Serving():
		return worthStarting
	case staying && g.isOnDrainingNode(alloc):
		return worthServingUntilDrained
	case staying:
		return worthServing
	case alloc.Index < g.spec.Count && alloc.Wanted():
		return worthHistory
	}
	// An index above the count of its own version shows that it was kept before.
	keptBefore := alloc.Index >= g.spec.Count && alloc.Index >= alloc.Group().Count
	if keptBefore && !alloc.Replaced() && alloc.DesiredDescription != stopNotNeeded && alloc.DesiredDescription != stopReconnected {
		return worthHistory
	}
	return worthNothing
}

// forbidsOverlap reports whether a replacement must wait for an allocation on a silent node.
func forbidsOverlap(group *model.Group) bool {
	disconnect := group.Disconnect
	return disconnect.StopOnClientAfter > 0 || disconnect.LostAfter > 0 && (!disconnect.Replace || group.Reschedule.Disabled())
}

// successorIndex brings a higher index back below the count, unless the lower one may still be in use.
func (g *group) successorIndex(index int) int {
	if lower, higher := g.indexes.lower[index]; higher && !g.indexes.unsafe[lower] {
		return lower
	}
	return index
}
