package scheduler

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

const nodeIDTarget = "${node.unique.id}"

// resolve reads one side of a constraint: a fact of the node, or else a literal.
func resolve(target string, node *model.Node) (value string, found bool) {
	name, isFact := strings.CutPrefix(target, "${")
	if !isFact {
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

// matcher applies the operators of constraints and affinities. An operand that
// does not parse, which can come from a node's facts, matches nothing.
type matcher struct {
	// parsed remembers the operators that are costly. Nodes share few values.
	parsed  map[comparison]bool
	regexps map[string]*regexp.Regexp
}

type comparison struct{ left, operator, right string }

func newMatcher() *matcher {
	return &matcher{parsed: map[comparison]bool{}, regexps: map[string]*regexp.Regexp{}}
}

func (m *matcher) holds(leftTarget, operator, rightTarget string, node *model.Node) bool {
	left, hasLeft := resolve(leftTarget, node)
	right, hasRight := resolve(rightTarget, node)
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
	result, known := m.parsed[key]
	if !known {
		result = m.compare(left, operator, right)
		m.parsed[key] = result
	}
	return result
}

func (m *matcher) compare(left, operator, right string) bool {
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
