package scheduler

import (
	"cmp"
	"slices"

	"github.com/drover/drover/model"
)

// preemptionGap is how far a job's priority must be above another's to evict it.
const preemptionGap = 10

// room says what it takes for an allocation to fit on a host. Less is better.
type room int

const (
	roomFree     room = iota
	roomHandOver      // it fits once unwanted allocations are released
	roomPreempt       // it fits once wanted ones are evicted as well
	roomNone
)

// fit is how an allocation fits on a host.
type fit struct {
	room room
	// awaits must be released first. Those that are wanted are to be evicted.
	awaits []*holder
	// shortage is what the host lacks even without its unwanted allocations.
	shortage string
}

// without runs look while the host's load leaves out those holders that are on it.
func (h *host) without(holders []*holder, look func()) {
	holders = slices.DeleteFunc(slices.Clone(holders), func(other *holder) bool { return other.NodeID != h.ID })
	h.load.add(-1, holders...)
	look()
	h.load.add(+1, holders...)
}

// findRoom goes no further than reach. The caller has taken the allocations
// that are awaited in any case out of the host's load.
func (p *placer) findRoom(h *host, reach room) fit {
	shortage := p.demand.shortage(h)
	if shortage == "" {
		return fit{room: roomFree}
	}
	if reach < roomHandOver {
		return fit{room: roomNone, shortage: shortage}
	}
	p.survey(h)
	leaving := slices.DeleteFunc(slices.Clone(h.leaving), p.awaitsAnyway)
	slices.SortStableFunc(leaving, largerFirst)
	awaits, shortage := p.fewestToRelease(h, leaving)
	if shortage == "" {
		return fit{room: roomHandOver, awaits: awaits}
	}
	if reach >= roomPreempt {
		if awaits, short := p.fewestToRelease(h, append(p.evictable(h), leaving...)); short == "" {
			return fit{room: roomPreempt, awaits: awaits}
		}
	}
	return fit{room: roomNone, shortage: shortage}
}

// fewestToRelease returns candidates that make enough room and of which none
// can be spared. It tries to spare them in the order given.
func (p *placer) fewestToRelease(h *host, candidates []*holder) (needed []*holder, shortage string) {
	h.load.add(-1, candidates...)
	if shortage := p.demand.shortage(h); shortage != "" {
		h.load.add(+1, candidates...)
		return nil, shortage
	}
	for _, candidate := range candidates {
		h.load.add(+1, candidate)
		if p.demand.shortage(h) != "" {
			h.load.add(-1, candidate)
			needed = append(needed, candidate)
		}
	}
	h.load.add(+1, needed...)
	return needed, ""
}

// evictable lists the most important first.
func (p *placer) evictable(h *host) []*holder {
	var victims []*holder
	for _, alloc := range h.staying {
		if alloc.Job.Priority() <= p.job.Priority()-preemptionGap && alloc.JobKey() != p.job.JobKey && p.wanted(alloc) {
			victims = append(victims, p.holder(alloc))
		}
	}
	slices.SortStableFunc(victims, func(a, b *holder) int {
		return cmp.Or(cmp.Compare(b.Job.Priority(), a.Job.Priority()), largerFirst(a, b))
	})
	return victims
}

func largerFirst(a, b *holder) int {
	return cmp.Or(cmp.Compare(b.amounts[model.MemoryMB], a.amounts[model.MemoryMB]), cmp.Compare(b.amounts[model.CPUMHz], a.amounts[model.CPUMHz]))
}
