package template

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// firstReadTimeout is how long a render waits for the first read of new
	// sources, so that all files are written together.
	firstReadTimeout = 5 * time.Second
	retryPause       = 5 * time.Second
)

// dueAt is when the data of all changed templates has been quiet for long
// enough, or one of them has waited for as long as it may. It is zero if none has changed.
func (s *session) dueAt() time.Time {
	var quiet, limit time.Time
	for _, t := range s.templates {
		if t.dirty() {
			quiet, limit = latest(quiet, t.lastChange.Add(t.wait.Min)), earliest(limit, t.firstChange.Add(t.wait.Max))
		}
	}
	switch {
	case quiet.IsZero():
		return quiet
	case s.starting != nil || !s.renderingSince.IsZero():
		return latest(time.Now(), s.retryAt)
	}
	return latest(earliest(quiet, limit), s.retryAt)
}

// renderIfDue renders every changed template, and says when to call it again.
func (s *session) renderIfDue(ctx context.Context) (again time.Time) {
	if due := s.dueAt(); due.IsZero() || time.Now().Before(due) {
		s.renderingSince = time.Time{}
		return due
	}
	if s.renderingSince.IsZero() {
		s.renderingSince = time.Now()
	}
	disk, err := s.files()
	for _, t := range s.templates {
		if !t.dirty() || t.draft != nil && !t.draft.outdated {
			continue
		}
		failure := err
		if failure == nil {
			failure = s.redraft(ctx, t, disk)
		}
		if ctx.Err() != nil {
			return time.Time{}
		} else if failure != nil {
			s.fail(t, failure)
		}
	}
	if deadline := s.renderingSince.Add(firstReadTimeout); time.Now().Before(deadline) && slices.ContainsFunc(s.templates, s.awaitsFirstRead) {
		return deadline
	}
	s.renderingSince = time.Time{}
	committed := false
	for _, t := range s.templates {
		switch {
		case !t.dirty() || t.draft == nil || t.draft.outdated:
		case len(t.draft.missing) > 0 || t.draft.held:
			t.markClean() // until that data arrives
		default:
			if err := s.commit(t, disk); err != nil {
				s.fail(t, err)
			} else {
				committed = true
			}
		}
	}
	if committed && (heir{s}).markLeftBehind() {
		return s.renderIfDue(ctx)
	}
	return s.dueAt()
}

func (s *session) awaitsFirstRead(t *template) bool {
	return t.dirty() && t.draft != nil && slices.ContainsFunc(t.draft.missing, func(key string) bool {
		return s.sources[key] == nil || !s.sources[key].answered
	})
}

// redraft executes a template. Time passing must not count as a change, so it first runs with the
// time of the last render, and with the current time only if the output differs.
func (s *session) redraft(ctx context.Context, t *template, disk files) error {
	if t.rendered() && t.Inherited != nil {
		return heir{s}.redraftInherited(ctx, t, disk)
	} else if t.rendered() {
		then, err := s.draft(ctx, t, disk, t.At)
		if err != nil {
			return err
		}
		then.unchanged = then.digest() == t.Digest || sameInputs(then.inputs, t.Inputs)
		if then.unchanged || len(then.missing) > 0 || !then.ReadClock {
			t.draft = then
			return nil
		}
	}
	now, err := s.draft(ctx, t, disk, time.Now())
	if err == nil {
		t.draft = now
	}
	return err
}

// commit makes a complete draft the template's file.
func (s *session) commit(t *template, disk files) (err error) {
	d := t.draft
	if !d.unchanged {
		var env map[string]string
		if *t.spec.Envvars {
			if env, err = parseEnv(d.Output); err != nil {
				return permanentError{err}
			}
		}
		for _, args := range d.Writes {
			if err := disk.writeToFile(args); err != nil {
				return fmt.Errorf("writeToFile %q: %w", args[0], err)
			}
		}
		if err := disk.write(t.name(), d.Output, accessOf(t.spec)); err != nil {
			return fmt.Errorf("cannot write it: %w", err)
		}
		if t.env = env; *t.spec.Envvars {
			s.grantEnv(disk.env)
		}
		t.Digest, t.At, t.Kept, s.shown.failure = d.digest(), d.at, false, ""
		s.queueChange(t)
	} else if t.Inherited != nil {
		heir{s}.settle(t, d)
	}
	t.Inputs, t.Inherited, t.draft, s.unsaved = d.inputs, nil, nil, true
	t.markClean()
	return nil
}
