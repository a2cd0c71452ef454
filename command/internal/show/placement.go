package show

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

// FailedGroupHeading introduces the reasons why a group was not placed.
func FailedGroupHeading(group string, m *api.AllocationMetric) string {
	return fmt.Sprintf("Task Group %q (failed to place %s):", group, format.Count(m.CoalescedFailures+1, "allocation"))
}

// PlacementReasons lists why the scheduler rejected nodes, one indented line each.
func PlacementReasons(m *api.AllocationMetric, indent string) string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, indent+"* "+fmt.Sprintf(format, args...)) }
	if m.NodesEvaluated == 0 {
		add("No nodes were eligible for evaluation")
	}
	for datacenter, n := range format.Sorted(m.NodesAvailable) {
		if n == 0 {
			add("No nodes are available in datacenter %q", datacenter)
		}
	}
	for class, n := range format.Sorted(m.ClassFiltered) {
		add("Class %q: %d nodes excluded by filter", class, n)
	}
	for constraint, n := range format.Sorted(m.ConstraintFiltered) {
		add("Constraint %q: %d nodes excluded by filter", constraint, n)
	}
	if m.NodesExhausted > 0 {
		add("Resources exhausted on %d nodes", m.NodesExhausted)
	}
	for class, n := range format.Sorted(m.ClassExhausted) {
		add("Class %q exhausted on %d nodes", class, n)
	}
	for dimension, n := range format.Sorted(m.DimensionExhausted) {
		add("Dimension %q exhausted on %d nodes", dimension, n)
	}
	for _, dimension := range m.QuotaExhausted {
		add("Quota limit hit %q", dimension)
	}
	return strings.Join(lines, "\n")
}

// PlacementMetrics is PlacementReasons and the scores of the best nodes.
func PlacementMetrics(m *api.AllocationMetric) string {
	reasons := PlacementReasons(m, "  ")
	if len(m.ScoreMetaData) == 0 {
		return reasons
	}
	var scorers []string
	for _, node := range m.ScoreMetaData {
		scorers = slices.AppendSeq(scorers, maps.Keys(node.Scores))
	}
	slices.Sort(scorers)
	scorers = slices.Compact(scorers)

	table := format.NewTable(strings.Join(slices.Concat([]string{"Node"}, scorers, []string{"final score"}), "|"))
	for _, node := range m.ScoreMetaData {
		row := []any{node.NodeID}
		for _, scorer := range scorers {
			row = append(row, fmt.Sprintf("%.3g", node.Scores[scorer]))
		}
		table.Row(append(row, fmt.Sprintf("%.3g", node.NormScore))...)
	}
	return strings.TrimPrefix(reasons+"\n"+table.String(), "\n")
}

// BlockedEval names the blocked evaluation that will place what eval could not.
func BlockedEval(c *cli.Call, eval *api.Evaluation) string {
	return fmt.Sprintf("Evaluation %q waiting for additional capacity to place remainder", c.ID(eval.BlockedEval))
}
