package admit

import (
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/driverconfig"
	"github.com/drover/drover/jobspec/internal/diag"
)

// signalNames is a fixed list, so that the CLI validates a job alike on every operating system.
var signalNames = []string{
	"SIGABRT", "SIGALRM", "SIGBUS", "SIGCONT", "SIGFPE", "SIGHUP", "SIGILL", "SIGINT", "SIGIO",
	"SIGIOT", "SIGKILL", "SIGPIPE", "SIGPROF", "SIGQUIT", "SIGSEGV", "SIGSTOP", "SIGSYS", "SIGTERM",
	"SIGTRAP", "SIGTSTP", "SIGTTIN", "SIGTTOU", "SIGUSR1", "SIGUSR2", "SIGWINCH", "SIGXCPU", "SIGXFSZ",
}

func checkTask(at diag.Scope, jobType string, group *api.TaskGroup, task *api.Task, opts Options) {
	checkTaskName(at, task.Name)
	at.Require("driver", task.Driver)
	checkDriverConfig(at, task)
	for _, key := range slices.Sorted(maps.Keys(task.Env)) {
		if key == "" || strings.Contains(key, "=") {
			at.Refuse("env", "key %s cannot name an environment variable", diag.Quote(key))
		}
	}
	CheckConstraints(at, task.Constraints)
	for i, c := range task.Constraints {
		if c.Operand == api.ConstraintDistinctHosts || c.Operand == api.ConstraintDistinctProperty {
			at.InNth("constraint", i).Refuse("operator", "%s belongs in a job or a group, not in a task", c.Operand)
		}
	}
	checkPreferences(at, jobType, task.Affinities, nil)
	checkResources(at.In("resources"), task.Resources, opts)
	checkLogs(at.In("logs"), task.LogConfig, *group.EphemeralDisk.SizeMB)
	checkStopping(at, jobType, group, task)
	if !reflect.DeepEqual(task.RestartPolicy, group.RestartPolicy) {
		checkRestart(at.In("restart"), task.RestartPolicy, diag.Scope.Warn)
	}
	if task.Lifecycle != nil {
		checkLifecycle(at.In("lifecycle"), task.Lifecycle)
	}
	if task.DispatchPayload != nil {
		checkPayloadFile(at.In("dispatch_payload"), task.DispatchPayload.File)
	}
	checkActions(at, task.Actions)
}

// checkTaskName makes sure that the name can be a directory beside the shared one, "alloc".
func checkTaskName(at diag.Scope, name string) {
	checkName(at, "name", name, maxTaskNameBytes)
	switch {
	case name == "alloc" || name == "." || name == "..":
		at.Refuse("name", "is reserved: it would clash with a directory of the allocation")
	case strings.ContainsAny(name, `/\`):
		at.Refuse("name", "must not contain a slash or a backslash")
	}
}

func checkDriverConfig(at diag.Scope, task *api.Task) {
	if err := driverconfig.Check(task.Driver, task.Config); err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			at.Refuse("config", "is not valid: %s", line)
		}
	}
}

func checkResources(at diag.Scope, r *api.Resources, opts Options) {
	checkAmount(at, "cores", *r.Cores, 0)
	if *r.Cores <= 0 {
		checkAmount(at, "cpu", *r.CPU, 1)
	} else if *r.CPU != 0 {
		at.Refuse("cpu", "cannot be combined with cores")
	}
	checkAmount(at, "memory", *r.MemoryMB, 10)
	at.Between("secrets", *r.SecretsMB, 0, max(*r.MemoryMB, 0))

	const unlimited = -1
	if *r.MemoryMaxMB != 0 && *r.MemoryMaxMB != unlimited {
		checkAmount(at, "memory_max", *r.MemoryMaxMB, *r.MemoryMB)
	}
	if *r.MemoryMaxMB != 0 && !opts.MemoryOversubscription {
		at.Warn("memory_max", "has no effect until memory oversubscription is enabled in the scheduler configuration")
	}
}

func checkLogs(at diag.Scope, logs *api.LogConfig, diskMB int) {
	files, sizeMB := *logs.MaxFiles, *logs.MaxFileSizeMB
	diag.AtLeast(at, "max_files", files, 1)
	diag.AtLeast(at, "max_file_size", sizeMB, 1)
	if files > 0 && sizeMB > 0 && files > (diskMB-1)/sizeMB {
		at.Refuse("", "(%d files of %d MB) must take less than the group's ephemeral_disk.size (%d MB)", files, sizeMB, diskMB)
	}
}

func checkStopping(at diag.Scope, jobType string, group *api.TaskGroup, task *api.Task) {
	diag.AtLeast(at, "shutdown_delay", task.ShutdownDelay, 0)
	diag.AtLeast(at, "kill_timeout", *task.KillTimeout, 0)
	if task.KillSignal != "" && !slices.Contains(signalNames, task.KillSignal) {
		at.Refuse("kill_signal", "%s is not a known signal; write it like SIGINT", diag.Quote(task.KillSignal))
	}
	if jobType != api.JobTypeService || group.Update == nil {
		return
	}
	if deadline := *group.Update.ProgressDeadline; deadline > 0 && *task.KillTimeout > deadline {
		at.Refuse("kill_timeout", "(%v) must not be above the group's update.progress_deadline (%v)", *task.KillTimeout, deadline)
	}
}

func checkLifecycle(at diag.Scope, lifecycle *api.TaskLifecycle) {
	at.OneOf("hook", lifecycle.Hook, api.TaskLifecycleHookPrestart, api.TaskLifecycleHookPoststart, api.TaskLifecycleHookPoststop)
	if lifecycle.Sidecar && lifecycle.Hook == api.TaskLifecycleHookPoststop {
		at.Warn("sidecar", "makes no sense for a poststop task, which starts only after the main tasks have ended")
	}
}

// checkPayloadFile checks a path that is relative to the task's local directory.
func checkPayloadFile(at diag.Scope, file string) {
	if file == "" {
		at.Warn("file", "is empty, so the task gets no payload")
	}
	if target := path.Join("task", "local", file); target == ".." || strings.HasPrefix(target, "../") {
		at.Refuse("file", "%s leads out of the allocation's directory", diag.Quote(file))
	}
}

func checkActions(at diag.Scope, actions []*api.Action) {
	names := seen[string]{}
	for _, action := range actions {
		at := at.In("action " + diag.Quote(action.Name))
		at.Require("command", action.Command)
		if action.Name == "" || strings.ContainsFunc(action.Name, unicode.IsSpace) {
			at.Refuse("", "needs a name without spaces")
		} else if names.again(action.Name) {
			at.Refuse("", "is defined more than once")
		}
	}
}
