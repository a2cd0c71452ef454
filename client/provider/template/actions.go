package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
)

const (
	scriptTimeout = 5 * time.Second
	hookFailed    = "Task hook failed"
)

// actions carries out the change modes signal and script. It runs beside the session, and shares none of its state.
type actions struct {
	alloc provide.Alloc
	task  string
}

// deliver sends each different signal and runs each different script once.
func (a actions) deliver(ctx context.Context, pending []pendingChange) (d delivery) {
	outcomes := map[string]error{}
	for _, one := range pending {
		spec := one.template.spec
		action := *spec.ChangeSignal
		if script := spec.ChangeScript; *spec.ChangeMode == "script" {
			action = fmt.Sprintf("%q %q %v %v", *script.Command, script.Args, *script.Timeout, *script.FailOnError)
		}
		if _, done := outcomes[action]; !done && *spec.ChangeMode == "script" {
			outcomes[action] = a.runScript(ctx, spec.ChangeScript)
		} else if !done {
			outcomes[action] = a.signal(ctx, action)
		}
		if outcomes[action] == nil {
			d.applied = append(d.applied, one)
		} else {
			d.incomplete = true
		}
	}
	return d
}

func (a actions) signal(ctx context.Context, signal string) error {
	err := a.alloc.Signal(ctx, a.task, signal, "Template re-rendered")
	if err != nil && !a.interrupted(ctx, err) {
		a.alloc.Note(a.task, eventType, fmt.Sprintf("Cannot send %s for a changed template; trying again: %v", signal, err))
	}
	return err
}

// interrupted reports whether an action failed because the task or the agent is going down.
func (a actions) interrupted(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, lifecycle.ErrNotRunning) || !a.alloc.Look().Tasks[a.task].Up()
}

// runScript returns an error only if the script has to be run again.
func (a actions) runScript(ctx context.Context, script *api.ChangeScript) error {
	attempt := a.alloc.Look().Tasks[a.task].Attempt
	code, err := a.exec(ctx, script)
	ran := fmt.Sprintf("script %s with arguments %v on change", *script.Command, script.Args)
	switch {
	case err == nil && code == 0:
		a.alloc.Note(a.task, eventType, "Template ran "+ran)
		return nil
	case a.interrupted(ctx, err) || a.alloc.Look().Tasks[a.task].Attempt != attempt:
		return lifecycle.ErrNotRunning
	case err != nil:
		a.alloc.Note(a.task, hookFailed, fmt.Sprintf("Template failed to run %s: %v", ran, err))
	default:
		a.alloc.Note(a.task, hookFailed, fmt.Sprintf("Template ran %s but it exited with code: %d", ran, code))
	}
	if *script.FailOnError {
		a.alloc.Fail(a.task, "Template script failed, task is being killed")
	}
	return nil
}

func (a actions) exec(ctx context.Context, script *api.ChangeScript) (code int, err error) {
	env, err := a.alloc.Env(a.task)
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
	code, err = a.alloc.Exec(ctx, a.task, &driver.Command{Args: args, Stdout: io.Discard, Stderr: io.Discard})
	if (err != nil || code != 0) && ctx.Err() != nil {
		err = fmt.Errorf("it did not finish within %v", timeout)
	}
	return code, err
}
