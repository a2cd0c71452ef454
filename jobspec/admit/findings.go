package admit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

type findings struct {
	problems, warnings messages
	patternSize        int // of all regular expressions so far
}

// messages is a bounded list without repeats.
type messages struct {
	kept    []string
	dropped int
}

func (m *messages) add(text string) {
	switch {
	case len(m.kept) == maxMessages:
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

// A place is the part of a job that is being checked: the job, a group or a task, and a block within it.
type place struct {
	*findings
	name  string
	block string
}

func (p place) inGroup(group *api.TaskGroup) place {
	return place{findings: p.findings, name: "group " + quote(value(group.Name))}
}

func (p place) inTask(task *api.Task) place {
	return place{findings: p.findings, name: p.name + ", task " + quote(task.Name)}
}

// in enters a block, whose name then comes before each field's: "update.canary".
func (p place) in(block string) place {
	p.block = p.path(block)
	return p
}

// inNth enters one of several blocks of a kind, counted from 1 as a reader would.
func (p place) inNth(block string, index int) place {
	return p.in(block + " " + strconv.Itoa(index+1))
}

func (p place) path(field string) string {
	if p.block == "" || field == "" {
		return p.block + field
	}
	if labelled := strings.Contains(p.block, " "); labelled {
		return p.block + ": " + field
	}
	return p.block + "." + field
}

// refuse records a problem with a field, or with the block itself if field is empty.
func (p place) refuse(field, format string, args ...any) {
	p.problems.add(p.describe(field, format, args...))
}

func (p place) warn(field, format string, args ...any) {
	p.warnings.add(p.describe(field, format, args...))
}

// A severity is place.refuse or place.warn. Where upstream runs a job with some mistake, Drover only warns.
type severity func(p place, field, format string, args ...any)

func (p place) describe(field, format string, args ...any) string {
	return p.name + ": " + p.path(field) + " " + fmt.Sprintf(format, args...)
}

func (p place) require(field, text string) {
	if text == "" {
		p.refuse(field, "is required")
	}
}

func (p place) oneOf(field, text string, allowed ...string) {
	if !slices.Contains(allowed, text) {
		p.refuse(field, "must be one of %s, not %s", strings.Join(allowed, ", "), quote(text))
	}
}

func (p place) between(field string, n, low, high int) {
	if n < low || n > high {
		p.refuse(field, "must be from %d to %d, not %d", low, high, n)
	}
}

func atLeast[T int | int64 | time.Duration](p place, field string, n, low T) {
	if n < low {
		p.refuse(field, "must be at least %v, not %v", low, n)
	}
}

// amount checks a quantity that the scheduler adds up or multiplies, and that must therefore not overflow.
func (p place) amount(field string, n, low int) {
	atLeast(p, field, n, low)
	if n > maxAmount {
		p.refuse(field, "must be at most %d, not %d", maxAmount, n)
	}
}

// quote makes a user's text safe and short enough for a message.
func quote(text string) string {
	const longest = 100
	if len(text) > longest {
		return strconv.Quote(text[:longest]) + "..."
	}
	return strconv.Quote(text)
}

func value[T any](pointer *T) (v T) {
	if pointer != nil {
		v = *pointer
	}
	return v
}

// seen tells of each key whether it came before.
type seen[K comparable] map[K]bool

func (s seen[K]) again(key K) bool {
	before := s[key]
	s[key] = true
	return before
}
