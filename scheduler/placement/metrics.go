package placement

import (
	"cmp"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// Unswapped is the reason why a node that would qualify is left out after a takeover.
const Unswapped = "node is " + model.NotSwapped

// NewMetric returns a metric that has only the size of the scope.
func (s *Scope) NewMetric() *api.AllocationMetric {
	return &api.AllocationMetric{NodePool: s.pool, NodesInPool: s.inPool, NodesAvailable: s.byDatacenter}
}

// CountFiltered adds a node that does not qualify to a metric.
func CountFiltered(metric *api.AllocationMetric, node *model.Node, reason string) {
	metric.NodesEvaluated++
	metric.NodesFiltered++
	addCount(&metric.ConstraintFiltered, truncate(reason), 1)
	if node.Class != "" {
		addCount(&metric.ClassFiltered, node.Class, 1)
	}
}

// countExhausted adds a node that qualifies but has no room to a metric.
func countExhausted(metric *api.AllocationMetric, node *model.Node, shortage string) {
	metric.NodesEvaluated++
	metric.NodesExhausted++
	addCount(&metric.DimensionExhausted, truncate(shortage), 1)
	if node.Class != "" {
		addCount(&metric.ClassExhausted, node.Class, 1)
	}
}

// truncate shortens text from a job, which metrics repeat for each group and allocation.
func truncate(reason string) string {
	const longest = 512
	if len(reason) <= longest {
		return reason
	}
	return strings.ToValidUTF8(reason[:longest], "") + "..."
}

// successMetric records why the candidate was chosen. Every allocation stores
// one, so it has only the scores of the chosen node.
func (s *search) successMetric(c *candidate) *api.AllocationMetric {
	scores := map[string]float64{"binpack": c.packing, "job-anti-affinity": c.antiAffinity, "node-affinity": c.affinity, "node-reschedule-penalty": 0}
	sum, terms := c.score, 1+min(len(s.affinities), 1)
	if len(s.spreads) > 0 {
		scores["allocation-spread"] = s.spreadScore(c.Node)
		sum, terms = sum+scores["allocation-spread"], terms+1
	}
	if c.avoided {
		scores["node-reschedule-penalty"] = -1
		sum, terms = sum-1, terms+1
	}
	metric := s.scope.NewMetric()
	metric.NodesEvaluated, metric.NodesFiltered = len(s.candidates), s.rejected
	metric.ScoreMetaData = []*api.NodeScoreMeta{{NodeID: c.ID, Scores: scores, NormScore: sum / float64(terms)}}
	return metric
}

// explain adds to the metric why the allocation can go to none of the hosts.
func (s *search) explain(metric *api.AllocationMetric, hosts ...*host) {
	for _, h := range hosts {
		if reason := cmp.Or(s.filter.Rejection(h.Node), s.counts.Rejection(s.filter, h.Node), s.volumeRejection(h.Node)); reason != "" {
			CountFiltered(metric, h.Node, reason)
		} else if h.Unswapped {
			CountFiltered(metric, h.Node, Unswapped)
		} else if c := s.candidates[h]; c != nil {
			countExhausted(metric, h.Node, c.shortage)
		}
	}
}

// addUnmetDemand adds to a failure's metric how much of each exhausted resource
// the unplaced allocations would need.
func addUnmetDemand(metric *api.AllocationMetric, group *model.Group) {
	if metric.NodesExhausted == 0 {
		return
	}
	unmet := func(shortage string, amount int) *int {
		return new(min(metric.DimensionExhausted[shortage], 1) * amount * (metric.CoalescedFailures + 1))
	}
	metric.ResourcesExhausted = map[string]*api.Resources{}
	for _, task := range group.Tasks {
		metric.ResourcesExhausted[task.Name] = &api.Resources{
			CPU:      unmet(shortages[model.CPUMHz], task.CPU),
			Cores:    unmet(shortageOfCores, task.Cores),
			MemoryMB: unmet(shortages[model.MemoryMB], task.MemoryMB),

			MemoryMaxMB: new(0),
			DiskMB:      new(0),
		}
	}
}
