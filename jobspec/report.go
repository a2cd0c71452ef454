package jobspec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

const (
	maxProblems     = 20 // errors shown, and warnings shown
	maxMessageBytes = 2000
)

// report collects errors and warnings, without duplicates: a dynamic block
// repeats the same problem in every iteration.
type report struct {
	errors   []string
	warnings []string
	stopped  bool // set by a fatal error, after which others are dropped
}

func (r *report) failed() bool { return len(r.errors) > 0 }

func (r *report) err() error { return errors.New(strings.Join(r.errors, "\n")) }

func (r *report) fail(at hcl.Range, summary, format string, args ...any) {
	r.check(diagnostic(at, summary, format, args...))
}

// stop records an error that try() cannot catch, and ends the evaluation.
func (r *report) stop(at hcl.Range, summary, format string, args ...any) {
	r.fail(at, summary, format, args...)
	r.stopped = true
}

// check records the errors in diags, and reports whether work can go on.
func (r *report) check(diags hcl.Diagnostics) bool {
	for _, diag := range diags {
		if diag.Severity != hcl.DiagError || r.stopped {
			continue
		}
		if message := shorten(diag.Error()); !slices.Contains(r.errors, message) {
			r.errors = append(r.errors, message)
		}
		if len(r.errors) == maxProblems {
			r.errors = append(r.errors, "Further errors are not shown.")
			r.stopped = true
		}
	}
	return !diags.HasErrors() && !r.stopped
}

func (r *report) warn(at fmt.Stringer, format string, args ...any) {
	if len(r.warnings) > maxProblems {
		return
	}
	message := shorten(at.String() + ": " + fmt.Sprintf(format, args...))
	switch {
	case slices.Contains(r.warnings, message):
	case len(r.warnings) == maxProblems:
		r.warnings = append(r.warnings, "Further warnings are not shown.")
	default:
		r.warnings = append(r.warnings, message)
	}
}

func diagnostic(at hcl.Range, summary, format string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Subject: &at, Summary: summary, Detail: fmt.Sprintf(format, args...)}}
}

// shorten truncates a message, and drops the stack trace that cty adds when a
// function panics on its arguments.
func shorten(message string) string {
	message, _, _ = strings.Cut(message, "\ngoroutine ")
	if len(message) > maxMessageBytes {
		return strings.ToValidUTF8(message[:maxMessageBytes], "") + "..."
	}
	return message
}
