package placement

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/drover/drover/model"
	"github.com/drover/drover/scheduler/constraint"
)

// minSample is the least number of hosts with room that are compared for a group
// without affinities or spreads. Comparing more hardly packs better, and costs time.
const minSample = 128

// search ranks the hosts for one version of one group. It filters and scores
// each host once, and after that only the hosts that change.
type search struct {
	*Inventory
	job    *model.Job
	group  *model.Group
	counts *Counts

	scope      *Scope
	policy     policy
	filter     *Filter
	demand     *demand
	affinities []*model.Affinity
	spreads    []*spread
	// hostRules count per node, and bucketRules per value of another attribute.
	hostRules, bucketRules []distinctRule

	// candidates has nil for a host that the filter rejects.
	candidates  map[*host]*candidate
	rejected    int
	buckets     []*bucket
	bucketByKey map[string]*bucket
	// The scope's hosts are scanned in a circle, from a random start.
	start, scanned int
	// maxEffort is the most that candidates are scored for. It rises when no host fits with less.
	maxEffort effort

	// These belong to the request at hand.
	awaited []*holder
	avoid   []string
	volumes volumeNeeds
}

func (inv *Inventory) newSearch(job *model.Job, group *model.Group, counts *Counts) *search {
	s := &search{
		Inventory: inv, job: job, group: group, counts: counts,
		scope:       inv.Scope(job),
		policy:      policyFor(inv.cluster, job),
		filter:      inv.NewFilter(job, group),
		candidates:  map[*host]*candidate{},
		bucketByKey: map[string]*bucket{},
	}
	s.demand = newDemand(group, s.policy.oversubscribe, inv.cluster.Settings().Version)
	s.start = inv.random.IntN(max(len(s.scope.hosts), 1))
	if !job.RunsOnEveryNode() {
		s.affinities, s.spreads = slices.Collect(group.Affinities()), newSpreads(group, counts)
	}
	for _, rule := range s.filter.distinct {
		if rule.attribute == constraint.NodeID {
			s.hostRules = append(s.hostRules, rule)
		} else {
			s.bucketRules = append(s.bucketRules, rule)
		}
	}
	return s
}

// allowedEffort is the most that the job's policy allows.
func (s *search) allowedEffort() effort {
	if s.policy.preempt {
		return needsPreemption
	}
	return needsHandOver
}

// prepare moves on to the next request. It scores again the hosts that this
// request or the last one treats specially.
func (s *search) prepare(awaited []*holder, avoid []string) {
	changed := slices.Concat(s.avoid, avoid)
	for _, other := range slices.Concat(s.awaited, awaited) {
		changed = append(changed, other.NodeID)
	}
	s.awaited, s.avoid = awaited, avoid
	for _, id := range changed {
		if c := s.candidate(s.host(id)); c != nil {
			s.rescore(c, s.maxEffort)
		}
	}
}

func (s *search) isAwaited(other *holder) bool { return slices.Contains(s.awaited, other) }

// candidate filters and scores a host on first use. It returns nil if the host
// is nil or does not qualify.
func (s *search) candidate(h *host) *candidate {
	if c, known := s.candidates[h]; known || h == nil {
		return c
	}
	if !h.Schedulable() || !inPool(s.job, h.Node) || !inDatacenters(s.job, h.Node) {
		return nil
	}
	if s.filter.Rejection(h.Node) != "" {
		s.candidates[h] = nil
		s.rejected++
		return nil
	}
	s.readUsage(h)
	c := &candidate{host: h, position: -1, bucket: s.bucketFor(h.Node), affinity: affinityScore(s.matcher, s.affinities, h.Node)}
	s.candidates[h] = c
	s.rescore(c, s.maxEffort)
	return c
}

// bucketFor also tells the spreads of the node's values.
func (s *search) bucketFor(node *model.Node) *bucket {
	var key []byte
	addToKey := func(attribute string) (string, bool) {
		value, found := constraint.Resolve(attribute, node)
		key = strconv.AppendBool(strconv.AppendQuote(key, value), found)
		return value, found
	}
	for _, rule := range s.bucketRules {
		addToKey(rule.attribute)
	}
	for _, spread := range s.spreads {
		if value, found := addToKey(spread.attribute); found {
			spread.values[value] = true
		}
	}
	b := s.bucketByKey[string(key)]
	if b == nil {
		b = new(bucket)
		s.bucketByKey[string(key)] = b
		s.buckets = append(s.buckets, b)
	}
	return b
}

// rescore brings a candidate's fit, score and rank up to date.
func (s *search) rescore(c *candidate, limit effort) {
	defer c.rerank()
	if s.counts.brokenRule(s.hostRules, c.Node) != nil || s.volumeRejection(c.Node) != "" {
		c.fit = fit{effort: cannotFit}
		return
	}
	c.without(s.awaited, func() {
		c.fit = s.findFit(c.host, limit)
		c.packing = packingScore(c.host, s.demand)
	})
	if s.policy.spread {
		c.packing = 1 - c.packing
	}
	c.antiAffinity = antiAffinityScore(s.counts.byNode[s.group.Name][c.Node], s.group.Count)
	c.score = c.packing + c.affinity
	if c.antiAffinity != 0 {
		c.score = (c.packing+c.antiAffinity)/2 + c.affinity
	}
	c.avoided = slices.Contains(s.avoid, c.ID)
	c.victims, c.victimPriority = 0, 0
	for _, other := range c.awaits {
		if s.Wanted(other.Allocation) {
			c.victims++
			c.victimPriority = max(c.victimPriority, other.Job.Priority())
		}
	}
}

// choose returns the candidate for a request, or nil.
func (s *search) choose(req Request) *candidate {
	if req.Node != nil {
		return s.chooseHost(s.host(req.Node.ID), s.allowedEffort())
	}
	if req.Previous != nil && s.group.KeepsDisk {
		if c := s.chooseHost(s.host(req.Previous.NodeID), needsHandOver); c != nil {
			return c
		}
	}
	return s.chooseAny()
}

// unswappedDiskHolder returns the host that has the disk which the allocation should keep, if only its swap is
// missing. The allocation could start nowhere before that anyway, and elsewhere it might lose the data.
func (s *search) unswappedDiskHolder(req Request) *host {
	if req.Previous == nil || !s.group.KeepsDisk || req.Previous.UnswappedNode == "" || !slices.Contains(req.Predecessors, req.Previous) {
		return nil
	}
	if h := s.host(req.Previous.NodeID); slices.Contains(s.scope.unswapped, h) && s.filter.Rejection(h.Node) == "" {
		return h
	}
	return nil
}

// chooseHost returns the host's candidate if the allocation fits there within the limit.
func (s *search) chooseHost(h *host, limit effort) *candidate {
	c := s.candidate(h)
	if c == nil || s.counts.brokenRule(s.bucketRules, h.Node) != nil {
		return nil
	}
	if s.rescore(c, max(limit, s.maxEffort)); c.effort > limit {
		return nil
	}
	return c
}

// chooseAny returns the best candidate, or nil. It widens the search only as far
// as it must: a sample of the hosts, all of them, hand-overs, and then preemption.
func (s *search) chooseAny() *candidate {
	if s.scanned == 0 {
		s.scan()
	}
	for {
		best := s.best()
		switch {
		case best != nil && best.effort == fitsNow && !best.avoided:
			return best
		case s.scanned < len(s.scope.hosts):
			s.scan()
		case best != nil && best.effort <= s.maxEffort, s.maxEffort == s.allowedEffort():
			return best
		default:
			s.maxEffort++
			for _, h := range s.scope.hosts {
				if c := s.candidates[h]; c != nil && c.effort == cannotFit {
					s.rescore(c, s.maxEffort)
				}
			}
		}
	}
}

// scan makes candidates of the next sample of hosts, or of all hosts if the
// group has affinities or spreads.
func (s *search) scan() {
	hosts := s.scope.hosts
	missing := max(minSample, 2*s.group.Count)
	if len(s.affinities)+len(s.spreads) > 0 {
		missing = len(hosts)
	}
	for ; missing > 0 && s.scanned < len(hosts); s.scanned++ {
		if c := s.candidate(hosts[(s.start+s.scanned)%len(hosts)]); c != nil && c.effort == fitsNow {
			missing--
		}
	}
}

// best compares the top candidates of the buckets, with their spread scores added.
func (s *search) best() *candidate {
	for _, spread := range s.spreads {
		spread.update()
	}
	var best *candidate
	var bestScore float64
	for _, b := range s.buckets {
		if b.Len() == 0 {
			continue
		}
		top := (*b)[0]
		if s.counts.brokenRule(s.bucketRules, top.Node) != nil {
			continue
		}
		score := top.score + s.spreadScore(top.Node)
		if best == nil || cmp.Or(compareCost(top, best), cmp.Compare(bestScore, score), cmp.Compare(top.ID, best.ID)) < 0 {
			best, bestScore = top, score
		}
	}
	return best
}

func (s *search) spreadScore(node *model.Node) float64 {
	score := 0.0
	for _, spread := range s.spreads {
		score += spread.weight * spread.score(node)
	}
	return score
}
