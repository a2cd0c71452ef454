package command

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

const (
	// blockFor is how long a server may hold a blocking query. A request that
	// takes answerGrace longer than that went to a peer that is gone.
	blockFor    = 30 * time.Second
	answerGrace = 15 * time.Second

	// giveUpAfter outlasts an election or a server's restart.
	giveUpAfter = 2 * time.Minute

	firstBackoff = 25 * time.Millisecond
	maxBackoff   = 2 * time.Second
)

// errNoAnswer is in the error of a watch that gave up on the agent.
var errNoAnswer = errors.New("no answer from the agent")

// watch reads a path, and again each time it changes, until step returns true.
// It rides out lost connections and server errors. Once ctx is done it returns
// the context's cause.
func watch[T any](ctx context.Context, c *call, namespace, path string, step func(T) (done bool)) error {
	var index uint64
	lastAnswer, backoff, failing := time.Now(), firstBackoff, false
	for {
		asked := time.Now()
		value, newIndex, err := readOnChange[T](ctx, c, namespace, path, index, lastAnswer.Add(giveUpAfter))
		switch {
		case err == nil:
			if step(value) {
				return nil
			}
			// An answer that came at once with nothing new is from something
			// that does not block. Asking it again at once would spin.
			blocked := newIndex != index || time.Since(asked) >= maxBackoff
			index, lastAnswer, failing = newIndex, time.Now(), false
			if blocked {
				backoff = firstBackoff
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
				c.warnf("    %s: Retrying after an error: %v", now(), err)
			}
			// A server that was restored may count from a lower index.
			index, failing = 0, true
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(backoff):
			backoff = min(2*backoff, maxBackoff)
		}
	}
}

// readOnChange makes one blocking query, and returns the index for the next.
func readOnChange[T any](ctx context.Context, c *call, namespace, path string, index uint64, giveUp time.Time) (value T, next uint64, err error) {
	// The last try keeps a little time, so that its error is the real one.
	ctx, cancel := context.WithTimeout(ctx, min(blockFor+answerGrace, max(time.Until(giveUp), maxBackoff)))
	defer cancel()
	q := c.query(namespace).WithContext(ctx)
	if index > 0 {
		q.WaitIndex, q.WaitTime = index, blockFor
	}
	meta, err := c.client.Raw().Query(path, &value, q)
	if err != nil {
		return value, 0, err
	}
	return value, max(meta.LastIndex, 1), nil
}

func isTransient(err error) bool {
	code := statusCode(err)
	return code == 0 || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
}
