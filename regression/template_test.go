//go:build regression

package regression

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const (
	// The wait is above a second, so that each render prints another time.
	templateWait = `client {
		template {
			wait {
				min = "1500ms"
				max = "4s"
			}
		}
	}`
	clockText = `{{ timestamp "unix" }}`
	valueText = `{{ with nomadVar "nomad/jobs/web" }}{{ .k }}{{ end }} ` + clockText
)

// templated is a cluster with the job "web", whose templates read one variable.
type templated struct {
	*harness.Cluster
	t     *testing.T
	alloc string
}

func signalling(name, data, signal string) string {
	return fmt.Sprintf(`template {
		destination   = "local/%s"
		data          = %q
		change_mode   = "signal"
		change_signal = %q
		splay         = "0s"
	}
	`, name, data, signal)
}

// clockAndValue is two templates that print the time. One also prints the variable, and sends SIGHUP.
func clockAndValue(clockSignal string) service {
	return service{
		Probe: harness.Probe{Name: "web"},
		task:  signalling("clock", clockText, clockSignal) + signalling("value", valueText, "SIGHUP"),
	}
}

func deployTemplated(t *testing.T, s service) *templated {
	c := &templated{t: t, Cluster: harness.Start(t, harness.Layout{Servers: 1, Clients: 1, ClientConfig: patientClient + "\n" + templateWait})}
	c.put("first")
	c.alloc = s.deploy(c.Cluster).Alloc
	return c
}

func (c *templated) put(value string) {
	// Upstream 1.7.7 has a leader before it has a keyring.
	c.Await("the variable to be written", func() bool {
		_, _, err := c.API().Variables().Create(&api.Variable{Path: "nomad/jobs/web", Items: api.VariableItems{"k": value}}, nil)
		return err == nil
	})
}

func (c *templated) path(name string) string {
	return filepath.Join(c.Clients()[0].DataDir(), "alloc", c.alloc, name)
}

// printed is the value in the file.
func (c *templated) printed() string {
	content, _ := os.ReadFile(c.path("web/local/value"))
	value, _, _ := strings.Cut(string(content), " ")
	return value
}

func (c *templated) change(value string) {
	c.put(value)
	c.Await("the file to hold "+value, func() bool { return c.printed() == value })
}

// signals lists what the task got, without its kill signal.
func (c *templated) signals() harness.Journal {
	return slices.DeleteFunc(c.Journal().Find("web", harness.Signalled), func(e harness.Event) bool { return e.Signal == int(syscall.SIGINT) })
}

func (c *templated) awaitSignals(n int) {
	c.Await(fmt.Sprintf("%d signals", n), func() bool { return len(c.signals()) >= n })
}

// sent also counts two signals that came so close together that the task took them for one.
func (c *templated) sent() int {
	events := slices.DeleteFunc(c.TaskState(c.alloc, "web").Events, func(e *api.TaskEvent) bool { return e.Type != api.TaskSignaling })
	return max(len(events), len(c.signals()))
}

func (c *templated) expectNotFailed(during string) {
	if c.Within(window/2, func() bool { return c.TaskState(c.alloc, "web").Failed }) {
		reproduced(c.t, "the task failed, since a template changed while it was %s", during)
	}
}

func TestTemplatesComeToRest(t *testing.T) {
	shownBy(t, "1.7.7")
	t.Parallel()
	c := deployTemplated(t, clockAndValue("SIGHUP"))
	c.change("second")
	c.awaitSignals(1)
	if c.Within(2*window, func() bool { return len(c.signals()) >= 5 }) {
		reproduced(t, "one change caused 5 signals, and they went on")
	}
}

func TestTemplateChangeSignalsOnce(t *testing.T) {
	t.Parallel()
	c := deployTemplated(t, clockAndValue("SIGHUP"))
	c.change("second")
	c.awaitSignals(1)
	if c.Within(window, func() bool { return c.sent() > 1 }) {
		reproduced(t, "one change caused a second signal")
	}
}

func TestUnchangedTemplateSendsNoSignal(t *testing.T) {
	t.Parallel()
	c := deployTemplated(t, clockAndValue("SIGUSR1"))
	c.change("second")
	c.awaitSignals(1)
	fromClock := func(e harness.Event) bool { return e.Signal == int(syscall.SIGUSR1) }
	if c.Within(window, func() bool { return slices.ContainsFunc(c.signals(), fromClock) }) {
		reproduced(t, "the template that reads nothing sent its signal")
	}
}

func TestAgentRestartSendsNoSignal(t *testing.T) {
	t.Parallel()
	c := deployTemplated(t, service{Probe: harness.Probe{Name: "web"}, task: signalling("value", valueText, "SIGHUP")})
	time.Sleep(time.Second) // for the clock to print another time
	c.Clients()[0].Restart()
	c.AwaitReady()
	if c.Within(window, func() bool { return len(c.signals()) > 0 }) {
		reproduced(t, "a restart of the agent sent a signal, though no data had changed")
	}
	c.change("second")
	c.awaitSignals(1)
}

func TestTemplateChangeSparesStoppingTask(t *testing.T) {
	t.Parallel()
	web := held("web")
	web.task = signalling("value", valueText, "SIGHUP")
	c := deployTemplated(t, web)
	c.Spawn("alloc", "restart", c.alloc)
	c.AwaitEvent("web", harness.Signalled)

	c.put("second")
	c.Within(window, func() bool { return c.printed() == "second" })
	c.expectNotFailed("stopping")
	if len(c.signals()) > 0 {
		reproduced(t, "a task that was stopping got a template's signal")
	}
	must.Eq(t, "second", c.printed())
}

func TestGuardTemplateChangeSparesStoppedTask(t *testing.T) {
	t.Parallel()
	c := deployTemplated(t, service{
		Probe: harness.Probe{Name: "web"},
		task:  signalling("value", valueText, "SIGHUP"),
		group: "task \"cleanup\" {\nlifecycle { hook = \"poststop\" }\n" + harness.ShellTask("until [ -e ../alloc/done ]; do sleep 0.1; done") + "}",
	})
	c.MustRun("job", "stop", "-detach", "web")
	c.Await("the poststop task", func() bool { return c.TaskState(c.alloc, "cleanup").State == "running" })

	c.put("second")

	c.expectNotFailed("stopped, before the poststop task had ended")
	must.NoError(t, os.WriteFile(c.path("alloc/done"), nil, 0o644))
	c.AwaitAllocs(1, "web", api.AllocClientStatusComplete)
}

func TestTemplateChangeSparesTaskThatWaitsToRestart(t *testing.T) {
	t.Parallel()
	c := deployTemplated(t, service{
		Probe: harness.Probe{Name: "web", Gate: "crash", ExitCode: 1},
		task:  signalling("value", valueText, "SIGHUP"),
		group: "restart {\nattempts = 2\ninterval = \"30m\"\ndelay = \"4m\"\n}",
	})
	c.Open("crash")
	c.Await("the wait for the restart", func() bool { return c.TaskState(c.alloc, "web").Restarts == 1 })

	c.change("second")

	c.expectNotFailed("waiting to restart")
	must.Eq(t, "pending", c.TaskState(c.alloc, "web").State)
}

func TestUnclosedTemplateIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	file := service{Probe: harness.Probe{Name: "web"}, task: signalling("app.conf", "one\n{{ if true }}two", "SIGHUP")}.file(c)
	offline := c.Server().Invoke(harness.Invocation{Args: []string{"job", "validate", file}, Env: []string{"NOMAD_ADDR=http://127.0.0.1:" + strconv.Itoa(harness.Port())}})
	for _, result := range []harness.Result{c.Run("job", "run", "-detach", file), c.Run("job", "validate", file), offline.Wait()} {
		if result.Code == 0 {
			reproduced(t, "job %s accepted a template with an unclosed if", result.Args[1])
		}
		must.StrContains(t, result.Output(), `"local/app.conf"`)
		must.StrContains(t, result.Output(), "line 2")
	}
}

func TestTemplateErrorNamesDestination(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	c.Submit(harness.OneTask("web", "service", "", c.Probe(harness.Probe{Name: "web"})+signalling("app.conf", "one\n{{ parseInt \"two\" }}", "SIGHUP")))
	events := c.TaskState(c.AwaitAllocs(1, "web", api.AllocClientStatusFailed)[0].ID, "main").Events
	failure := slices.IndexFunc(events, func(e *api.TaskEvent) bool { return strings.Contains(e.DisplayMessage, "parseInt") })
	must.NonNegative(t, failure)
	if strings.Contains(events[failure].DisplayMessage, "(dynamic)") {
		reproduced(t, `the template that failed is called "(dynamic)"`)
	}
	must.StrContains(t, events[failure].DisplayMessage, "local/app.conf: line 2")
}

func TestGuardLaterTemplateChangeIsDelivered(t *testing.T) {
	t.Parallel()
	c := deployTemplated(t, clockAndValue("SIGHUP"))
	c.change("second")
	c.awaitSignals(1)
	before := len(c.signals())
	c.change("third")
	c.awaitSignals(before + 1)

	c.Clients()[0].Kill()
	before = len(c.signals())
	c.put("while the agent was down")
	c.Clients()[0].Start()
	c.awaitSignals(before + 1)
	c.Await("the change", func() bool { return c.printed() == "while" })
}

// storm changes the variable far more often than wait.min, until the condition holds.
func (c *templated) storm(what string, condition func() bool) {
	c.Await(what, func() bool {
		c.put(strconv.FormatInt(time.Now().UnixNano(), 10))
		time.Sleep(100 * time.Millisecond)
		return condition()
	})
}

func TestGuardRestlessValueIsDelivered(t *testing.T) {
	t.Parallel()
	c := deployTemplated(t, service{Probe: harness.Probe{Name: "web"}, task: signalling("value", valueText, "SIGHUP")})
	values := map[string]bool{}
	c.storm("three values and signals", func() bool {
		values[c.printed()] = true
		return len(values) > 3 && len(c.signals()) >= 3
	})
}

func TestGuardStopInStormOfChangesCompletes(t *testing.T) {
	t.Parallel()
	web := clockAndValue("SIGHUP")
	web.Linger, web.task = 5*time.Second, web.task+`shutdown_delay = "2s"`
	c := deployTemplated(t, web)
	c.storm("a signal", func() bool { return len(c.signals()) > 0 })
	c.MustRun("job", "stop", "-detach", "web")
	c.storm("the end of the task", func() bool { return c.TaskState(c.alloc, "web").State == "dead" })
	must.False(t, c.TaskState(c.alloc, "web").Failed)
	c.AwaitAllocs(1, "web", api.AllocClientStatusComplete)
}
