package client

import (
	"math/rand/v2"
	"time"
)

const (
	firstRetry = 10 * time.Millisecond
	lastRetry  = 3 * time.Second
	// rpcTimeout bounds each call to the servers, other than streams and drains.
	rpcTimeout = 10 * time.Second
)

// bell wakes one goroutine. A ring is kept until it is heard.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// backoff spaces out retries. Its zero value starts afresh.
type backoff struct{ last time.Duration }

func (b *backoff) next() time.Duration {
	b.last = min(max(firstRetry, 2*b.last), lastRetry)
	return jittered(b.last)
}

// jittered takes up to a quarter off, so that nodes do not act in step.
func jittered(d time.Duration) time.Duration { return d - rand.N(d/4+1) }

// await is false if the client shuts down first.
func (c *Client) await(event <-chan struct{}) bool {
	select {
	case <-c.ctx.Done():
	case <-event:
	}
	return c.ctx.Err() == nil
}
