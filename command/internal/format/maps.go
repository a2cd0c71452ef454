package format

import (
	"iter"
	"maps"
	"slices"
)

// PairsOf lists a map in the order of its keys.
func PairsOf[V any](m map[string]V) (p Pairs) {
	for key, value := range Sorted(m) {
		p.Add(key, value)
	}
	return p
}

// Sorted yields a map's entries in the order of their keys.
func Sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}
