package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func statusLine(status string) *regexp.Regexp {
	return regexp.MustCompile(`(?m)^Status += ` + status + `$`)
}

func TestTasksLogsAndExitCodesSurviveAKilledAgent(t *testing.T) {
	t.Parallel()
	for name, layout := range map[string]harness.Layout{"combined": {Combined: 1}, "apart": {Servers: 1, Clients: 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, layout)
			c.Submit(harness.OneTask("stays", "service", "", c.Probe(harness.Probe{Name: "stays"})))
			c.Submit(harness.OneTask("ends", "batch", "", c.Probe(harness.Probe{Name: "ends", Gate: "end", ExitCode: 7, Greeting: "before", Farewell: "after"})))
			stays, ends := c.AwaitEvent("stays", harness.Started), c.AwaitEvent("ends", harness.Started)

			for _, agent := range c.Agents {
				agent.Kill()
			}
			c.Open("end")
			c.Await("the task to end", func() bool { return !ends.Alive() })
			for _, agent := range c.Agents {
				agent.Start()
			}
			c.AwaitReady()

			var exitCodes []int
			for _, event := range c.AwaitAllocs(1, "ends", "failed")[0].TaskStates["main"].Events {
				if event.Type == api.TaskTerminated {
					exitCodes = append(exitCodes, event.ExitCode)
				}
			}
			must.Eq(t, []int{7}, exitCodes)
			must.Eq(t, "before\nafter\n", c.MustRun("alloc", "logs", ends.Alloc).Stdout)
			must.Eq(t, []int{stays.PID}, c.Journal().Alive().PIDs())

			must.SliceEmpty(t, c.MustRun("job", "stop", "stays").Alive)
			must.Len(t, 1, c.Journal().Find("stays", harness.Started))
		})
	}
}

func TestAgentSignals(t *testing.T) {
	t.Parallel()
	c := harness.Durable(t)
	agent := c.Server()
	c.Submit(harness.OneTask("web", "service", "", c.Probe(harness.Probe{Name: "web"})))
	web := c.AwaitEvent("web", harness.Started)

	for _, harmless := range []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGPIPE, syscall.SIGHUP} {
		agent.Signal(harmless)
	}
	c.Await("the reload", func() bool { return strings.Contains(agent.Log(), "Reloading configuration") })
	c.MustRun("job", "status", "web")

	must.Eq(t, 1, agent.Stop())
	must.True(t, web.Alive())

	agent.AddConfig("leave_on_terminate = true")
	agent.Start()
	c.AwaitReady()
	agent.Signal(syscall.SIGTERM)
	must.Eq(t, 0, agent.Wait())
	must.True(t, web.Alive())
}

func TestDevAgentLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.Submit(harness.OneTask("web", "service", "", harness.ShellTask("pwd; exec sleep 1000")))
	id := c.AwaitAllocs(1, "web", "running")[0].ID
	var taskDir string
	c.Await("the task's directory", func() bool {
		taskDir = strings.TrimSpace(c.MustRun("alloc", "logs", id).Stdout)
		return taskDir != ""
	})
	must.DirExists(t, taskDir)

	c.Server().Stop()
	must.SliceEmpty(t, c.Processes())
	must.DirNotExists(t, filepath.Join(taskDir, "../../.."))
}

func TestUpstreamDataIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"server/raft/raft.db", "client/state.db"} {
		c := harness.New(t, harness.Layout{Combined: 1})
		agent := c.Agents[0]
		path := filepath.Join(agent.DataDir(), file)
		must.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must.NoError(t, os.WriteFile(path, []byte("theirs"), 0o600))

		agent.Launch()
		must.Eq(t, 1, agent.Wait())
		must.StrContains(t, agent.Log(), "upstream")
		var found []string
		must.NoError(t, filepath.WalkDir(agent.DataDir(), func(name string, _ os.DirEntry, err error) error {
			if !strings.HasPrefix(path, name) {
				found = append(found, name)
			}
			return err
		}))
		must.SliceEmpty(t, found)
	}
}

func TestConfigValidate(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.File("conf/a.hcl", "data_dir = \"/var/lib/nomad\"\nserver { enabled = false }")
	c.File("conf/b.json", `{"server": {"enabled": true, "bootstrap_expect": 1}}`)
	must.StrContains(t, c.MustRun("config", "validate", "conf").Stdout, "Configuration is valid!")

	c.File("conf/c.hcl", "\nserver { botstrap_expect = 3 }")
	result := c.Run("config", "validate", "conf")
	must.Eq(t, 1, result.Code)
	must.StrContains(t, result.Stderr, "c.hcl:2")
	must.StrContains(t, result.Stderr, "botstrap_expect")
}
