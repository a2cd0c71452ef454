// Package template renders a task's template blocks, keeps the files current,
// and applies the change_mode once for each change.
//
// Each task has a session: one goroutine that takes every decision. Beside it,
// one goroutine watches each source of data, however many of the task's
// templates read it. The text of a template is a user's program, so it runs in a
// short-lived worker process, which asks the session for all that it reads.
package template

import (
	"bytes"
	"context"
	"io"
	"log"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/provide"
)

// ID is the provider's ID.
const ID = "templates"

// engine is what the sessions of a node share.
type engine struct {
	Config
	node    *provide.Node
	execute executor
}

// New returns the provider of templates.
func New(node *provide.Node, rendering *provide.Rendering, config Config) *provide.Provider {
	e := &engine{Config: config, node: node, execute: newWorkers(defaultLimits).execute}
	return &provide.Provider{ID: ID, Title: "templates", Adopt: adopt, For: func(alloc provide.Alloc) *provide.Provision {
		provision := e.provision(alloc)
		if provision != nil {
			provision.Prepare = rendering.Track(alloc.Look().Alloc.ID, provision.Prepare)
		}
		return provision
	}}
}

func (e *engine) provision(alloc provide.Alloc) *provide.Provision {
	view := alloc.Look()
	if view.Released {
		return nil
	}
	sessions := map[string]*session{}
	for _, task := range view.Alloc.TaskGroup().Tasks {
		if len(task.Templates) > 0 {
			sessions[task.Name] = newSession(e, alloc, task)
		}
	}
	if len(sessions) == 0 {
		return nil
	}
	return &provide.Provision{
		Prepare: func(ctx context.Context, task string) error {
			if s := sessions[task]; s != nil {
				return s.prepare(ctx)
			}
			return nil
		},
		Run: func(ctx context.Context) {
			var running sync.WaitGroup
			for _, s := range sessions {
				running.Go(s.guard(func() { s.run(ctx) }))
			}
			running.Wait()
		},
	}
}

// CaptureLog sends the standard log, to which consul-template writes, to the
// agent's. It drops the library's tracing, which prints the data.
func CaptureLog(logger hclog.Logger) {
	log.SetFlags(0)
	log.SetOutput(withoutTracing{logger.StandardWriter(&hclog.StandardLoggerOptions{InferLevels: true})})
}

type withoutTracing struct{ io.Writer }

func (w withoutTracing) Write(line []byte) (int, error) {
	if bytes.HasPrefix(line, []byte("[TRACE]")) {
		return len(line), nil
	}
	return w.Writer.Write(line)
}
