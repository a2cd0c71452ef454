// Package notify wakes goroutines that wait for work or for a change.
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

// Broadcast wakes every goroutine that waits for some state to change. The lock
// that guards the state must be held for both methods. Its zero value is ready for use.
type Broadcast struct{ changed chan struct{} }

// Changed returns a channel that the next Notify closes.
func (b *Broadcast) Changed() <-chan struct{} {
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return b.changed
}

// Notify wakes all who have called Changed since the last call.
func (b *Broadcast) Notify() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}
