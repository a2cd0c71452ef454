// Package control decides what the leader should do about deployments, drains,
// periodic and dispatched jobs, CSI volumes and garbage. Its functions are pure:
// each takes state and a time, and returns what to do and when to ask again.
package control

import "time"

// Earliest returns the earlier of two times, where zero means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
