package scheduler

import (
	"math"
	"slices"

	"github.com/drover/drover/model"
)

// packingScore is 1 for a host that the allocation fills and 0 for an empty
// one. It rises fastest at first, so that empty hosts stay empty.
func packingScore(h *host, d *demand) float64 {
	needed, allocatable := d.amountsOn(h), h.Allocatable()
	fullness := func(dimension model.Dimension) float64 {
		used := h.load.amounts[dimension] + needed[dimension]
		free := max(0, 1-float64(used)/float64(max(allocatable[dimension], 1)))
		return (10 - math.Exp(free*math.Ln10)) / 9
	}
	return max(0, (fullness(model.CPUMHz)+fullness(model.MemoryMB))/2)
}

// crowdingScore holds it against a host that it already runs some of the group.
func crowdingScore(present, count int) float64 {
	if present == 0 {
		return 0
	}
	return -min(1, float64(present+1)/float64(max(count, 1)))
}

// affinityScore is between -1 and 1.
func (m *matcher) affinityScore(affinities []*model.Affinity, node *model.Node) float64 {
	var matched, total float64
	for _, a := range affinities {
		weight := float64(a.Weight)
		total += math.Abs(weight)
		if m.holds(a.LTarget, a.Operand, a.RTarget, node) {
			matched += weight
		}
	}
	return matched / max(total, 1)
}

// spread scores nodes by how far their value of one fact is from its share.
type spread struct {
	target string
	// weight is its share of all the group's spreads.
	weight float64
	// shares is the number of allocations that each named value should get, and
	// rest the number for all other values together. Without shares, all values
	// should get equally many.
	shares map[string]float64
	rest   float64

	used map[string]int
	// values are those of the nodes that could be chosen.
	values map[string]bool

	// update derives these from used.
	least, most, usedByRest int
}

func spreadsOf(group *model.Group, census *census) []*spread {
	blocks := slices.Collect(group.Spreads())
	total := 0.0
	for _, block := range blocks {
		total += float64(block.Weight)
	}
	var spreads []*spread
	for _, block := range blocks {
		s := &spread{
			target: block.Attribute,
			weight: float64(block.Weight) / max(total, 1),
			shares: map[string]float64{},
			rest:   float64(group.Count),
			used:   census.tally(tallyKey{group.Name, block.Attribute}),
			values: map[string]bool{},
		}
		for _, target := range block.Targets {
			if target.Value != "*" {
				s.shares[target.Value] = float64(target.Percent) * float64(group.Count) / 100
				s.rest -= s.shares[target.Value]
			}
		}
		spreads = append(spreads, s)
	}
	return spreads
}

func (s *spread) update() {
	s.least, s.most, s.usedByRest = math.MaxInt, 0, 0
	if len(s.shares) == 0 {
		for value := range s.values {
			used := s.used[value]
			s.least, s.most = min(s.least, used), max(s.most, used)
		}
		return
	}
	for value, used := range s.used {
		if _, named := s.shares[value]; !named {
			s.usedByRest += used
		}
	}
}

// score is between -1 and 1. A value that is short of its share is well ahead
// of one that has it, so that packing does not outweigh the difference.
func (s *spread) score(node *model.Node) float64 {
	value, found := resolve(s.target, node)
	switch {
	case !found:
		return -1
	case len(s.shares) == 0 && s.least >= s.most:
		return 0
	case len(s.shares) == 0:
		return 1 - 2*float64(s.used[value]-s.least)/float64(s.most-s.least)
	}
	share, used := s.rest, s.usedByRest
	if named, ok := s.shares[value]; ok {
		share, used = named, s.used[value]
	}
	if share < 1e-9 {
		return -1
	}
	missing := share - float64(used)
	if missing >= 0.5 {
		return 0.5 + missing/share/2
	}
	return -0.5 + max(-0.49, min(missing, 0.5)/(share+1)/2)
}
