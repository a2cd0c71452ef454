package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func taskEventTypes(state *api.TaskState) (types []string) {
	for _, event := range state.Events {
		types = append(types, event.Type)
	}
	return types
}

func TestExampleJob(t *testing.T) {
	t.Parallel()
	root, err := harness.RepoRoot()
	must.NoError(t, err)
	for name, layout := range map[string]harness.Layout{"dev": {Dev: true}, "combined": {Combined: 1}, "apart": {Servers: 1, Clients: 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, layout)
			must.StrContains(t, c.MustRun("job", "run", filepath.Join(root, "examples/hello.nomad.hcl")).Stdout, "successful")
			id := c.AwaitAllocs(1, "hello", "running")[0].ID

			for _, agent := range c.Agents {
				must.RegexMatch(t, statusLine("running"), agent.Run("status", "hel").Stdout)
				c.Await("the greeting", func() bool { return agent.Run("alloc", "logs", id[:8]).Stdout == "Hello from hello.hello[0]\n" })
			}
			must.Eq(t, "hello", strings.TrimSpace(c.MustRun("alloc", "status", "-t", "{{.JobID}}", id[:8]).Stdout))
			must.StrContains(t, c.MustRun("job", "allocs", "hello").Stdout, id[:8])
			must.StrContains(t, c.MustRun("node", "status").Stdout, "ready")
			must.StrContains(t, c.MustRun("eval", "list").Stdout, "job-register")
			must.True(t, json.Valid([]byte(c.MustRun("job", "inspect", "hello").Stdout)))

			c.MustRun("job", "stop", "hello")
			must.RegexMatch(t, statusLine(`dead \(stopped\)`), c.MustRun("job", "status", "hello").Stdout)
			c.MustRun("job", "start", "hello")
			must.NotEq(t, id, c.AwaitAllocs(1, "hello", "running")[0].ID)
		})
	}
}

func TestTaskEnvironment(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	port := harness.Port()
	c.Submit(harness.OneTask("env", "batch",
		fmt.Sprintf("meta { owner = \"me\" }\nnetwork {\nport \"http\" { static = %d }\n}", port),
		`env { WHERE = "${node.datacenter}/${attr.kernel.name}" }
`+harness.ShellTask(`echo $NOMAD_ALLOC_NAME $NOMAD_META_owner $NOMAD_ADDR_http $WHERE ${NOMAD_TASK_NAME}; touch $NOMAD_ALLOC_DIR/data/a $NOMAD_TASK_DIR/b $NOMAD_SECRETS_DIR/c`)))
	id := c.AwaitAllocs(1, "env", "complete")[0].ID
	must.Eq(t, fmt.Sprintf("env.g[0] me 127.0.0.1:%d dc1/linux main\n", port), c.MustRun("alloc", "logs", id).Stdout)
	must.Eq(t, []string{"Received", "Task Setup", "Started", "Terminated"}, taskEventTypes(c.TaskState(id, "main")))
}

func TestTaskUser(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	c := harness.Dev(t)
	c.Submit(harness.OneTask("who", "batch", "", "user = \"nobody\"\n"+harness.ShellTask("id -un && touch local/mine")))
	must.Eq(t, "nobody\n", c.MustRun("alloc", "logs", c.AwaitAllocs(1, "who", "complete")[0].ID).Stdout)
}

func TestLogsRotate(t *testing.T) {
	t.Parallel()
	c := harness.Durable(t)
	c.Submit(harness.OneTask("noisy", "batch", "", "logs {\nmax_files = 2\nmax_file_size = 1\n}\n"+harness.ShellTask("seq 1 600000")))
	id := c.AwaitAllocs(1, "noisy", "complete")[0].ID

	var files []string
	c.Await("the oldest files to go", func() bool {
		files, _ = filepath.Glob(filepath.Join(c.Server().DataDir(), "alloc", id, "alloc/logs/main.stdout.*"))
		return len(files) == 2
	})
	var kept []byte
	for _, file := range files {
		text, err := os.ReadFile(file)
		must.NoError(t, err)
		must.LessEq(t, 1<<20, len(text))
		kept = append(kept, text...)
	}
	must.StrHasSuffix(t, "599999\n600000\n", string(kept))
	must.True(t, string(kept) == c.MustRun("alloc", "logs", id).Stdout)
}

func TestLifecycleOrder(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	task := func(probe harness.Probe, settings string) string {
		return fmt.Sprintf("task %q {\n%s\n%s\n}\n", probe.Name, settings, c.Probe(probe))
	}
	c.Submit(harness.OneTask("order", "batch",
		task(harness.Probe{Name: "init", RunFor: 100 * time.Millisecond}, `lifecycle { hook = "prestart" }`)+
			task(harness.Probe{Name: "sidecar"}, "lifecycle {\nhook = \"prestart\"\nsidecar = true\n}")+
			task(harness.Probe{Name: "notify", RunFor: time.Millisecond}, `lifecycle { hook = "poststart" }`)+
			task(harness.Probe{Name: "follower"}, "")+
			task(harness.Probe{Name: "cleanup", RunFor: time.Millisecond}, `lifecycle { hook = "poststop" }`),
		"leader = true\n"+c.Probe(harness.Probe{Name: "main", Gate: "done"})))

	main, follower := c.AwaitEvent("main", harness.Started), c.AwaitEvent("follower", harness.Started)
	must.True(t, c.AwaitEvent("init", harness.Exited).Time.Before(main.Time))
	must.True(t, c.AwaitEvent("sidecar", harness.Started).Alive())
	c.AwaitEvent("notify", harness.Exited)
	must.SliceEmpty(t, c.Journal().Find("cleanup", harness.Started))

	c.Open("done")
	c.AwaitAllocs(1, "order", "complete")
	cleanup := c.AwaitEvent("cleanup", harness.Started)
	must.False(t, cleanup.Overlaps(main) || cleanup.Overlaps(follower))
	must.SliceEmpty(t, c.Journal().Alive())
}

func TestRestartPolicy(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.Submit(harness.OneTask("crash", "batch", "",
		"restart {\nattempts = 2\ndelay = \"10ms\"\n}\n"+c.Probe(harness.Probe{Name: "crash", RunFor: time.Millisecond, ExitCode: 3})))
	state := c.AwaitAllocs(1, "crash", "failed")[0].TaskStates["main"]
	must.Len(t, 3, c.Journal().Find("crash", harness.Started))
	must.Eq(t, 2, state.Restarts)
	must.SliceContains(t, taskEventTypes(state), api.TaskNotRestarting)
}

func TestSignalRestartAndKillSignal(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1})
	c.Submit(harness.OneTask("web", "service", "", "kill_signal = \"SIGTERM\"\n"+c.Probe(harness.Probe{Name: "web"})))
	first := c.AwaitEvent("web", harness.Started)
	c.AwaitAllocs(1, "web", "running")

	c.MustRun("alloc", "signal", "-s", "SIGUSR1", first.Alloc)
	must.Eq(t, int(syscall.SIGUSR1), c.AwaitEvent("web", harness.Signalled).Signal)

	c.MustRun("alloc", "restart", first.Alloc)
	second := c.AwaitEvents(2, "web", harness.Started)[1]
	must.Eq(t, first.Alloc, second.Alloc)
	must.False(t, second.Overlaps(first))
	must.Eq(t, int(syscall.SIGTERM), c.Journal().Find("web", harness.Signalled)[1].Signal)
}

func TestRestartCanSkipTheShutdownDelay(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.MustRun("job", "run", c.JobFile(harness.OneTask("web", "service", "update { min_healthy_time = \"10ms\" }", "shutdown_delay = \"1h\"\n"+c.Probe(harness.Probe{Name: "web"}))))
	c.MustRun("job", "restart", "-yes", "-no-shutdown-delay", "web")
	c.AwaitEvents(2, "web", harness.Started)
}

func TestRunWait(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	for exitCode, want := range map[int]int{0: 0, 3: 1} {
		name := fmt.Sprint("exit-", exitCode)
		probe := c.Probe(harness.Probe{Name: name, RunFor: 300 * time.Millisecond, ExitCode: exitCode})
		run := c.Run("job", "run", "-wait", c.JobFile(harness.OneTask(name, "batch", "", probe)))
		must.Eq(t, want, run.Code, must.Sprint(run))
		must.Len(t, 1, run.Journal.Find(name, harness.Exited))
	}
}

func TestBlockedJobSaysWhyAndStartsWhenThereIsRoom(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Combined: 1, Config: "client { memory_total_mb = 1000 }"})
	big := func(name string) string {
		return harness.OneTask(name, "batch", "", "resources { memory = 700 }\n"+c.Probe(harness.Probe{Name: name, Gate: name}))
	}
	c.Submit(big("first"))
	first := c.AwaitEvent("first", harness.Started)

	run := c.Run("job", "run", c.JobFile(big("second")))
	must.Eq(t, 2, run.Code)
	must.StrContains(t, run.Output(), `Dimension "memory" exhausted on 1 nodes`)
	must.StrContains(t, c.MustRun("job", "status", "second").Stdout, "Waiting For")

	c.Open("first")
	must.False(t, c.AwaitEvent("second", harness.Started).Overlaps(first))
}

func TestConstraintWaitsForAMatchingNode(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1})
	constraint := "constraint {\nattribute = \"${meta.disk}\"\nvalue = \"ssd\"\n}"
	run := c.Run("job", "run", c.JobFile(harness.OneTask("picky", "batch", constraint, c.Probe(harness.Probe{Name: "picky"}))))
	must.Eq(t, 2, run.Code)
	must.StrContains(t, run.Output(), `Constraint "${meta.disk} = ssd": 1 nodes excluded by filter`)

	added := c.AddClient(`client { meta { disk = "ssd" } }`)
	must.Eq(t, added.Name, c.AwaitEvent("picky", harness.Started).Node)
}
