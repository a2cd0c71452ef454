package stored

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// The script says when it starts and when its template changes, and exits 7 on request.
const taskScript = `trap 'read value <"$NOMAD_TASK_DIR/value"; echo $value' HUP; trap 'exit 7' USR1; sleep 3600 & echo started; while :; do wait; done`

const templateAndService = `
template {
  destination   = "local/value"
  data          = "{{ with nomadVar \"nomad/jobs\" }}{{ .value }}{{ end }}\n"
  change_mode   = "signal"
  change_signal = "SIGHUP"
  splay         = "0s"
  wait { min = "10ms" }
}
service {
  name     = "web"
  provider = "nomad"
}`

func TestReplacingTheBinaryRestartsNoTask(t *testing.T) {
	t.Parallel()
	t.Run("of this build", func(t *testing.T) { replaceBinary(t, os.Getenv(harness.BinaryEnv), 1) })
	t.Run("of the first release", func(t *testing.T) { replaceBinary(t, harness.Release(t), 2) })
}

func replaceBinary(t *testing.T, from string, keepersAfter int) {
	engine := harness.Docker(t)
	c := harness.New(t, harness.Layout{Combined: 1, Config: engine.Config("")})
	agent, installed, next := c.Server(), filepath.Join(c.Dir, "nomad"), filepath.Join(c.Dir, "nomad.new")
	previous, err := os.ReadFile(from)
	must.NoError(t, err)
	must.NoError(t, os.WriteFile(installed, previous, 0o755))
	// Another layout makes another binary for the price of a link.
	must.NoError(t, harness.Build(next, "-ldflags=-s -w -randlayout=1"))
	built, err := os.ReadFile(next)
	must.NoError(t, err)
	must.False(t, bytes.Equal(previous, built))

	c.Binary = installed
	agent.Start()
	c.AwaitReady()
	c.MustRun("var", "put", "nomad/jobs", "value=before")
	shell := harness.ShellTask(taskScript)
	tasks := map[string]string{"raw": shell, "exec": strings.Replace(shell, "raw_exec", "exec", 1), "docker": engine.Task(taskScript, "")}
	allocs := map[string]string{}
	submit := func(name, task string) {
		c.Submit(harness.OneTask(name, "service", "", task+templateAndService))
		allocs[name] = c.AwaitAllocs(1, name, "running")[0].ID
	}
	awaitLogs := func(name, want string) {
		c.Await(fmt.Sprintf("%s to have printed %q", name, want), func() bool { return c.Run("alloc", "logs", allocs[name]).Stdout == want })
	}
	for name, task := range tasks {
		submit(name, task)
		awaitLogs(name, "started\n")
	}
	var services []*api.ServiceRegistration
	c.Await("the services", func() bool {
		services, _, _ = c.API().Services().Get("web", nil)
		return len(services) == len(tasks)
	})
	c.Await("one shell for each task", func() bool { return len(taskShells()) == len(tasks) })
	keeper, shells := keepers(c), taskShells()
	must.Len(t, 1, keeper)

	// As a package manager does it. The old agent must still be able to start a task.
	must.NoError(t, os.Rename(next, installed))
	submit("between", tasks["exec"])
	awaitLogs("between", "started\n")
	c.MustRun("job", "stop", "between")
	agent.Stop()
	agent.Start()
	c.AwaitReady()

	c.MustRun("var", "put", "-force", "nomad/jobs", "value=after")
	for name := range tasks {
		awaitLogs(name, "started\nafter\n")
		must.Eq(t, "after\n", c.MustRun("alloc", "exec", "-i=false", "-t=false", allocs[name], "/bin/sh", "-c", `cat "$NOMAD_TASK_DIR/value"`).Stdout)
		must.Zero(t, c.TaskState(allocs[name], "main").Restarts)
	}
	must.Eq(t, shells, taskShells())
	must.Eq(t, "hidden\n", c.MustRun("alloc", "exec", "-i=false", "-t=false", allocs["exec"], "/bin/sh", "-c", "test -s /etc/shadow || echo hidden").Stdout)
	still, _, err := c.API().Services().Get("web", nil)
	must.NoError(t, err)
	must.Eq(t, services, still)

	// A keeper that lacks this release's guards leaves the next jailed task to a new one. It still knows how its own tasks end.
	must.Eq(t, keeper, keepers(c))
	submit("later", tasks["exec"])
	awaitLogs("later", "started\n")
	later := c.AwaitAllocs(1, "later", "running")[0].ID
	must.StrContains(t, c.MustRun("alloc", "exec", "-i=false", "-t=false", later, "/bin/cat", "/proc/1/status").Stdout, "Seccomp:\t2")
	must.Len(t, keepersAfter, keepers(c))
	old, _ := harness.FindProcess(keeper[0])
	must.Eq(t, installed+" (deleted)", old.Executable)
	for name := range tasks {
		c.MustRun("alloc", "signal", "-s", "SIGUSR1", allocs[name])
		c.AwaitAllocs(1, name, "failed")
		must.True(t, slices.ContainsFunc(c.TaskState(allocs[name], "main").Events, func(e *api.TaskEvent) bool {
			return e.Type == api.TaskTerminated && e.Details["exit_code"] == "7"
		}), must.Sprint(name))
	}
}

func keepers(c *harness.Cluster) (pids []int) {
	for _, p := range c.Processes() {
		if len(p.Args) == 3 && p.Args[1] == "keeper" && strings.HasPrefix(p.Args[2], c.Dir) {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

func taskShells() (pids []int) {
	for _, p := range harness.Processes() {
		if slices.Contains(p.Args, taskScript) {
			pids = append(pids, p.PID)
		}
	}
	return pids
}
