// Package control holds the leader's deciders: deployments, drains, periodic
// and dispatched jobs, and garbage collection. They are pure: each looks at
// state and a time, and says what to do and when to look again.
package control

import "time"

// Earliest returns the earlier of two times, where zero means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
