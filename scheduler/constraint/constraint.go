// Package constraint evaluates the operators of constraints and affinities against a node.
package constraint

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// NodeID is the attribute that is different for every node.
const NodeID = "${node.unique.id}"

// Resolve reads one side of a constraint: an attribute of the node, such as
// ${attr.kernel.name}, or else a literal.
func Resolve(target string, node *model.Node) (value string, found bool) {
	name, isAttribute := strings.CutPrefix(target, "${")
	if !isAttribute {
		return target, true
	}
	name = strings.TrimSuffix(name, "}")
	switch family, key, _ := strings.Cut(name, "."); family {
	case "attr":
		value, found = node.Attributes[key]
		return value, found
	case "meta":
		value, found = node.Meta[key]
		return value, found
	}
	switch name {
	case "node.unique.id":
		return node.ID, true
	case "node.unique.name":
		return node.Name, true
	case "node.datacenter":
		return node.Datacenter, true
	case "node.class":
		return node.Class, true
	case "node.pool":
		return node.Pool, true
	}
	return "", false
}

// Matcher applies the operators of constraints and affinities. An operand that
// does not parse, which can come from a node's attributes, matches nothing.
type Matcher struct {
	// results caches the operators that parse their operands. Most nodes have the same values.
	results map[comparison]bool
	regexps map[string]*regexp.Regexp
}

type comparison struct{ left, operator, right string }

// NewMatcher returns a matcher with empty caches. It is not safe for concurrent use.
func NewMatcher() *Matcher {
	return &Matcher{results: map[comparison]bool{}, regexps: map[string]*regexp.Regexp{}}
}

// MeetsAll reports whether a node meets the constraints. It skips distinct_hosts
// and distinct_property, which depend on where allocations are.
func MeetsAll(node *model.Node, constraints []*api.Constraint) bool {
	m := NewMatcher()
	return !slices.ContainsFunc(constraints, func(c *api.Constraint) bool {
		distinct := c.Operand == api.ConstraintDistinctHosts || c.Operand == api.ConstraintDistinctProperty
		return !distinct && !m.Holds(c.LTarget, c.Operand, c.RTarget, node)
	})
}

// Holds reports whether a comparison is true of the node.
func (m *Matcher) Holds(leftTarget, operator, rightTarget string, node *model.Node) bool {
	left, hasLeft := Resolve(leftTarget, node)
	right, hasRight := Resolve(rightTarget, node)
	switch operator {
	case api.ConstraintAttributeIsSet:
		return hasLeft
	case api.ConstraintAttributeIsNotSet:
		return !hasLeft
	case "!=", "not":
		return hasLeft != hasRight || left != right
	case "=", "==", "is":
		return hasLeft && hasRight && left == right
	}
	if !hasLeft || !hasRight {
		return false
	}
	key := comparison{left, operator, right}
	result, known := m.results[key]
	if !known {
		result = m.compare(left, operator, right)
		m.results[key] = result
	}
	return result
}

func (m *Matcher) compare(left, operator, right string) bool {
	switch operator {
	case api.ConstraintRegex:
		pattern, known := m.regexps[right]
		if !known {
			pattern, _ = regexp.Compile(right)
			m.regexps[right] = pattern
		}
		return pattern != nil && pattern.MatchString(left)
	case api.ConstraintVersion:
		return inVersionRange(left, right)
	case api.ConstraintSemver:
		return inSemverRange(left, right)
	case api.ConstraintSetContains, api.ConstraintSetContainsAll:
		have := splitList(left)
		return !slices.ContainsFunc(splitList(right), func(item string) bool { return !slices.Contains(have, item) })
	case api.ConstraintSetContainsAny:
		have := splitList(left)
		return slices.ContainsFunc(splitList(right), func(item string) bool { return slices.Contains(have, item) })
	}
	return orderSatisfies(compareValues(left, right), operator)
}

func splitList(list string) []string {
	items := strings.Split(list, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}

// compareValues orders two numbers by value, and anything else as text.
func compareValues(left, right string) int {
	if l, err := strconv.ParseInt(left, 10, 64); err == nil {
		if r, err := strconv.ParseInt(right, 10, 64); err == nil {
			return cmp.Compare(l, r)
		}
	}
	if l, err := strconv.ParseFloat(left, 64); err == nil && !math.IsNaN(l) {
		if r, err := strconv.ParseFloat(right, 64); err == nil && !math.IsNaN(r) {
			return cmp.Compare(l, r)
		}
	}
	return strings.Compare(left, right)
}

func orderSatisfies(order int, operator string) bool {
	switch operator {
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	case "=":
		return order == 0
	case "!=":
		return order != 0
	}
	return false
}

func inVersionRange(text, clauses string) bool {
	have, err := version.NewVersion(text)
	if err != nil {
		return false
	}
	want, err := version.NewConstraint(clauses)
	return err == nil && want.Check(have)
}

// inSemverRange orders pre-releases like any other version, which inVersionRange does not.
func inSemverRange(text, clauses string) bool {
	have, err := version.NewVersion(text)
	if err != nil {
		return false
	}
	for _, clause := range splitList(clauses) {
		number := strings.TrimLeft(clause, "<>!=")
		operator := cmp.Or(strings.TrimSuffix(clause, number), "=")
		bound, err := version.NewSemver(strings.TrimSpace(number))
		if err != nil || !orderSatisfies(have.Compare(bound), operator) {
			return false
		}
	}
	return true
}
