// Package glob matches names against patterns in which only "*" is special.
package glob

import "strings"

// Match reads "*" as any run of characters, slashes included. It does not
// allocate, since the scheduler calls it for every node and ACLs for every row.
func Match(pattern, name string) bool {
	part, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return part == name
	}
	name, found := strings.CutPrefix(name, part)
	for found {
		if part, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(name, part)
		}
		_, name, found = strings.Cut(name, part)
	}
	return false
}

// MatchAny reports whether one of the patterns matches.
func MatchAny(patterns []string, name string) bool {
	for _, pattern := range patterns {
		if Match(pattern, name) {
			return true
		}
	}
	return false
}
