package template

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/lifecycle"
)

// startRequest asks the session to render the templates for a start of the task.
type startRequest struct {
	abandoned <-chan struct{}
	answer    chan error
	// deadline ends the wait for the sources of files that already exist to answer.
	deadline time.Time
}

// prepare returns when every template has its file. The task starts with their
// current content, so no change_mode is applied for earlier changes.
func (s *session) prepare(ctx context.Context) error {
	request := &startRequest{ctx.Done(), make(chan error, 1), time.Now().Add(firstReadTimeout)}
	select {
	case s.starts <- request:
	case <-ctx.Done():
	}
	select {
	case err := <-request.answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *session) beginStart(request *startRequest) {
	s.starting, s.retryAt, s.shown.waitingFor = request, time.Time{}, ""
	disk, err := s.files()
	if err != nil {
		s.answerStart(err)
		return
	}
	rerender := s.alloc.Look().Task(s.task).RestartPolicy.RenderTemplates
	if s.prepared && rerender != nil && *rerender {
		s.dropSources()
		s.ranFirstScripts = false
		for _, t := range s.templates {
			t.rendering, t.text, t.draft = rendering{}, nil, nil
		}
	}
	for _, t := range s.templates {
		// A reboot empties secrets/, and a task may delete a file.
		if !disk.exists(t.name()) || *t.spec.Envvars && t.env == nil {
			t.Digest = ""
		}
		if !t.rendered() {
			t.markDirty()
		}
	}
}

// finishStart answers a pending start if the templates are ready. It may return a time at which to call it again.
func (s *session) finishStart() (again time.Time) {
	if s.starting == nil {
		return again
	}
	select {
	case <-s.starting.abandoned:
		s.starting = nil
		return again
	default:
	}
	if !s.renderingSince.IsZero() || slices.ContainsFunc(s.templates, func(t *template) bool { return !t.rendered() }) {
		return again
	}
	// After a new Vault token, say, the task would start with the old secrets and restart for the new.
	for _, known := range s.sources {
		if !known.answered && time.Now().Before(s.starting.deadline) {
			return s.starting.deadline
		}
	}
	s.prepared, s.changeAt = true, time.Time{}
	for _, t := range s.templates {
		t.version++
		t.ChangePending = !s.ranFirstScripts && *t.spec.ChangeMode == "script" && *t.spec.ChangeScript.RunOnFirstRender
	}
	s.answerStart(s.save())
	return again
}

func (s *session) answerStart(err error) {
	s.starting.answer <- err
	s.starting = nil
}

// refuseStart fails the pending start, and drops the drafts that were made for it.
func (s *session) refuseStart(err error) {
	s.answerStart(err)
	s.renderingSince = time.Time{}
	for _, t := range s.templates {
		if !t.rendered() {
			t.draft, t.text = nil, nil
			t.markClean()
		}
	}
}

// A permanentError is a fault in a template or its data, which a retry would not fix.
type permanentError struct{ error }

// fail handles a template that could not be rendered.
func (s *session) fail(t *template, err error) {
	text := fmt.Sprintf("Template failed: %s: %v", t.name(), err)
	_, permanent := err.(permanentError) //nolint:errorlint // it is never wrapped
	switch {
	case s.starting != nil && permanent:
		s.refuseStart(&lifecycle.Failure{Event: api.TaskKilling, Message: text, Fatal: true})
	case s.starting != nil && !t.rendered():
		s.refuseStart(&lifecycle.Failure{Event: api.TaskSetupFailure, Message: text})
	case permanent && t.Inherited == nil: // the task runs well enough on upstream's file
		s.alloc.Fail(s.task, text)
	default:
		s.retryAt = time.Now().Add(retryPause)
		s.note(&s.shown.failure, text+"; trying again")
		return
	}
	t.draft = nil
	t.markClean()
}
