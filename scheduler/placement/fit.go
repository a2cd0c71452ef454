package placement

import (
	"cmp"
	"slices"

	"github.com/drover/drover/model"
)

// preemptionGap is how far a job's priority must be above another's to evict it.
const preemptionGap = 10

// effort says what it takes for an allocation to fit on a host. Less is better.
type effort int

const (
	fitsNow         effort = iota
	needsHandOver          // it fits once unwanted allocations are released
	needsPreemption        // it fits once wanted ones are evicted as well
	cannotFit
)

// fit is how an allocation fits on a host.
type fit struct {
	effort effort
	// awaits must be released first. Those that are wanted are to be evicted.
	awaits []*holder
	// shortage names what the host lacks, if the allocation cannot fit.
	shortage string
}

// without calls f while the host's load leaves out those of the holders that are on it.
func (h *host) without(holders []*holder, f func()) {
	holders = slices.DeleteFunc(slices.Clone(holders), func(other *holder) bool { return other.NodeID != h.ID })
	h.load.add(-1, holders...)
	f()
	h.load.add(+1, holders...)
}

// findFit tries nothing that takes more effort than limit. The caller has taken
// s.awaited out of the host's load.
func (s *search) findFit(h *host, limit effort) fit {
	shortage := s.demand.shortage(h)
	if shortage == "" {
		return fit{effort: fitsNow}
	}
	if limit < needsHandOver {
		return fit{effort: cannotFit, shortage: shortage}
	}
	s.readAllocs(h)
	unwanted := slices.DeleteFunc(slices.Clone(h.unwanted), s.isAwaited)
	slices.SortStableFunc(unwanted, largerFirst)
	awaits, shortage := s.fewestToRelease(h, unwanted)
	if shortage == "" {
		return fit{effort: needsHandOver, awaits: awaits}
	}
	if limit >= needsPreemption {
		if awaits, short := s.fewestToRelease(h, append(s.evictable(h), unwanted...)); short == "" {
			return fit{effort: needsPreemption, awaits: awaits}
		}
	}
	return fit{effort: cannotFit, shortage: shortage}
}

// fewestToRelease returns a minimal set of the holders whose release makes enough
// room, or else what is short even without all of them. It takes them all off the
// host, and then puts each back in turn if the allocation still fits.
func (s *search) fewestToRelease(h *host, holders []*holder) (needed []*holder, shortage string) {
	h.load.add(-1, holders...)
	if shortage := s.demand.shortage(h); shortage != "" {
		h.load.add(+1, holders...)
		return nil, shortage
	}
	for _, holder := range holders {
		h.load.add(+1, holder)
		if s.demand.shortage(h) != "" {
			h.load.add(-1, holder)
			needed = append(needed, holder)
		}
	}
	h.load.add(+1, needed...)
	return needed, ""
}

// evictable lists the allocations that the job may preempt on a host. The highest
// priority comes first, so that fewestToRelease spares it first.
func (s *search) evictable(h *host) []*holder {
	var victims []*holder
	for _, alloc := range h.wanted {
		if alloc.Job.Priority() <= s.job.Priority()-preemptionGap && alloc.JobKey() != s.job.JobKey && s.Wanted(alloc) {
			victims = append(victims, s.holder(alloc))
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
