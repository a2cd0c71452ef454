package template

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/lifecycle"
)

// start is a task's wish to be started.
type start struct {
	abandoned <-chan struct{}
	answer    chan error
	// patience is until when it waits for sources to confirm the files in place.
	patience time.Time
}

// prepare returns when every template has its file. The task then starts with
// what is in them, so it is owed nothing for changes up to that moment.
func (s *session) prepare(ctx context.Context) error {
	wish := &start{ctx.Done(), make(chan error, 1), time.Now().Add(firstReadPatience)}
	select {
	case s.starts <- wish:
	case <-ctx.Done():
	}
	select {
	case err := <-wish.answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *session) beginStart(wish *start) {
	s.starting, s.retryAt, s.shown.waitingFor = wish, time.Time{}, ""
	disk, err := s.files()
	if err != nil {
		s.answerStart(err)
		return
	}
	afresh := s.alloc.Look().Task(s.task).RestartPolicy.RenderTemplates
	if s.prepared && afresh != nil && *afresh {
		s.dropSources()
		s.greeted = false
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
			t.touch()
		}
	}
}

// finishStart lets the task start if it can, or may say when to call it again.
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
		if !known.answered && time.Now().Before(s.starting.patience) {
			return s.starting.patience
		}
	}
	s.prepared, s.tellAt = true, time.Time{}
	for _, t := range s.templates {
		t.version++
		t.Owed = !s.greeted && *t.spec.ChangeMode == "script" && *t.spec.ChangeScript.RunOnFirstRender
	}
	s.answerStart(s.save())
	return again
}

func (s *session) answerStart(err error) {
	s.starting.answer <- err
	s.starting = nil
}

// refuseStart ends a start that cannot have its templates, and the reads made for it.
func (s *session) refuseStart(err error) {
	s.answerStart(err)
	s.renderingSince = time.Time{}
	for _, t := range s.templates {
		if !t.rendered() {
			t.draft, t.text = nil, nil
			t.settle()
		}
	}
}

// A flaw is an error in a template or its data, which a retry would not mend.
type flaw struct{ error }

// fail handles a template that could not be rendered.
func (s *session) fail(t *template, err error) {
	text := fmt.Sprintf("Template failed: %s: %v", t.name(), err)
	_, flawed := err.(flaw) //nolint:errorlint // a flaw is never wrapped
	switch {
	case s.starting != nil && flawed:
		s.refuseStart(&lifecycle.Failure{Event: api.TaskKilling, Message: text, Fatal: true})
	case s.starting != nil && !t.rendered():
		s.refuseStart(&lifecycle.Failure{Event: api.TaskSetupFailure, Message: text})
	case flawed:
		s.alloc.Fail(s.task, text)
	default:
		s.retryAt = time.Now().Add(retryPause)
		s.note(&s.shown.failure, text+"; trying again")
		return
	}
	t.draft = nil
	t.settle()
}
