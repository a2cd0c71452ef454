package acl

import (
	"slices"
	"strings"

	"github.com/drover/drover/internal/glob"
)

// Rules is the union of some policies. It is immutable, and the zero value allows nothing.
type Rules struct {
	exact map[target]capabilitySet
	// globs holds the targets with a wildcard, by scope.
	globs map[Scope][]target
}

type target struct {
	scope      Scope
	name, path string
}

type capabilitySet []Capability

func (s capabilitySet) denies() bool { return slices.Contains(s, Deny) }

// hasAny reports whether one of wanted is granted. If wanted is empty, any capability counts.
func (s capabilitySet) hasAny(wanted []Capability) bool {
	return len(s) > 0 && !s.denies() &&
		(len(wanted) == 0 || slices.ContainsFunc(wanted, func(c Capability) bool { return slices.Contains(s, c) }))
}

// Combine merges rules. Those for the same target pool their capabilities.
func Combine(rules []Rule) *Rules {
	sum := &Rules{exact: map[target]capabilitySet{}, globs: map[Scope][]target{}}
	for _, rule := range rules {
		t := target{rule.Scope, rule.Name, rule.Path}
		have, seen := sum.exact[t]
		if !seen && strings.Contains(t.name+t.path, "*") {
			sum.globs[t.scope] = append(sum.globs[t.scope], t)
		}
		sum.exact[t] = union(have, rule.Capabilities)
	}
	return sum
}

// lookup returns the capabilities of the exact rule for a target or, without one,
// of the matching globs that have the most literal characters.
func (r *Rules) lookup(wanted target) (found capabilitySet) {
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
		found = union(found, r.exact[t])
	}
	return found
}

// Allows reports whether one of the capabilities is given for a name, which is
// empty in a scope without names. With none listed, any will do.
func (r *Rules) Allows(scope Scope, name string, anyOf ...Capability) bool {
	return r.lookup(target{scope: scope, name: name}).hasAny(anyOf)
}

// AllowsSome reports whether any rule of the scope gives one of the capabilities.
func (r *Rules) AllowsSome(scope Scope, anyOf ...Capability) bool {
	for t, s := range r.exact {
		if t.scope == scope && s.hasAny(anyOf) {
			return true
		}
	}
	return false
}

// AllowsVariable is Allows for a variable. A workload may read and list its own
// variables, unless an exact rule covers the path.
func (r *Rules) AllowsVariable(namespace, path string, own bool, anyOf ...Capability) bool {
	wanted := target{Variables, namespace, path}
	if _, named := r.exact[wanted]; own && !named && (capabilitySet{Read, List}).hasAny(anyOf) {
		return true
	}
	return r.lookup(wanted).hasAny(anyOf)
}
