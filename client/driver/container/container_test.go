package container

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/race"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == PauseMode {
		os.Exit(Pause())
	}
	_ = flag.Set("test.parallel", "6")
	harness.Isolate(func() int {
		dir, err := os.MkdirTemp("", "helper")
		if err != nil || installHelper(dir) != nil {
			return 1
		}
		defer os.RemoveAll(dir)
		return m.Run()
	})
}

// onEachEngine runs a test on Docker and on podman, and requires that it leaves nothing.
func onEachEngine(t *testing.T, test func(*testing.T, *harness.Engine)) {
	t.Parallel()
	for name, start := range harness.Engines {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			engine := start(t)
			t.Cleanup(func() {
				if !t.Failed() {
					engine.AwaitClean()
				}
			})
			test(t, engine)
		})
	}
}

// openDriver is a start of the agent whose records are in dir.
func openDriver(t *testing.T, engine *harness.Engine, dir string, edit func(*plugin.Config)) (driver.Driver, func()) {
	config := Config{
		Plugin: plugin.Podman(), Dir: dir, CoreMHz: func() (int64, error) { return 1000, nil },
		Logger: hclog.New(&hclog.LoggerOptions{Output: t.Output()}),
	}
	if engine.Driver == "docker" {
		config.Plugin = plugin.Docker()
	}
	if config.Plugin.Endpoint = "unix://" + engine.Socket; edit != nil {
		edit(&config.Plugin)
	}
	if engine.Driver == "docker" {
		d, err := NewDocker(config)
		must.NoError(t, err)
		t.Cleanup(d.Close)
		return d, d.Close
	}
	d, err := NewPodman(config)
	must.NoError(t, err)
	t.Cleanup(d.Close)
	return d, d.Close
}

func shell(script string) map[string]any {
	return map[string]any{"image": harness.Image, "command": "/bin/sh", "args": []string{"-c", script}}
}

func TestConformance(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *harness.Engine) {
		var edit func(*plugin.Config)
		if race.Enabled() { // such a binary is not static, so it cannot hold a network
			const infra = "localhost/infra:1"
			engine.Import(infra, harness.ImageConfig{"Cmd": []string{"/bin/sleep", "3600"}})
			edit = func(c *plugin.Config) { c.InfraImage = infra }
		}
		drivertest.Run(t, drivertest.Subject{
			NewNode: func(t *testing.T) func() (driver.Driver, func()) {
				dir := t.TempDir()
				return func() (driver.Driver, func()) { return openDriver(t, engine, dir, edit) }
			},
			Shell: func(script string) map[string]any {
				// The suite finds sleepers by their arguments, and busybox's shell would run them as itself.
				return shell(strings.ReplaceAll(script, "sleep 300.", "/bin/sleep 300."))
			},
		})
	})
}
