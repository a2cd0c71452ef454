//go:build regression

package takeover

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// install replaces a file as a package manager does.
func install(t *testing.T, binary, path string) {
	t.Helper()
	output, err := exec.Command("install", binary, path+".new").CombinedOutput()
	must.NoError(t, err, must.Sprint(string(output)))
	must.NoError(t, os.Rename(path+".new", path))
}

// Upstream runs its own path for each helper: of logs, of tasks, of artifacts and of templates.
func TestInstallOverALiveAgent(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	engine := harness.Docker(t)
	c := &cluster{t: t, Cluster: harness.New(t, harness.Layout{Combined: 1, Config: engine.Config("") + busyboxChroot})}
	agent := c.Agents[0]
	agent.Binary = filepath.Join(c.Dir, "nomad")
	install(t, harness.Upstream(t), agent.Binary)
	agent.Start()
	c.AwaitReady()
	install(t, c.Binary, agent.Binary)

	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "fetched ") }))
	defer files.Close()
	const script = `cat $NOMAD_TASK_DIR/artifact $NOMAD_TASK_DIR/template; exec busybox sleep 600`
	tasks := map[string]string{"raw": busyboxTask("raw_exec", script), "jailed": busyboxTask("exec", script), "container": engine.Task(script, "")}
	for name, task := range tasks {
		c.Submit(harness.OneTask(name, "service", "", task+fmt.Sprintf(`
			artifact { source = "%s/artifact" }
			template {
				data        = "rendered\n"
				destination = "local/template"
			}`, files.URL)))
	}
	allocs := map[string]string{}
	for name := range tasks {
		allocs[name] = c.AwaitAllocs(1, name, "running")[0].ID
		c.Await(name+"'s output", func() bool { return c.Run("alloc", "logs", allocs[name]).Stdout == "fetched rendered\n" })
	}
	test.StrContains(t, c.Run("logmon").Stderr, "only that agent can start it")

	c.takeover()
	agent.Stop()
	agent.Start()
	c.awaitTakenOver()
	for name, id := range allocs {
		c.Await("Drover to run a command in "+name, func() bool {
			return c.Run("alloc", "exec", "-i=false", "-t=false", id, "/bin/busybox", "true").Code == 0
		})
		test.Eq(t, "fetched rendered\n", c.MustRun("alloc", "logs", id).Stdout)
	}
	for _, p := range c.Processes() {
		test.False(t, strings.HasSuffix(p.Executable, "(deleted)"), test.Sprint("upstream's process is left: ", p.Args))
	}
}
