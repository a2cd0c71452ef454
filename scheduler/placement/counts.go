package placement

import (
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/scheduler/constraint"
)

// allGroups is used in place of a group's name to mean the whole job.
const allGroups = ""

// Counts counts one job's allocations by node and by node attribute, for
// distinct_hosts, distinct_property, spreads and anti-affinity.
type Counts struct {
	// byNode has an entry for each group and for allGroups.
	byNode map[string]map[*model.Node]int
	// byValue is indexed by group, attribute and value. The counts for an
	// attribute are made on first use, and kept up to date from then on.
	byValue map[string]map[string]map[string]int
}

// distinctRule limits the allocations of a group that share a value of an attribute.
type distinctRule struct {
	group, attribute string
	limit            int
}

func (r distinctRule) isDistinctHosts() bool { return r.attribute == constraint.NodeID && r.limit == 1 }

// NewCounts returns counts of no allocations.
func NewCounts() *Counts {
	return &Counts{byNode: map[string]map[*model.Node]int{}, byValue: map[string]map[string]map[string]int{}}
}

// Add counts an allocation of a group in, or out if sign is -1.
func (c *Counts) Add(group string, node *model.Node, sign int) {
	for _, group := range [...]string{group, allGroups} {
		if c.byNode[group] == nil {
			c.byNode[group] = map[*model.Node]int{}
		}
		c.byNode[group][node] += sign
		for attribute, counts := range c.byValue[group] {
			if value, found := constraint.Resolve(attribute, node); found {
				counts[value] += sign
			}
		}
	}
}

// Allows reports whether the filter's distinct constraints allow one more allocation on the node.
func (c *Counts) Allows(f *Filter, node *model.Node) bool {
	return c.brokenRule(f.distinct, node) == nil
}

// Rejection says why Allows is false, or is empty.
func (c *Counts) Rejection(f *Filter, node *model.Node) string {
	rule := c.brokenRule(f.distinct, node)
	if rule == nil {
		return ""
	}
	if rule.isDistinctHosts() {
		return api.ConstraintDistinctHosts
	}
	value, found := constraint.Resolve(rule.attribute, node)
	if !found {
		return fmt.Sprintf("missing property %q", rule.attribute)
	}
	return fmt.Sprintf("distinct_property: %s=%s used by %d allocs", rule.attribute, value, c.perValue(rule.group, rule.attribute)[value])
}

// perValue returns a map that later calls of Add go on changing.
func (c *Counts) perValue(group, attribute string) map[string]int {
	if counts := c.byValue[group][attribute]; counts != nil {
		return counts
	}
	counts := map[string]int{}
	for node, count := range c.byNode[group] {
		if value, found := constraint.Resolve(attribute, node); found {
			counts[value] += count
		}
	}
	if c.byValue[group] == nil {
		c.byValue[group] = map[string]map[string]int{}
	}
	c.byValue[group][attribute] = counts
	return counts
}

// brokenRule returns the first rule that one more allocation on the node would break.
func (c *Counts) brokenRule(rules []distinctRule, node *model.Node) *distinctRule {
	for i, rule := range rules {
		if value, found := constraint.Resolve(rule.attribute, node); !found || c.perValue(rule.group, rule.attribute)[value] >= rule.limit {
			return &rules[i]
		}
	}
	return nil
}
