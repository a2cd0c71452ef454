package admit

// value dereferences a pointer that may be nil.
func value[T any](pointer *T) (v T) {
	if pointer != nil {
		v = *pointer
	}
	return v
}

// seen is a set for finding duplicates.
type seen[K comparable] map[K]bool

// again adds key, and reports whether it was there already.
func (s seen[K]) again(key K) bool {
	before := s[key]
	s[key] = true
	return before
}

func isNil[T any](pointer *T) bool { return pointer == nil }
