package command

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

// sorted yields a map's entries in the order of their keys.
func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

// failedGroupHeading introduces the reasons why a group was not placed.
func failedGroupHeading(group string, m *api.AllocationMetric) string {
	return fmt.Sprintf("Task Group %q (failed to place %s):", group, format.Count(m.CoalescedFailures+1, "allocation"))
}

// placementReasons lists why nodes were passed over, one indented line each.
func placementReasons(m *api.AllocationMetric, indent string) string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, indent+"* "+fmt.Sprintf(format, args...)) }
	if m.NodesEvaluated == 0 {
		add("No nodes were eligible for evaluation")
	}
	for datacenter, n := range sorted(m.NodesAvailable) {
		if n == 0 {
			add("No nodes are available in datacenter %q", datacenter)
		}
	}
	for class, n := range sorted(m.ClassFiltered) {
		add("Class %q: %d nodes excluded by filter", class, n)
	}
	for constraint, n := range sorted(m.ConstraintFiltered) {
		add("Constraint %q: %d nodes excluded by filter", constraint, n)
	}
	if m.NodesExhausted > 0 {
		add("Resources exhausted on %d nodes", m.NodesExhausted)
	}
	for class, n := range sorted(m.ClassExhausted) {
		add("Class %q exhausted on %d nodes", class, n)
	}
	for dimension, n := range sorted(m.DimensionExhausted) {
		add("Dimension %q exhausted on %d nodes", dimension, n)
	}
	for _, dimension := range m.QuotaExhausted {
		add("Quota limit hit %q", dimension)
	}
	return strings.Join(lines, "\n")
}

// placementMetrics is placementReasons and the scores of the best nodes.
func placementMetrics(m *api.AllocationMetric) string {
	reasons := placementReasons(m, "  ")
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
