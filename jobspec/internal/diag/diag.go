// Package diag collects the errors and warnings of a validation, each prefixed with the group, task and field that
// it is about.
package diag

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

// MaxMessages bounds the errors, and the warnings, of one Report.
const MaxMessages = 500

// Report is the outcome of one validation. The zero value is empty.
type Report struct {
	problems, warnings messages
	// PatternSize adds up the sizes of the regular expressions seen so far, which share one limit.
	PatternSize int
}

// Problems returns the errors, in the order in which they were found.
func (r *Report) Problems() []string { return r.problems.lines() }

// Warnings returns the warnings, in the order in which they were found.
func (r *Report) Warnings() []string { return r.warnings.lines() }

// AddProblem records an error that has no scope.
func (r *Report) AddProblem(text string) { r.problems.add(text) }

// Scope returns the scope of a whole object, whose messages start with name.
func (r *Report) Scope(name string) Scope { return Scope{Report: r, name: name} }

// messages is a bounded list without repeats.
type messages struct {
	kept    []string
	dropped int
}

func (m *messages) add(text string) {
	switch {
	case len(m.kept) == MaxMessages:
		m.dropped++
	case !slices.Contains(m.kept, text):
		m.kept = append(m.kept, text)
	}
}

func (m *messages) lines() []string {
	if m.dropped > 0 {
		return append(m.kept, fmt.Sprintf("and %d more", m.dropped))
	}
	return m.kept
}

// A Scope is what is being checked: a job, group, task or volume, and a block within it.
type Scope struct {
	*Report
	name  string
	block string
}

// InGroup enters a group of the job.
func (s Scope) InGroup(group *api.TaskGroup) Scope {
	var name string
	if group.Name != nil {
		name = *group.Name
	}
	return Scope{Report: s.Report, name: "group " + Quote(name)}
}

// InTask enters a task of the group.
func (s Scope) InTask(task *api.Task) Scope {
	return Scope{Report: s.Report, name: s.name + ", task " + Quote(task.Name)}
}

// In enters a block, whose name then comes before each field's: "update.canary".
func (s Scope) In(block string) Scope {
	s.block = s.path(block)
	return s
}

// InNth enters one of several blocks of a kind, counted from 1 as a reader would.
func (s Scope) InNth(block string, index int) Scope {
	return s.In(block + " " + strconv.Itoa(index+1))
}

func (s Scope) path(field string) string {
	if s.block == "" || field == "" {
		return s.block + field
	}
	if labelled := strings.Contains(s.block, " "); labelled {
		return s.block + ": " + field
	}
	return s.block + "." + field
}

// Refuse records a problem with a field, or with the block itself if field is empty.
func (s Scope) Refuse(field, format string, args ...any) {
	s.problems.add(s.describe(field, format, args...))
}

// Warn is like Refuse, for a warning.
func (s Scope) Warn(field, format string, args ...any) {
	s.warnings.add(s.describe(field, format, args...))
}

// A Severity is Scope.Refuse or Scope.Warn. A mistake that upstream accepts is only a warning.
type Severity func(s Scope, field, format string, args ...any)

func (s Scope) describe(field, format string, args ...any) string {
	return s.name + ": " + s.path(field) + " " + fmt.Sprintf(format, args...)
}

// Require refuses an empty text.
func (s Scope) Require(field, text string) {
	if text == "" {
		s.Refuse(field, "is required")
	}
}

// OneOf refuses a text that is not listed.
func (s Scope) OneOf(field, text string, allowed ...string) {
	if !slices.Contains(allowed, text) {
		s.Refuse(field, "must be one of %s, not %s", strings.Join(allowed, ", "), Quote(text))
	}
}

// Between refuses a number outside low to high, inclusive.
func (s Scope) Between(field string, n, low, high int) {
	if n < low || n > high {
		s.Refuse(field, "must be from %d to %d, not %d", low, high, n)
	}
}

// AtLeast refuses a number below low.
func AtLeast[T int | int64 | time.Duration](s Scope, field string, n, low T) {
	if n < low {
		s.Refuse(field, "must be at least %v, not %v", low, n)
	}
}

// Quote makes a user's text safe and short enough for a message.
func Quote(text string) string {
	const longest = 100
	if len(text) > longest {
		return strconv.Quote(text[:longest]) + "..."
	}
	return strconv.Quote(text)
}

// MaxBytes refuses a text that is too long.
func (s Scope) MaxBytes(field, text string, longest int) {
	if len(text) > longest {
		s.Refuse(field, "has %d bytes; the limit is %d", len(text), longest)
	}
}
