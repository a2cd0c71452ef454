package httpapi

import "net/http"

// One parse can take seconds of CPU, which an agent also needs for its heartbeats.
const (
	parsesAtOnce  = 2
	parsesWaiting = 62
)

// gate bounds how many requests do a costly thing at once, and how many wait to.
type gate struct{ running, admitted chan struct{} }

func newGate(running, waiting int) gate {
	return gate{make(chan struct{}, running), make(chan struct{}, running+waiting)}
}

// pass runs work when its turn comes, unless the caller has left by then.
func (g gate) pass(left <-chan struct{}, work func() (any, error)) (any, error) {
	select {
	case g.admitted <- struct{}{}:
		defer func() { <-g.admitted }()
	default:
		return nil, statusErrorf(http.StatusTooManyRequests, "the agent already has %d requests of this kind; try again", cap(g.admitted))
	}
	select {
	case g.running <- struct{}{}:
		defer func() { <-g.running }()
		return work()
	case <-left:
		return nil, statusErrorf(http.StatusRequestTimeout, "the request ended while it waited for its turn")
	}
}
