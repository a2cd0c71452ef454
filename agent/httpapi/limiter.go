package httpapi

import "net/http"

// Limiter bounds how many requests do a costly thing at once, and how many wait to.
type Limiter struct{ running, admitted chan struct{} }

// NewLimiter lets running calls work at once, and waiting more queue.
func NewLimiter(running, waiting int) Limiter {
	return Limiter{make(chan struct{}, running), make(chan struct{}, running+waiting)}
}

// Do runs work when its turn comes, unless canceled is closed first. It answers 429 if the queue is full.
func (l Limiter) Do(canceled <-chan struct{}, work func() (any, error)) (any, error) {
	select {
	case l.admitted <- struct{}{}:
		defer func() { <-l.admitted }()
	default:
		return nil, StatusErrorf(http.StatusTooManyRequests, "the agent already has %d requests of this kind; try again", cap(l.admitted))
	}
	select {
	case l.running <- struct{}{}:
		defer func() { <-l.running }()
		return work()
	case <-canceled:
		return nil, StatusErrorf(http.StatusRequestTimeout, "the request ended while it waited for its turn")
	}
}
