// Package blocking bounds calls that nothing can interrupt, such as those on a hung mount.
package blocking

import (
	"context"
	"fmt"
	"runtime/debug"
)

// Call returns the result of do, or the cause of ctx's end if that comes first. do then runs on
// unattended, so the caller must not touch what it uses. A panic in do is raised in the caller.
func Call[T any](ctx context.Context, do func() (T, error)) (result T, err error) {
	type outcome struct {
		result   T
		err      error
		panicked string
	}
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		defer func() {
			if cause := recover(); cause != nil {
				o.panicked = fmt.Sprintf("%v\n%s", cause, debug.Stack())
			}
			done <- o
		}()
		o.result, o.err = do()
	}()
	select {
	case o := <-done:
		if o.panicked != "" {
			panic(o.panicked)
		}
		return o.result, o.err
	case <-ctx.Done():
		return result, context.Cause(ctx)
	}
}

// Run is Call for work without a result.
func Run(ctx context.Context, do func() error) error {
	_, err := Call(ctx, func() (struct{}, error) { return struct{}{}, do() })
	return err
}
