package jobspec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

const (
	maxProblems     = 20 // errors shown, and warnings shown
	maxMessageBytes = 2000
)

// parser is the state of reading one HCL job.
type parser struct {
	report
	budget

	root     *hcl.EvalContext
	sources  map[string][]byte // by file name
	compiled map[hcl.Range]hclsyntax.Expression
	locals   locals
}

func newParser(allowFS bool) *parser {
	p := &parser{
		budget:   newBudget(),
		sources:  map[string][]byte{},
		compiled: map[hcl.Range]hclsyntax.Expression{},
	}
	p.root = &hcl.EvalContext{Variables: map[string]cty.Value{}, Functions: functions(allowFS)}
	p.guardFunctions()
	return p
}

// report collects errors and warnings, each once, although a dynamic block
// meets the same problem in every round.
type report struct {
	errors   []string
	warnings []string
	stopped  bool // after a problem from which nothing more is to be learned
}

func (r *report) failed() bool { return len(r.errors) > 0 }

func (r *report) err() error { return errors.New(strings.Join(r.errors, "\n")) }

func (r *report) fail(at hcl.Range, summary, format string, args ...any) {
	r.check(problem(at, summary, format, args...))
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

func problem(at hcl.Range, summary, format string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Subject: &at, Summary: summary, Detail: fmt.Sprintf(format, args...)}}
}

// shorten also drops the stack trace, with its paths, that cty adds when a
// function panics on its arguments.
func shorten(message string) string {
	message, _, _ = strings.Cut(message, "\ngoroutine ")
	if len(message) > maxMessageBytes {
		return strings.ToValidUTF8(message[:maxMessageBytes], "") + "..."
	}
	return message
}
