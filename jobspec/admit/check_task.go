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
)

// signalNames is spelt out so that a job is judged alike on every system that the CLI runs on.
var signalNames = []string{
	"SIGABRT", "SIGALRM", "SIGBUS", "SIGCONT", "SIGFPE", "SIGHUP", "SIGILL", "SIGINT", "SIGIO",
	"SIGIOT", "SIGKILL", "SIGPIPE", "SIGPROF", "SIGQUIT", "SIGSEGV", "SIGSTOP", "SIGSYS", "SIGTERM",
	"SIGTRAP", "SIGTSTP", "SIGTTIN", "SIGTTOU", "SIGUSR1", "SIGUSR2", "SIGWINCH", "SIGXCPU", "SIGXFSZ",
}

func checkTask(p place, jobType string, group *api.TaskGroup, task *api.Task, opts Options) {
	checkTaskName(p, task.Name)
	p.require("driver", task.Driver)
	checkDriverConfig(p, task)
	for _, key := range slices.Sorted(maps.Keys(task.Env)) {
		if key == "" || strings.Contains(key, "=") {
			p.refuse("env", "key %s cannot name an environment variable", quote(key))
		}
	}
	checkConstraints(p, task.Constraints)
	for i, c := range task.Constraints {
		if c.Operand == api.ConstraintDistinctHosts || c.Operand == api.ConstraintDistinctProperty {
			p.inNth("constraint", i).refuse("operator", "%s belongs in a job or a group, not in a task", c.Operand)
		}
	}
	checkPreferences(p, jobType, task.Affinities, nil)
	checkResources(p.in("resources"), task.Resources, opts)
	checkLogs(p.in("logs"), task.LogConfig, *group.EphemeralDisk.SizeMB)
	checkStopping(p, jobType, group, task)
	if !reflect.DeepEqual(task.RestartPolicy, group.RestartPolicy) {
		checkRestart(p.in("restart"), task.RestartPolicy, place.warn)
	}
	if task.Lifecycle != nil {
		checkLifecycle(p.in("lifecycle"), task.Lifecycle)
	}
	if task.DispatchPayload != nil {
		checkPayloadFile(p.in("dispatch_payload"), task.DispatchPayload.File)
	}
	checkActions(p, task.Actions)
}

// checkTaskName makes sure that the name can be a directory beside the shared one, "alloc".
func checkTaskName(p place, name string) {
	checkName(p, "name", name, maxTaskNameBytes)
	switch {
	case name == "alloc" || name == "." || name == "..":
		p.refuse("name", "is reserved: it would clash with a directory of the allocation")
	case strings.ContainsAny(name, `/\`):
		p.refuse("name", "must not contain a slash or a backslash")
	}
}

func checkDriverConfig(p place, task *api.Task) {
	if err := driverconfig.Check(task.Driver, task.Config); err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			p.refuse("config", "is not valid: %s", line)
		}
	}
}

func checkResources(p place, r *api.Resources, opts Options) {
	p.amount("cores", *r.Cores, 0)
	if *r.Cores <= 0 {
		p.amount("cpu", *r.CPU, 1)
	} else if *r.CPU != 0 {
		p.refuse("cpu", "cannot be combined with cores")
	}
	p.amount("memory", *r.MemoryMB, 10)
	p.between("secrets", *r.SecretsMB, 0, max(*r.MemoryMB, 0))

	const unlimited = -1
	if *r.MemoryMaxMB != 0 && *r.MemoryMaxMB != unlimited {
		p.amount("memory_max", *r.MemoryMaxMB, *r.MemoryMB)
	}
	if *r.MemoryMaxMB != 0 && !opts.MemoryOversubscription {
		p.warn("memory_max", "has no effect until memory oversubscription is enabled in the scheduler configuration")
	}
}

func checkLogs(p place, logs *api.LogConfig, diskMB int) {
	files, sizeMB := *logs.MaxFiles, *logs.MaxFileSizeMB
	atLeast(p, "max_files", files, 1)
	atLeast(p, "max_file_size", sizeMB, 1)
	if files > 0 && sizeMB > 0 && files > (diskMB-1)/sizeMB {
		p.refuse("", "(%d files of %d MB) must take less than the group's ephemeral_disk.size (%d MB)", files, sizeMB, diskMB)
	}
}

func checkStopping(p place, jobType string, group *api.TaskGroup, task *api.Task) {
	atLeast(p, "shutdown_delay", task.ShutdownDelay, 0)
	atLeast(p, "kill_timeout", *task.KillTimeout, 0)
	if task.KillSignal != "" && !slices.Contains(signalNames, task.KillSignal) {
		p.refuse("kill_signal", "%s is not a known signal; write it like SIGINT", quote(task.KillSignal))
	}
	if jobType != api.JobTypeService || group.Update == nil {
		return
	}
	if deadline := *group.Update.ProgressDeadline; deadline > 0 && *task.KillTimeout > deadline {
		p.refuse("kill_timeout", "(%v) must not be above the group's update.progress_deadline (%v)", *task.KillTimeout, deadline)
	}
}

func checkLifecycle(p place, lifecycle *api.TaskLifecycle) {
	p.oneOf("hook", lifecycle.Hook, api.TaskLifecycleHookPrestart, api.TaskLifecycleHookPoststart, api.TaskLifecycleHookPoststop)
	if lifecycle.Sidecar && lifecycle.Hook == api.TaskLifecycleHookPoststop {
		p.warn("sidecar", "makes no sense for a poststop task, which starts only after the main tasks have ended")
	}
}

// checkPayloadFile checks a path that is relative to the task's local directory.
func checkPayloadFile(p place, file string) {
	if file == "" {
		p.warn("file", "is empty, so the task gets no payload")
	}
	if target := path.Join("task", "local", file); target == ".." || strings.HasPrefix(target, "../") {
		p.refuse("file", "%s leads out of the allocation's directory", quote(file))
	}
}

func checkActions(p place, actions []*api.Action) {
	names := seen[string]{}
	for _, action := range actions {
		p := p.in("action " + quote(action.Name))
		p.require("command", action.Command)
		if action.Name == "" || strings.ContainsFunc(action.Name, unicode.IsSpace) {
			p.refuse("", "needs a name without spaces")
		} else if names.again(action.Name) {
			p.refuse("", "is defined more than once")
		}
	}
}
