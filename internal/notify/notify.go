// Package notify wakes a goroutine that has work to look for.
package notify

// Chan is received from by one goroutine. Notifications that it has not yet
// received merge into one, so none is lost and no sender blocks.
type Chan chan struct{}

// New returns a Chan with no notification pending.
func New() Chan { return make(Chan, 1) }

// Notify wakes the receiver now, or when it next waits.
func (c Chan) Notify() {
	select {
	case c <- struct{}{}:
	default:
	}
}
