package scheduler

import (
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// wholeJob stands in place of a group's name for all of a job's groups.
const wholeJob = ""

// census counts one job's allocations by the facts of their nodes.
type census struct {
	// members counts allocations per node, for each group and for wholeJob.
	members map[string]map[*model.Node]int
	// tallies are made on first use and then kept in step.
	tallies map[string]map[string]map[string]int
}

// tallyKey names the allocations of a group, counted by one fact of their nodes.
type tallyKey struct{ among, target string }

// distinctRule allows only so many allocations per value.
type distinctRule struct {
	tallyKey
	limit int
}

func newCensus() *census {
	return &census{members: map[string]map[*model.Node]int{}, tallies: map[string]map[string]map[string]int{}}
}

// add counts an allocation in, or out if sign is -1.
func (c *census) add(group string, node *model.Node, sign int) {
	for _, among := range [...]string{group, wholeJob} {
		if c.members[among] == nil {
			c.members[among] = map[*model.Node]int{}
		}
		c.members[among][node] += sign
		for target, tally := range c.tallies[among] {
			if value, found := resolve(target, node); found {
				tally[value] += sign
			}
		}
	}
}

func (c *census) tally(key tallyKey) map[string]int {
	if tally := c.tallies[key.among][key.target]; tally != nil {
		return tally
	}
	tally := map[string]int{}
	for node, count := range c.members[key.among] {
		if value, found := resolve(key.target, node); found {
			tally[value] += count
		}
	}
	if c.tallies[key.among] == nil {
		c.tallies[key.among] = map[string]map[string]int{}
	}
	c.tallies[key.among][key.target] = tally
	return tally
}

// brokenRule returns the first rule that one more allocation on the node would break.
func (c *census) brokenRule(rules []distinctRule, node *model.Node) *distinctRule {
	for i, rule := range rules {
		if value, found := resolve(rule.target, node); !found || c.tally(rule.tallyKey)[value] >= rule.limit {
			return &rules[i]
		}
	}
	return nil
}

// objection is brokenRule in words.
func (c *census) objection(rules []distinctRule, node *model.Node) string {
	rule := c.brokenRule(rules, node)
	if rule == nil {
		return ""
	}
	if rule.isDistinctHosts() {
		return api.ConstraintDistinctHosts
	}
	value, found := resolve(rule.target, node)
	if !found {
		return fmt.Sprintf("missing property %q", rule.target)
	}
	return fmt.Sprintf("distinct_property: %s=%s used by %d allocs", rule.target, value, c.tally(rule.tallyKey)[value])
}

func (r distinctRule) isDistinctHosts() bool { return r.target == nodeIDTarget && r.limit == 1 }
