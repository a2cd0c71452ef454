package template

import (
	"context"
	"math/rand/v2"
	"time"
)

// signalGrace lets a new process install its handlers before it gets a signal.
const signalGrace = time.Second

// A debt is a change of one file that the task has not been told of.
type debt struct {
	template *template
	version  int
}

// delivery lists the debts that were paid, and says whether some are left.
type delivery struct {
	paid       []debt
	incomplete bool
}

// owe notes a new file. It joins a splay that has begun, and does not prolong it.
func (s *session) owe(t *template) {
	if *t.spec.ChangeMode == "noop" || !s.prepared {
		return
	}
	t.Owed = true
	t.version++
}

// tellIfDue acts once for all changes so far, and says when to call it again. A
// task that is not up keeps its debts: it comes up, or its next start clears them.
func (s *session) tellIfDue(ctx context.Context) (again time.Time) {
	var debts []debt
	var splay time.Duration
	modes := map[string]bool{}
	for _, t := range s.templates {
		if t.Owed {
			debts, modes[*t.spec.ChangeMode] = append(debts, debt{t, t.version}), true
			if s.greeted || *t.spec.ChangeMode != "script" || !*t.spec.ChangeScript.RunOnFirstRender {
				splay = max(splay, *t.spec.Splay)
			}
		}
	}
	view := s.alloc.Look()
	task := view.Tasks[s.task]
	if len(debts) == 0 || s.telling || !task.Up() || modes["restart"] && view.Ending {
		return time.Time{}
	}
	if s.tellAt.IsZero() {
		s.tellAt = time.Now().Add(rand.N(max(splay, 1)))
	}
	if modes["signal"] && time.Since(task.StartedAt).Abs() < signalGrace {
		s.tellAt = latest(s.tellAt, task.StartedAt.Add(signalGrace))
	}
	if time.Now().Before(s.tellAt) {
		return s.tellAt
	}
	s.tellAt = time.Time{}
	if modes["restart"] {
		// The debts stand until the next start, so a crash loses no restart. The only
		// error is that the task is on its way down already.
		_ = s.alloc.Restart(s.task, "Template with change_mode restart re-rendered", false)
		return time.Time{}
	}
	s.telling = true
	s.helpers.Go(func() { s.delivered <- actions{s.alloc, s.task}.deliver(ctx, debts) })
	return time.Time{}
}

func (s *session) told(d delivery) {
	s.telling = false
	for _, one := range d.paid {
		if one.template.version == one.version {
			one.template.Owed = false
		}
		s.unsaved = true
	}
	if d.incomplete {
		s.tellAt = time.Now().Add(retryPause)
	} else {
		s.greeted = true
	}
}
