package client

import (
	"context"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/runner"
	"github.com/drover/drover/client/usage"
	"github.com/drover/drover/model"
)

const measureTimeout = 10 * time.Second

// AllocDir returns the directory of an allocation on this node.
func (c *Client) AllocDir(allocID string) (allocdir.Dir, error) {
	r, err := c.allocs.find(allocID)
	if err != nil {
		return "", err
	}
	return r.Dir(), nil
}

// HostUsage measures the machine.
func (c *Client) HostUsage(ctx context.Context) (*usage.Host, error) {
	return c.gauges.Host(ctx, c.config.AllocDir, c.state.facts.Load().Total.CPU)
}

// AllocUsage measures the named task, or with "" all that run. It fails only
// if it could measure none of them.
func (c *Client) AllocUsage(ctx context.Context, allocID, task string) (*api.AllocResourceUsage, error) {
	r, err := c.allocs.find(allocID)
	if err != nil {
		return nil, err
	}
	view := r.Look()
	if _, known := view.Tasks[task]; task != "" && !known {
		return nil, model.Invalid.Errorf("unknown task name %q", task)
	}
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	used, err := c.gauges.Tasks(ctx, measurable(r, task), c.state.facts.Load().Total.CPU)
	if err != nil && len(used.Tasks) == 0 {
		// A driver's "not found" must not read as an unknown allocation.
		return nil, model.Unavailable.Errorf("%v", err)
	} else if err != nil {
		c.logger.Debug("left a task out of the statistics", "alloc_id", allocID, "error", err)
	}
	return used, nil
}

// RunningTask is a task beside which commands can run.
type RunningTask struct {
	Alloc *model.Allocation
	Spec  *api.Task

	client *Client
	runner *runner.Runner
}

// RunningTask finds a task, or says why no command can run beside it.
func (c *Client) RunningTask(allocID, task string) (*RunningTask, error) {
	r, err := c.allocs.find(allocID)
	if err != nil {
		return nil, err
	}
	t := &RunningTask{Alloc: r.Summary().Alloc, client: c, runner: r}
	if task == "" {
		return nil, model.Invalid.Errorf("must provide task name")
	} else if t.Spec = t.Alloc.TaskSpec(task); t.Spec == nil {
		return nil, model.Invalid.Errorf("unknown task name %q", task)
	} else if _, _, err := r.Running(task); err != nil {
		return nil, model.Invalid.Errorf("task %q is not running", task)
	}
	return t, nil
}

// Exec runs a command, and ends it if ctx ends or the client shuts down.
func (t *RunningTask) Exec(ctx context.Context, command *driver.Command) (int, error) {
	defer t.client.execSessions.Add(-1)
	if open, limit := t.client.execSessions.Add(1), int64(t.client.config.MaxExecSessions); limit > 0 && open > limit {
		return 0, model.Unavailable.Errorf("the node already has %d exec sessions, which is the limit (limits.max_exec_sessions)", limit)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.client.ctx, cancel)()
	// The arguments stay out of the log: they may hold secrets.
	logger := t.client.logger.With("alloc_id", t.Alloc.ID, "task", t.Spec.Name, "command", command.Args[0])
	logger.Info("running a command beside a task", "tty", command.TTY)
	code, err := t.runner.Exec(ctx, t.Spec.Name, command)
	if err != nil && t.client.ctx.Err() != nil {
		err = model.Unavailable.Errorf("the client is shutting down")
	}
	logger.Debug("a command beside a task has ended", "exit_code", code, "error", err)
	return code, err
}
