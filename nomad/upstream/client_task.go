package upstream

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/model"
)

// taskBucket and a task's name are the name of its bucket.
const taskBucket = "task-"

// clientTask is the bucket of one task, being read. A task whose turn has not come has none.
type clientTask struct {
	*clientAlloc
	spec   *api.Task
	bucket *clientBucket
	local  taskLocalState
}

type clientTaskState struct {
	api.TaskState
	// Older releases have this for tasks of remote drivers.
	TaskHandle dropped
}

type taskLocalState struct {
	// Hooks are the steps around a task, by name, such as "logmon" and "artifacts".
	Hooks map[string]taskHook
	// TaskHandle is that of the latest start, and stays when that has ended.
	TaskHandle *taskHandle
	// DriverNetwork is the address that the driver gave the task.
	DriverNetwork raw
	RunComplete   bool
}

type taskHook struct {
	PrestartDone bool
	Data, Env    map[string]string
}

type taskHandle struct {
	Version int
	State   string
	Config  taskConfig
	// DriverState is msgpack of the driver's own making, for decodeNested.
	DriverState []byte
}

// taskConfig is what the driver was asked to start.
type taskConfig struct {
	// ID is ALLOC/TASK/RUN.
	ID, User, AllocDir, StdoutPath, StderrPath string
	Env, DeviceEnv                             map[string]string
	NetworkIsolation                           struct {
		Mode, Path  string
		Labels      map[string]string
		HostsConfig dropped
	}
	Mounts, Devices, Resources, DNS raw
	// The allocation has these.
	AllocID, Name, JobID, JobName, ParentJobID, Namespace, TaskGroupName, NodeID, NodeName dropped
}

func (t *clientTask) read() (*handover.Task, error) {
	local, err := decodeKey[taskLocalState](&t.decoder, t.bucket, "local_state")
	if t.local = value(local); err != nil {
		return nil, err
	}
	state, err := decodeKey[clientTaskState](&t.decoder, t.bucket, "task_state")
	if err != nil {
		return nil, err
	}
	task := &handover.Task{State: value(cmp.Or(state, t.acknowledged.TaskStates[t.spec.Name])).TaskState}
	task.State.State = cmp.Or(task.State.State, model.TaskPending)
	if err := oneOf("state", task.State.State, model.TaskPending, model.TaskRunning, model.TaskDead); err != nil {
		return nil, err
	}
	if task.Start = t.openStart(&task.State); task.Start == nil && t.reportedEnd() {
		task.State.State = model.TaskDead
	}
	for _, read := range clientTaskReaders {
		if err := read(t, task); err != nil {
			return nil, err
		}
	}
	t.warnOfUnasked(named("task", t.spec.Name)+named(" of allocation", t.id), t.bucket)
	return task, nil
}

// openStart returns the latest start unless upstream saw it end. The state does not tell: it is
// "pending" during a shutdown_delay, and also between the start and its event.
func (t *clientTask) openStart(state *api.TaskState) *handover.Start {
	handle := t.local.TaskHandle
	if handle == nil || state.State == model.TaskDead {
		return nil
	}
	// The rest of it is the driver's, and read elsewhere.
	byDriver, _ := decodeNested[struct{ StartedAt time.Time }](&t.decoder, handle.DriverState)
	start := &handover.Start{StartedAt: cmp.Or(byDriver.StartedAt, state.StartedAt), Env: handle.Config.Env}
	// Events are in order whatever the clock did.
	for _, event := range slices.Backward(state.Events) {
		switch event.Type {
		case api.TaskStarted:
			start.StartedAt = state.StartedAt
			return start
		case api.TaskTerminated, api.TaskRestarting, api.TaskNotRestarting:
			if start.StartedAt.After(state.StartedAt) && start.StartedAt.UnixNano() > event.Time {
				return start
			}
			return nil
		}
	}
	if !state.StartedAt.IsZero() {
		start.StartedAt = state.StartedAt
	}
	return start
}

func readTaskFiles(t *clientTask, task *handover.Task) error {
	_, task.HasDirectory = t.local.Hooks["task_dir"]
	task.HasArtifacts, task.HasPayload = t.local.Hooks["artifacts"].PrestartDone, t.local.Hooks["dispatch_payload"].PrestartDone
	return nil
}
