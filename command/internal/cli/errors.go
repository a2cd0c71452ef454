package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/hashicorp/nomad/api"
)

// An exitError ends a command with a message, an exit code, or both.
type exitError struct {
	err   error // nil when there is nothing to print
	code  int   // 0 leaves it to the command's ErrorCode
	usage bool  // point to the help
}

func (e *exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// Failf makes an error whose text is a sentence for the user.
func Failf(format string, args ...any) error {
	return &exitError{err: fmt.Errorf(format, args...)}
}

// Usagef is Failf for a wrong command line. The message is followed by a pointer to -help.
func Usagef(format string, args ...any) error {
	return &exitError{err: fmt.Errorf(format, args...), usage: true}
}

// ExitWith ends the command with a code other than 0. It prints err unless it is nil.
func ExitWith(code int, err error) error {
	return &exitError{err: err, code: code}
}

// StatusCode returns the HTTP status behind an error, or 0 if no answer came.
func StatusCode(err error) int {
	response, _ := errors.AsType[api.UnexpectedResponseError](err)
	return response.StatusCode()
}

// IsDenied reports whether the agent answered 403.
func IsDenied(err error) bool { return StatusCode(err) == http.StatusForbidden }

// IsNotFound reports whether the agent answered 404.
func IsNotFound(err error) bool { return StatusCode(err) == http.StatusNotFound }
