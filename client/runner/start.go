package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/taskenv"
	"github.com/drover/drover/nomad/model"
)

func (r *Runner) start(ctx context.Context, d driver.Driver, alloc *model.Allocation, id driver.TaskID) (driver.Status, error) {
	spec := lifecycle.Spec(alloc, id.Task)
	task, err := r.describe(alloc, spec, id)
	if err != nil {
		return driver.Status{}, &lifecycle.Failure{Event: api.TaskFailedValidation, Message: err.Error(), Fatal: true}
	}
	if err := r.Dir().MakeTask(id.Task); err != nil {
		return driver.Status{}, &lifecycle.Failure{Event: api.TaskSetupFailure, Message: "failed to build the task directory: " + err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return d.Start(ctx, task)
}

// describe turns a task of a job into what its driver needs.
func (r *Runner) describe(alloc *model.Allocation, spec *api.Task, id driver.TaskID) (*driver.Task, error) {
	node, dir := r.node, r.Dir()
	if slices.Contains(node.UserCheckedDrivers, spec.Driver) && slices.Contains(node.UserDenylist, spec.User) {
		return nil, fmt.Errorf("running as user %q is disallowed", spec.User)
	}
	env, err := taskenv.Build(taskenv.Source{Node: node.Facts(), Region: node.Region, Host: node.HostEnv, Alloc: alloc, Task: spec, Dir: dir})
	if err != nil {
		return nil, err
	}
	config, err := env.Config(spec.Config)
	if err != nil {
		return nil, fmt.Errorf("failed to parse config: %w", err)
	}
	share := alloc.Resources.Tasks[spec.Name]
	return &driver.Task{
		ID: id, Config: config, Env: env.Vars, User: spec.User, Dir: dir.Path(spec.Name),
		CPU: share.CPU, Cores: share.Cores, MemoryMB: share.MemoryMB, MemoryMaxMB: share.MemoryMaxMB,
		Logs: driver.Logs{
			Disabled:     *spec.LogConfig.Disabled,
			Dir:          dir.Path(allocdir.Logs),
			MaxFiles:     *spec.LogConfig.MaxFiles,
			MaxFileBytes: int64(*spec.LogConfig.MaxFileSizeMB) << 20,
		},
	}, nil
}
