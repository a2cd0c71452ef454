package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/taskenv"
	"github.com/drover/drover/client/taskfile"
	"github.com/drover/drover/internal/panics"
)

// starter performs one Start step.
type starter struct {
	runner *Runner
	driver driver.Driver
	id     driver.TaskID
}

// start prepares a task and starts it. A stop ends ctx, which cancels only the preparation:
// an interrupted driver may leave it unclear whether the task started.
func (s starter) start(agentCtx, ctx context.Context) (driver.Status, error) {
	r, d, id := s.runner, s.driver, s.id
	if r.restoredUntil != 0 && len(r.provisions.list) > 0 || r.adopted {
		// The last agent may have started it, and then it must not wait to be prepared.
		if status, err := inspect(agentCtx, d, id); err == nil && status.State != driver.Absent {
			return status, nil
		}
	}
	task, err := s.prepare(ctx)
	if ctx.Err() != nil {
		return driver.Status{}, lifecycle.ErrInterrupted
	} else if err != nil {
		return driver.Status{}, err
	}
	ctx, cancel := context.WithTimeout(agentCtx, startTimeout)
	defer cancel()
	return d.Start(ctx, task)
}

func inspect(ctx context.Context, d driver.Driver, id driver.TaskID) (driver.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return d.Inspect(ctx, id)
}

func (s starter) prepare(ctx context.Context) (*driver.Task, error) {
	r, d, id := s.runner, s.driver, s.id
	spec := r.Summary().Alloc.TaskSpec(id.Task)
	if slices.Contains(r.node.UserCheckedDrivers, spec.Driver) && slices.Contains(r.node.UserDenylist, spec.User) {
		return nil, invalid(fmt.Errorf("running as user %q is disallowed", spec.User))
	}
	if err := r.Dir().MakeTask(id.Task); err != nil {
		return nil, &lifecycle.Failure{Event: api.TaskSetupFailure, Message: "failed to build the task directory: " + err.Error()}
	}
	for _, provision := range r.provisions.list {
		if provision.Prepare == nil {
			continue
		}
		err := provision.Prepare(ctx, id.Task)
		if r.WaitFor(id.Task, ""); errors.As(err, new(*lifecycle.Failure)) {
			return nil, err
		} else if err != nil {
			return nil, &lifecycle.Failure{Event: api.TaskSetupFailure, Message: err.Error(), Fatal: errors.As(err, new(*panics.Error))}
		}
	}
	task, err := s.describe(nil)
	if err != nil {
		return nil, invalid(err)
	}
	if preparer, ok := d.(driver.Preparer); ok {
		defer r.WaitFor(id.Task, "")
		return task, preparer.Prepare(ctx, task, func(message string) {
			r.Note(id.Task, api.TaskDriverMessage, message)
			r.WaitFor(id.Task, fmt.Sprintf("driver %q to prepare task %q: %s", d.Name(), id.Task, message))
		})
	}
	return task, nil
}

func invalid(err error) error {
	return &lifecycle.Failure{Event: api.TaskFailedValidation, Message: err.Error(), Fatal: true}
}

// Env builds the environment of a task, or with "" of the group.
func (r *Runner) Env(task string) (*taskenv.Env, error) { return buildEnv(r, task, nil) }

// buildEnv lays known over all else.
func buildEnv(r *Runner, task string, known map[string]string) (*taskenv.Env, error) {
	alloc, granted := r.Summary().Alloc, r.Granted(task)
	maps.Copy(granted.TemplateEnv, known)
	source := taskenv.Source{
		Node: r.node.Facts(), Region: r.node.Region, Alloc: alloc, Task: alloc.TaskSpec(task), Dir: r.Dir(),
		Granted: granted.Env, Rendered: granted.TemplateEnv,
	}
	if source.Task != nil {
		if source.Isolation = driver.IsolationOf(r.node.driverOf(alloc, task)); source.Isolation != driver.InImage {
			source.Host = r.node.HostEnv
		}
	}
	return taskenv.Build(source)
}

// describe turns a task of a job into what its driver needs. One that runs already has its variables in known.
func (s starter) describe(known map[string]string) (*driver.Task, error) {
	r, id := s.runner, s.id
	alloc, facts, dir := r.Summary().Alloc, r.node.Facts(), r.Dir()
	spec := alloc.TaskSpec(id.Task)
	env, err := buildEnv(r, id.Task, known)
	if err != nil {
		return nil, err
	}
	config, err := env.Config(spec.Config)
	if err != nil {
		return nil, fmt.Errorf("failed to parse config: %w", err)
	}
	var rootFiles []string
	for _, template := range spec.Templates {
		if template.Uid != nil && *template.Uid == 0 {
			name, _ := env.AllocPath(*template.DestPath) // It has been rendered there.
			rootFiles = append(rootFiles, name, taskfile.Linked(name))
		}
	}
	share := alloc.Resources.Tasks[spec.Name]
	parent, _ := alloc.Job.Parent()
	return &driver.Task{
		ID: id, Config: config, Env: env.Vars, User: spec.User, KillSignal: spec.KillSignal,
		Dir: dir.Path(spec.Name), SharedDir: dir.Path(allocdir.Shared), RootFiles: rootFiles,
		Surroundings: r.Granted(id.Task).Surroundings, Ports: alloc.Resources.Ports,
		CPU: share.CPU, Cores: share.Cores, MemoryMB: share.MemoryMB, MemoryMaxMB: share.MemoryMaxMB,
		Owner: driver.Owner{
			Namespace: alloc.Namespace, JobID: alloc.JobID, JobName: *alloc.Job.Spec.Name, ParentJobID: parent.ID,
			Group: alloc.GroupName, NodeID: facts.ID, NodeName: facts.Name,
		},
		Logs: driver.Logs{
			Disabled:     *spec.LogConfig.Disabled,
			Dir:          dir.Path(allocdir.Logs),
			MaxFiles:     *spec.LogConfig.MaxFiles,
			MaxFileBytes: int64(*spec.LogConfig.MaxFileSizeMB) << 20,
		},
	}, nil
}
