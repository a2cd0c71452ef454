package placement

import (
	"math"
	"slices"

	"github.com/drover/drover/model"
	"github.com/drover/drover/scheduler/constraint"
)

// spread scores a node by how far its value of one attribute is from that value's
// share of the group's allocations.
type spread struct {
	attribute string
	// weight is scaled so that the weights of a group's spreads add up to 1.
	weight float64
	// shares is the number of allocations that each named value should get, and
	// rest the number for all other values together. Without shares, all values
	// should get equally many.
	shares map[string]float64
	rest   float64

	// used counts the allocations per value.
	used map[string]int
	// values are those that occur among the candidates.
	values map[string]bool

	// update derives these from used.
	least, most, usedByRest int
}

func newSpreads(group *model.Group, counts *Counts) []*spread {
	blocks := slices.Collect(group.Spreads())
	total := 0.0
	for _, block := range blocks {
		total += float64(block.Weight)
	}
	var spreads []*spread
	for _, block := range blocks {
		s := &spread{
			attribute: block.Attribute,
			weight:    float64(block.Weight) / max(total, 1),
			shares:    map[string]float64{},
			rest:      float64(group.Count),
			used:      counts.perValue(group.Name, block.Attribute),
			values:    map[string]bool{},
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
	value, found := constraint.Resolve(s.attribute, node)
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
