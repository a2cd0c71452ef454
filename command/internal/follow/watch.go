// Package follow waits for evaluations, deployments, batch jobs and stops with blocking
// queries, and prints their progress.
package follow

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/internal/retry"
)

const (
	// queryWaitTime is how long a server may hold a blocking query. A request that
	// takes responseGrace longer than that is treated as a lost connection.
	queryWaitTime = 30 * time.Second
	responseGrace = 15 * time.Second

	// giveUpAfter outlasts an election or a server's restart.
	giveUpAfter = 2 * time.Minute

	firstBackoff = 25 * time.Millisecond
	maxBackoff   = 2 * time.Second
)

// errNoAnswer is wrapped by the error of a watch that gave up on the agent.
var errNoAnswer = errors.New("no answer from the agent")

// Watch reads a path, and again each time it changes, until step returns true. It
// retries lost connections and server errors for up to giveUpAfter. Once ctx is done it
// returns the context's cause.
func Watch[T any](ctx context.Context, c *cli.Call, namespace, path string, step func(T) (done bool)) error {
	var index uint64
	backoff := retry.Backoff{First: firstBackoff, Max: maxBackoff}
	lastAnswer, pauses, failing := time.Now(), 0, false
	for {
		asked := time.Now()
		value, newIndex, err := readOnChange[T](ctx, c, namespace, path, index, lastAnswer.Add(giveUpAfter))
		switch {
		case err == nil:
			if step(value) {
				return nil
			}
			// An immediate answer with the same index means that the agent or a
			// proxy does not block. Pause then, or this loop would spin.
			blocked := newIndex != index || time.Since(asked) >= maxBackoff
			index, lastAnswer, failing = newIndex, time.Now(), false
			if blocked {
				pauses = 0
				continue
			}
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !isTransient(err):
			return err
		case time.Since(lastAnswer) >= giveUpAfter:
			return fmt.Errorf("%w for %s: %w", errNoAnswer, giveUpAfter, err)
		default:
			if !failing {
				c.Warnf("    %s: Retrying after an error: %v", format.Now(), err)
			}
			// A server that was restored may count from a lower index.
			index, failing = 0, true
		}
		if !retry.Sleep(ctx, backoff.Delay(pauses)) {
			return context.Cause(ctx)
		}
		pauses++
	}
}

// readOnChange makes one blocking query, and returns the index for the next.
func readOnChange[T any](ctx context.Context, c *cli.Call, namespace, path string, index uint64, giveUp time.Time) (value T, next uint64, err error) {
	// The last attempt gets at least maxBackoff, so that it fails with the real error and not a timeout.
	ctx, cancel := context.WithTimeout(ctx, min(queryWaitTime+responseGrace, max(time.Until(giveUp), maxBackoff)))
	defer cancel()
	q := c.Query(namespace).WithContext(ctx)
	if index > 0 {
		q.WaitIndex, q.WaitTime = index, queryWaitTime
	}
	meta, err := c.Client.Raw().Query(path, &value, q)
	if err != nil {
		return value, 0, err
	}
	return value, max(meta.LastIndex, 1), nil
}

func isTransient(err error) bool {
	code := cli.StatusCode(err)
	return code == 0 || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
}
