package fields

import (
	"path/filepath"
	"strings"

	"github.com/hashicorp/nomad/api"
)

var taskProofs = []proof{
	{field: "Task.Name", edit: func(j *api.Job) { j.TaskGroups[0].Tasks[0].Name = "shop" }, script: "echo $NOMAD_TASK_NAME", see: printed, want: "«shop¦main»"},
	{field: "Task.Config", script: "echo «one¦two»", see: printed, want: "«one¦two»"},
	{field: "Task.Env", task: `«env { K = "v" }¦»`, script: "echo k=$K", see: printed, want: "k=«v¦»"},
	{field: "Task.Meta", task: `«meta { k = "v" }¦»`, script: "echo k=$NOMAD_META_k", see: printed, want: "k=«v¦»"},

	{field: "LogConfig.MaxFiles", task: block("logs", "max_file_size = 1", "«max_files = 2¦»"), config: writesLogs, see: logFiles, want: "«¦0 »1 2"},
	{field: "LogConfig.MaxFileSizeMB", task: block("logs", "«max_file_size = 1¦»"), config: writesLogs, see: both(statuses, logFiles), want: "complete 0« 1 2¦»"},
	{field: "LogConfig.Disabled", task: block("logs", "«disabled = true¦»"), config: `command = "/bin/pwd"`, see: both(statuses, logged), want: "complete«¦ /.*/main»"},

	{field: "TaskLifecycle.Hook", group: block(`task "other"`, `lifecycle { hook = "«prestart¦poststop»" }`, shell("echo other")), script: "echo main", see: printed, want: "«other main¦main other»"},
	{field: "TaskLifecycle.Sidecar", group: block(`task "other"`, block("lifecycle", `hook = "prestart"`, "«sidecar = true¦»"), shell(starts)), script: "echo main; " + sleeps, see: sorted(printed), want: "«main ¦»started"},
	{field: "Task.Leader", group: block(`task "other"`, shell(sleeps)), task: "«leader = true¦»", script: "echo ran", see: both(printed, statuses), want: "ran «complete¦running»"},

	{field: "Task.KillSignal", task: "kill_timeout = \"1h\"\n" + `kill_signal = "«SIGUSR1¦SIGHUP»"`, script: listens, then: stopIt, see: printed, want: "started «USR1¦HUP»"},
	{field: "Task.KillTimeout", task: `kill_timeout = "«1ms¦1h»"`, script: `trap "" INT TERM; ` + starts, then: stopIt, see: statuses, want: "«complete¦running»"},
	{field: "Task.ShutdownDelay", task: `«shutdown_delay = "1h"¦»`, script: starts, then: stopIt, see: statuses, want: "«running¦complete»"},
	{field: "TaskGroup.ShutdownDelay", group: `«shutdown_delay = "1h"¦»`, script: starts, then: stopIt, see: statuses, want: "«running¦complete»"},

	{field: "Action.Name", task: block(`action "«greet¦other»"`, `command = "/bin/echo"`, `args = ["hello"]`), then: greet, see: answer, want: "«hello¦failed»"},
	{field: "Action.Command", task: block(`action "greet"`, `command = "«/bin/echo¦dirname»"`, `args = ["a/b"]`), then: greet, see: answer, want: "«a/b¦a»"},
	{field: "Action.Args", task: block(`action "greet"`, `command = "/bin/echo"`, `args = ["«hello¦bye»"]`), then: greet, see: answer, want: "«hello¦bye»"},
}

// writesLogs prints 2.5 MiB.
const writesLogs = `command = "/bin/sh"
args = ["-c", "yes $(printf %0999d 0) | head -c 2621440"]`

var stopIt = steps(started, await(statuses, "running"), (*run).stop)

// logFiles lists the numbers of the task's stdout files.
func logFiles(r *run) string {
	prefix := filepath.Join(r.allocDir(), "alloc/logs/main.stdout.")
	files, _ := filepath.Glob(prefix + "*")
	return strings.ReplaceAll(strings.Join(files, " "), prefix, "")
}

func greet(r *run) {
	await(statuses, "running")(r)
	r.answered = "failed"
	if result := r.Run("action", "-job", r.id, "-group", "g", "-task", "main", "-i=false", "-t=false", "greet"); result.Code == 0 {
		r.answered = result.Stdout
	}
}
