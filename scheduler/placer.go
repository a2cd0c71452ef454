package scheduler

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// minSample is how many hosts with room are compared, at least, for a group
// that prefers none. Comparing more packs hardly better and costs time per job.
const minSample = 128

// placer chooses hosts for allocations of one version of one group. It filters
// and scores each host once, and afterwards only those that change. So nothing
// else may place or stop allocations while it is in use.
type placer struct {
	*Round
	job    *model.Job
	group  *model.Group
	census *census

	scope      *scope
	policy     policy
	filter     *filter
	demand     *demand
	affinities []*model.Affinity
	spreads    []*spread
	// hostRules differ from host to host, and bucketRules from bucket to bucket.
	hostRules, bucketRules []distinctRule

	// candidates has nil for a host that the filter rejects.
	candidates map[*host]*candidate
	rejected   int
	buckets    []*bucket
	bucketOf   map[string]*bucket
	// The hosts of the scope are scanned from a random one onwards.
	start, scanned int
	// reach grows once no host has better room.
	reach room

	// These are about the allocation being placed.
	awaited []*holder
	avoid   []string
	needs   volumeNeeds
}

func (r *Round) newPlacer(job *model.Job, groupName string, census *census) *placer {
	group := job.Group(groupName)
	p := &placer{
		Round: r, job: job, group: group, census: census,
		scope:      r.scope(job),
		policy:     r.policy(job),
		filter:     r.newFilter(job, group),
		candidates: map[*host]*candidate{},
		bucketOf:   map[string]*bucket{},
	}
	p.demand = newDemand(group, p.policy.oversubscribe)
	p.start = r.random.IntN(max(len(p.scope.hosts), 1))
	if !job.RunsOnEveryNode() {
		p.affinities, p.spreads = slices.Collect(group.Affinities()), spreadsOf(group, census)
	}
	for _, rule := range p.filter.distinct {
		if rule.target == nodeIDTarget {
			p.hostRules = append(p.hostRules, rule)
		} else {
			p.bucketRules = append(p.bucketRules, rule)
		}
	}
	return p
}

func (p *placer) fullReach() room {
	if p.policy.preempt {
		return roomPreempt
	}
	return roomHandOver
}

// focus sets what is special about the next allocation: those that it awaits
// wherever it goes, whose room is as good as free to it, and the nodes to avoid.
func (p *placer) focus(awaited []*holder, avoid []string) {
	changed := slices.Concat(p.avoid, avoid)
	for _, other := range slices.Concat(p.awaited, awaited) {
		changed = append(changed, other.NodeID)
	}
	p.awaited, p.avoid = awaited, avoid
	for _, id := range changed {
		if c := p.consider(p.host(id)); c != nil {
			p.assess(c, p.reach)
		}
	}
}

func (p *placer) awaitsAnyway(other *holder) bool { return slices.Contains(p.awaited, other) }

// consider returns the host's candidate, or nil if no allocation can go there.
func (p *placer) consider(h *host) *candidate {
	if c, known := p.candidates[h]; known || h == nil {
		return c
	}
	if !h.Schedulable() || !inPool(p.job, h.Node) || !inDatacenters(p.job, h.Node) {
		return nil
	}
	if p.filter.objection(h.Node) != "" {
		p.candidates[h] = nil
		p.rejected++
		return nil
	}
	p.measure(h)
	c := &candidate{host: h, position: -1, bucket: p.bucketFor(h.Node), affinity: p.matcher.affinityScore(p.affinities, h.Node)}
	p.candidates[h] = c
	p.assess(c, p.reach)
	return c
}

func (p *placer) bucketFor(node *model.Node) *bucket {
	var key []byte
	note := func(target string) (string, bool) {
		value, found := resolve(target, node)
		key = strconv.AppendBool(strconv.AppendQuote(key, value), found)
		return value, found
	}
	for _, rule := range p.bucketRules {
		note(rule.target)
	}
	for _, s := range p.spreads {
		if value, found := note(s.target); found {
			s.values[value] = true
		}
	}
	b := p.bucketOf[string(key)]
	if b == nil {
		b = new(bucket)
		p.bucketOf[string(key)] = b
		p.buckets = append(p.buckets, b)
	}
	return b
}

// assess brings a candidate up to date.
func (p *placer) assess(c *candidate, reach room) {
	defer c.rerank()
	if p.census.brokenRule(p.hostRules, c.Node) != nil || p.volumeObjection(c.Node) != "" {
		c.fit = fit{room: roomNone}
		return
	}
	c.without(p.awaited, func() {
		c.fit = p.findRoom(c.host, reach)
		c.packing = packingScore(c.host, p.demand)
	})
	if p.policy.spread {
		c.packing = 1 - c.packing
	}
	c.crowding = crowdingScore(p.census.members[p.group.Name][c.Node], p.group.Count)
	c.score = c.packing + c.affinity
	if c.crowding != 0 {
		c.score = (c.packing+c.crowding)/2 + c.affinity
	}
	c.avoided = slices.Contains(p.avoid, c.ID)
	c.harm = [2]int{}
	for _, other := range c.awaits {
		if p.wanted(other.Allocation) {
			c.harm = [2]int{max(c.harm[0], other.Job.Priority()), c.harm[1] + 1}
		}
	}
}

// chooseOnly returns the host's candidate if the allocation fits there within reach.
func (p *placer) chooseOnly(h *host, reach room) *candidate {
	c := p.consider(h)
	if c == nil || p.census.brokenRule(p.bucketRules, h.Node) != nil {
		return nil
	}
	if p.assess(c, max(reach, p.reach)); c.room > reach {
		return nil
	}
	return c
}

// choose returns the best candidate, or nil. It looks further only as needed:
// at a sample of the hosts, at all, at hand-overs, and then at preemption.
func (p *placer) choose() *candidate {
	if p.scanned == 0 {
		p.scan()
	}
	for {
		best := p.best()
		switch {
		case best != nil && best.room == roomFree && !best.avoided:
			return best
		case p.scanned < len(p.scope.hosts):
			p.scan()
		case best != nil && best.room <= p.reach, p.reach == p.fullReach():
			return best
		default:
			p.reach++
			for _, h := range p.scope.hosts {
				if c := p.candidates[h]; c != nil && c.room == roomNone {
					p.assess(c, p.reach)
				}
			}
		}
	}
}

// scan adds a sample of hosts to the candidates, or all if the group tells them apart.
func (p *placer) scan() {
	hosts := p.scope.hosts
	missing := max(minSample, 2*p.group.Count)
	if len(p.affinities)+len(p.spreads) > 0 {
		missing = len(hosts)
	}
	for ; missing > 0 && p.scanned < len(hosts); p.scanned++ {
		if c := p.consider(hosts[(p.start+p.scanned)%len(hosts)]); c != nil && c.room == roomFree {
			missing--
		}
	}
}

func (p *placer) best() *candidate {
	for _, s := range p.spreads {
		s.update()
	}
	var best *candidate
	var bestScore float64
	for _, b := range p.buckets {
		if b.Len() == 0 {
			continue
		}
		top := (*b)[0]
		if p.census.brokenRule(p.bucketRules, top.Node) != nil {
			continue
		}
		score := top.score + p.spreadScore(top.Node)
		if best == nil || cmp.Or(standing(top, best), cmp.Compare(bestScore, score), cmp.Compare(top.ID, best.ID)) < 0 {
			best, bestScore = top, score
		}
	}
	return best
}

func (p *placer) spreadScore(node *model.Node) float64 {
	score := 0.0
	for _, s := range p.spreads {
		score += s.weight * s.score(node)
	}
	return score
}

// reserve gives the allocation its resources on the chosen candidate.
func (p *placer) reserve(c *candidate, resources *model.Resources) {
	c.without(slices.Concat(p.awaited, c.awaits), func() { p.demand.assign(c.host, p.random, resources) })
	c.load.take(resources)
	p.census.add(p.group.Name, c.Node, +1)
	p.assess(c, p.reach)
}

// describe records why the candidate was chosen. Every allocation stores one of
// these, so it has the scores of that host alone.
func (p *placer) describe(c *candidate) *api.AllocationMetric {
	scores := map[string]float64{"binpack": c.packing, "job-anti-affinity": c.crowding, "node-affinity": c.affinity, "node-reschedule-penalty": 0}
	sum, terms := c.score, 1+min(len(p.affinities), 1)
	if len(p.spreads) > 0 {
		scores["allocation-spread"] = p.spreadScore(c.Node)
		sum, terms = sum+scores["allocation-spread"], terms+1
	}
	if c.avoided {
		scores["node-reschedule-penalty"] = -1
		sum, terms = sum-1, terms+1
	}
	metric := p.scope.newMetric()
	metric.NodesEvaluated, metric.NodesFiltered = len(p.candidates), p.rejected
	metric.ScoreMetaData = []*api.NodeScoreMeta{{NodeID: c.ID, Scores: scores, NormScore: sum / float64(terms)}}
	return metric
}

// explain adds to the metric why the allocation can go to none of the hosts.
func (p *placer) explain(metric *api.AllocationMetric, hosts ...*host) {
	for _, h := range hosts {
		if reason := cmp.Or(p.filter.objection(h.Node), p.census.objection(p.filter.distinct, h.Node), p.volumeObjection(h.Node)); reason != "" {
			countFiltered(metric, h.Node, reason)
		} else if c := p.candidates[h]; c != nil {
			countExhausted(metric, h.Node, c.shortage)
		}
	}
}
