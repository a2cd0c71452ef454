package client

import (
	"time"

	"github.com/drover/drover/internal/retry"
)

const (
	firstRetry = 10 * time.Millisecond
	maxRetry   = 3 * time.Second
	// rpcTimeout bounds each call to the servers, other than streams and drains.
	rpcTimeout = 10 * time.Second
)

// serverBackoff spaces out failed calls to the servers. Each loop takes a copy.
var serverBackoff = retry.Backoff{First: firstRetry, Max: maxRetry}

// await is false if the client shuts down first.
func (c *Client) await(event <-chan struct{}) bool {
	select {
	case <-c.ctx.Done():
	case <-event:
	}
	return c.ctx.Err() == nil
}
