// Package access tests exec, actions, file access and statistics on real agents.
package access

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const actions = `action "greet" {
  command = "/bin/sh"
  args    = ["-c", "echo hello from $NOMAD_TASK_NAME; exit 3"]
}`

// start runs the job "web" with the task "main", and returns its allocation.
func start(t *testing.T, c *harness.Cluster, task string) *api.Allocation {
	c.Submit(harness.OneTask("web", "service", "", task+"\n"+actions))
	alloc, _, err := c.API().Allocations().Info(c.AwaitAllocs(1, "web", api.AllocClientStatusRunning)[0].ID, nil)
	must.NoError(t, err)
	return alloc
}

func idle() string { return harness.ShellTask("exec sleep 3600") }

func shell(c *harness.Cluster, alloc *api.Allocation, script string) string {
	return c.MustRun("exec", alloc.ID, "/bin/sh", "-c", script).Stdout
}

// sleeps reports whether the process "sleep SECONDS" exists.
func sleeps(seconds string) bool {
	return slices.ContainsFunc(harness.Processes(), func(p harness.Process) bool { return slices.Equal(p.Args, []string{"sleep", seconds}) })
}

// get returns the status and the body, as in "200 text".
func get(t *testing.T, a *harness.Agent, path string) string {
	response, err := http.Get(a.URL() + "/v1/" + path)
	must.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must.NoError(t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func fails(t *testing.T, result harness.Result, says string) {
	t.Helper()
	must.Eq(t, 1, result.Code, must.Sprint(result))
	must.StrContains(t, result.Stderr, says)
}
