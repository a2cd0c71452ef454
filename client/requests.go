package client

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/fingerprint"
	"github.com/drover/drover/client/logs"
	"github.com/drover/drover/client/runner"
	"github.com/drover/drover/model"
)

// LogRequest selects a task's output.
type LogRequest struct {
	AllocID, Task string
	Type          string // stdout or stderr
	Origin        string // start (the default) or end
	Offset        int64
	Follow        bool
}

// RestartRequest says which tasks to restart, and how.
type RestartRequest = runner.RestartRequest

// Restart restarts tasks, and returns once they have been through the stop sequence.
func (c *Client) Restart(ctx context.Context, allocID string, request RestartRequest) error {
	if request.Task != "" && request.AllTasks {
		return model.Invalid.Errorf("name a task or ask for all tasks, not both")
	}
	r, err := c.allocs.find(allocID)
	if err != nil {
		return err
	}
	return r.Restart(ctx, request)
}

// Signal sends a signal, SIGKILL by default, to the named task or to all that run.
func (c *Client) Signal(ctx context.Context, allocID, task, signal string) error {
	name := "SIG" + strings.TrimPrefix(strings.ToUpper(cmp.Or(signal, "KILL")), "SIG")
	if !slices.Contains(fingerprint.Signals, name) {
		return model.Invalid.Errorf("unknown signal %q", signal)
	}
	r, err := c.allocs.find(allocID)
	if err != nil {
		return err
	}
	return r.Signal(ctx, task, name)
}

// ExportDisk writes, as a tar stream, what a successor takes over from an
// allocation that has ended.
func (c *Client) ExportDisk(allocID string, out io.Writer) error {
	r, err := c.allocs.find(allocID)
	if err != nil {
		return err
	}
	return r.ExportDisk(out)
}

// Logs emits a task's output. A follow waits for the task to start, and ends
// after the last byte once the task has ended for good.
func (c *Client) Logs(ctx context.Context, request LogRequest, emit func(*api.StreamFrame) error) error {
	r, err := c.logSource(request)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()

	read := logs.Request{Dir: r.Dir(), Name: request.Task + "." + request.Type, Offset: request.Offset, FromEnd: request.Origin == "end"}
	output := r.Output(request.Task)
	if !request.Follow && !output.Started {
		return model.NotFound.Errorf("task %q not started yet. No logs available", request.Task)
	}
	if !output.Started && read.FromEnd {
		// All that the task will write comes after this request.
		read.Offset, read.FromEnd = 0, false
	}
	for ; !output.Started; output = r.Output(request.Task) {
		if output.Ended {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-output.Changed:
		}
	}
	if request.Follow {
		read.Writing = func() (bool, <-chan struct{}) {
			output := r.Output(request.Task)
			return !output.Ended, output.Changed
		}
	}
	return logs.Read(ctx, read, emit)
}

func (c *Client) logSource(request LogRequest) (*runner.Runner, error) {
	switch {
	case request.Task == "":
		return nil, model.Invalid.Errorf("must provide task name")
	case request.Type != api.FSLogNameStdout && request.Type != api.FSLogNameStderr:
		return nil, model.Invalid.Errorf("must provide log type (stdout/stderr)")
	case request.Origin != "" && request.Origin != api.OriginStart && request.Origin != api.OriginEnd:
		return nil, model.Invalid.Errorf("origin must be start or end")
	case request.Offset < 0:
		return nil, model.Invalid.Errorf("offset must not be negative")
	}
	r, err := c.allocs.find(request.AllocID)
	if err != nil {
		return nil, err
	}
	switch spec := r.Summary().Alloc.TaskSpec(request.Task); {
	case spec == nil:
		return nil, model.Invalid.Errorf("unknown task name %q", request.Task)
	case *spec.LogConfig.Disabled:
		return nil, model.NotFound.Errorf("task %q has its logs disabled", request.Task)
	}
	return r, nil
}
