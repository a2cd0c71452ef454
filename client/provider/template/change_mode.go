package template

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/drover/drover/client/provide"
)

const signalGrace = provide.SignalGrace

// A pendingChange is a change of one file for which the change_mode has not been applied.
type pendingChange struct {
	template *template
	version  int
}

// delivery lists the changes that were applied, and says whether some failed.
type delivery struct {
	applied    []pendingChange
	incomplete bool
}

// queueChange records that a file has changed. It joins a splay that has begun, without extending it.
func (s *session) queueChange(t *template) {
	if *t.spec.ChangeMode == "noop" || !s.prepared {
		return
	}
	t.ChangePending = true
	t.version++
}

// applyChangeModes acts once for all pending changes, and says when to call it again. They stay
// pending while the task is not running, until it runs or its next start clears them.
func (s *session) applyChangeModes(ctx context.Context) (again time.Time) {
	var pending []pendingChange
	var splay time.Duration
	modes := map[string]bool{}
	for _, t := range s.templates {
		if t.ChangePending {
			pending, modes[*t.spec.ChangeMode] = append(pending, pendingChange{t, t.version}), true
			if s.ranFirstScripts || *t.spec.ChangeMode != "script" || !*t.spec.ChangeScript.RunOnFirstRender {
				splay = max(splay, *t.spec.Splay)
			}
		}
	}
	view := s.alloc.Look()
	task := view.Tasks[s.task]
	if len(pending) == 0 || s.delivering || !task.Up() || modes["restart"] && view.Ending {
		return time.Time{}
	}
	if s.changeAt.IsZero() {
		s.changeAt = time.Now().Add(rand.N(max(splay, 1)))
	}
	if modes["signal"] && time.Since(task.StartedAt).Abs() < signalGrace {
		s.changeAt = latest(s.changeAt, task.StartedAt.Add(signalGrace))
	}
	if time.Now().Before(s.changeAt) {
		return s.changeAt
	}
	s.changeAt = time.Time{}
	if modes["restart"] {
		// The changes stay pending until the next start, so a crash loses no restart. The
		// only possible error is that the task is already stopping.
		_ = s.alloc.Restart(s.task, "Template with change_mode restart re-rendered", false)
		return time.Time{}
	}
	s.delivering = true
	s.goroutines.Go(s.guard(func() { s.delivered <- actions{s.alloc, s.task}.deliver(ctx, pending) }))
	return time.Time{}
}

func (s *session) finishDelivery(d delivery) {
	s.delivering = false
	for _, one := range d.applied {
		if one.template.version == one.version {
			one.template.ChangePending = false
		}
		s.unsaved = true
	}
	if d.incomplete {
		s.changeAt = time.Now().Add(retryPause)
	} else {
		s.ranFirstScripts = true
	}
}
