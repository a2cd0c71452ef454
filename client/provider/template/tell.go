package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
)

const (
	// signalGrace lets a new process install its handlers before it gets a signal.
	signalGrace   = time.Second
	scriptTimeout = 5 * time.Second
	hookFailed    = "Task hook failed"
)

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
	s.helpers.Go(func() { s.delivered <- s.deliver(ctx, debts) })
	return time.Time{}
}

// deliver sends each different signal and runs each different script once.
func (s *session) deliver(ctx context.Context, debts []debt) (d delivery) {
	outcomes := map[string]error{}
	for _, one := range debts {
		spec := one.template.spec
		action := *spec.ChangeSignal
		if script := spec.ChangeScript; *spec.ChangeMode == "script" {
			action = fmt.Sprintf("%q %q %v %v", *script.Command, script.Args, *script.Timeout, *script.FailOnError)
		}
		if _, done := outcomes[action]; !done && *spec.ChangeMode == "script" {
			outcomes[action] = s.runScript(ctx, spec.ChangeScript)
		} else if !done {
			outcomes[action] = s.signal(ctx, action)
		}
		if outcomes[action] == nil {
			d.paid = append(d.paid, one)
		} else {
			d.incomplete = true
		}
	}
	return d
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

func (s *session) signal(ctx context.Context, signal string) error {
	err := s.alloc.Signal(ctx, s.task, signal, "Template re-rendered")
	if err != nil && !s.interrupted(ctx, err) {
		s.alloc.Note(s.task, eventType, fmt.Sprintf("Cannot send %s for a changed template; trying again: %v", signal, err))
	}
	return err
}

// interrupted reports whether an action failed because the task or the agent is going down.
func (s *session) interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, lifecycle.ErrNotRunning) || !s.alloc.Look().Tasks[s.task].Up()
}

// runScript returns an error only if the script has to be run again.
func (s *session) runScript(ctx context.Context, script *api.ChangeScript) error {
	attempt := s.alloc.Look().Tasks[s.task].Attempt
	code, err := s.exec(ctx, script)
	ran := fmt.Sprintf("script %s with arguments %v on change", *script.Command, script.Args)
	switch {
	case err == nil && code == 0:
		s.alloc.Note(s.task, eventType, "Template ran "+ran)
		return nil
	case s.interrupted(ctx, err) || s.alloc.Look().Tasks[s.task].Attempt != attempt:
		return lifecycle.ErrNotRunning
	case err != nil:
		s.alloc.Note(s.task, hookFailed, fmt.Sprintf("Template failed to run %s: %v", ran, err))
	default:
		s.alloc.Note(s.task, hookFailed, fmt.Sprintf("Template ran %s but it exited with code: %d", ran, code))
	}
	if *script.FailOnError {
		s.alloc.Fail(s.task, "Template script failed, task is being killed")
	}
	return nil
}

func (s *session) exec(ctx context.Context, script *api.ChangeScript) (code int, err error) {
	env, err := s.alloc.Env(s.task)
	if err != nil {
		return 0, err
	}
	args := slices.Concat([]string{*script.Command}, script.Args)
	for i := range args {
		if args[i], err = env.Expand(args[i]); err != nil {
			return 0, err
		}
	}
	timeout := cmp.Or(*script.Timeout, scriptTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	code, err = s.alloc.Exec(ctx, s.task, &driver.Command{Args: args, Stdout: io.Discard, Stderr: io.Discard})
	if (err != nil || code != 0) && ctx.Err() != nil {
		err = fmt.Errorf("it did not finish within %v", timeout)
	}
	return code, err
}
