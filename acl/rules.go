package acl

import (
	"slices"
	"strings"

	"github.com/drover/drover/internal/glob"
)

// Rules is the sum of some policies. It never changes, and the zero value allows nothing.
type Rules struct {
	exact map[target]granted
	// globs holds the targets with a wildcard, by scope.
	globs map[Scope][]target
}

type target struct {
	scope      Scope
	name, path string
}

type granted []Capability

func (g granted) denies() bool { return slices.Contains(g, Deny) }

// hasAny takes an empty list for any capability at all.
func (g granted) hasAny(wanted []Capability) bool {
	return len(g) > 0 && !g.denies() &&
		(len(wanted) == 0 || slices.ContainsFunc(wanted, func(c Capability) bool { return slices.Contains(g, c) }))
}

// Combine adds up rules. Those with the same name become one.
func Combine(rules []Rule) *Rules {
	sum := &Rules{exact: map[target]granted{}, globs: map[Scope][]target{}}
	for _, rule := range rules {
		t := target{rule.Scope, rule.Name, rule.Path}
		have, seen := sum.exact[t]
		if !seen && strings.Contains(t.name+t.path, "*") {
			sum.globs[t.scope] = append(sum.globs[t.scope], t)
		}
		sum.exact[t] = merged(have, rule.Capabilities)
	}
	return sum
}

// closest returns what the rule for exactly this target gives, or else the globs
// that match it with the most characters other than wildcards.
func (r *Rules) closest(wanted target) (found granted) {
	if exact, ok := r.exact[wanted]; ok {
		return exact
	}
	best := -1
	for _, t := range r.globs[wanted.scope] {
		fixed := len(t.name) + len(t.path) - strings.Count(t.name, "*") - strings.Count(t.path, "*")
		if fixed < best || !glob.Match(t.name, wanted.name) || !glob.Match(t.path, wanted.path) {
			continue
		}
		if fixed > best {
			best, found = fixed, nil
		}
		found = merged(found, r.exact[t])
	}
	return found
}

// Allows reports whether one of the capabilities is given for a name, which is
// empty in a scope without names. With none listed, any will do.
func (r *Rules) Allows(scope Scope, name string, anyOf ...Capability) bool {
	return r.closest(target{scope: scope, name: name}).hasAny(anyOf)
}

// AllowsSome reports whether any rule of the scope gives one of the capabilities.
func (r *Rules) AllowsSome(scope Scope, anyOf ...Capability) bool {
	for t, g := range r.exact {
		if t.scope == scope && g.hasAny(anyOf) {
			return true
		}
	}
	return false
}

// AllowsVariable is Allows for a variable. A workload may read the variables
// that are its own, unless a rule without wildcards names one.
func (r *Rules) AllowsVariable(namespace, path string, own bool, anyOf ...Capability) bool {
	wanted := target{Variables, namespace, path}
	if _, named := r.exact[wanted]; own && !named && (granted{Read, List}).hasAny(anyOf) {
		return true
	}
	return r.closest(wanted).hasAny(anyOf)
}
