// Package panics keeps a panic in one piece of work from ending the whole process.
package panics

import (
	"fmt"
	"runtime/debug"

	"github.com/hashicorp/go-hclog"
)

// Error is a panic that was caught. Its text is for users; the cause is in the log.
type Error struct {
	// In names the work, such as `driver "docker"`.
	In string
}

func (e *Error) Error() string {
	return fmt.Sprintf("internal error in %s; see the client's log", e.In)
}

// Log is for the deferred call that recovered a panic, where the stack still shows its origin.
func Log(logger hclog.Logger, in string, cause any) *Error {
	logger.Error("caught a panic", "in", in, "panic", cause, "stack", string(debug.Stack()))
	return &Error{In: in}
}

// Catch runs work. It logs a panic with its stack, and returns it as an *Error.
func Catch(logger hclog.Logger, in string, work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Log(logger, in, cause)
		}
	}()
	return work()
}

// Guard wraps the function of a goroutine, as in `go Guard(...)()` or `group.Go(Guard(...))`.
// After a panic in work it calls failed, which should fail whatever depends on that work.
func Guard(logger hclog.Logger, in string, work func(), failed func(error)) func() {
	return func() {
		if err := Catch(logger, in, func() error { work(); return nil }); err != nil {
			failed(err)
		}
	}
}
