//go:build regression

// Package takeover starts clusters of upstream, puts Drover in their place, and judges by process IDs and by traffic.
package takeover

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// cluster has agents that start as upstream's, and Drover's CLI.
type cluster struct {
	*harness.Cluster
	t        *testing.T
	upstream string
}

func startUpstream(t *testing.T, layout harness.Layout) *cluster {
	t.Helper()
	harness.RequireRoot(t)
	layout.Binary = harness.Upstream(t)
	c := &cluster{harness.Start(t, layout), t, layout.Binary}
	for _, agent := range c.Agents {
		agent.Binary = c.upstream
	}
	c.Binary = os.Getenv(harness.BinaryEnv)
	return c
}

// migrate runs a migrate command on an agent's machine, with that agent's configuration.
func (c *cluster) migrate(on *harness.Agent, command string, flags ...string) harness.Result {
	c.t.Helper()
	return on.Run(slices.Concat([]string{"migrate", command}, on.ConfigFlags(), flags)...)
}

// takeover runs the command on the first server that is up.
func (c *cluster) takeover() {
	c.t.Helper()
	result := c.migrate(c.Server(), "takeover")
	must.Zero(c.t, result.Code, must.Sprint(result))
}

// swap restarts the agents together, as Drover.
func (c *cluster) swap(agents ...*harness.Agent) { c.restartAs(c.Binary, agents) }

// swapBack restarts the agents together, as upstream.
func (c *cluster) swapBack(agents ...*harness.Agent) { c.restartAs(c.upstream, agents) }

func (c *cluster) restartAs(binary string, agents []*harness.Agent) {
	c.t.Helper()
	running := slices.DeleteFunc(slices.Clone(agents), func(agent *harness.Agent) bool { return !agent.Up() })
	for _, agent := range running {
		agent.Signal(os.Interrupt)
	}
	for _, agent := range running {
		agent.Wait()
	}
	for _, agent := range agents {
		agent.Binary = binary
		agent.Launch()
	}
}

// takeOverAll is the whole move, with all machines together.
func (c *cluster) takeOverAll() {
	c.t.Helper()
	c.takeover()
	c.swap(c.Agents...)
	c.awaitTakenOver()
}

// awaitTakenOver waits until Drover runs on every node that is up. One that waits for its swap is ready too.
func (c *cluster) awaitTakenOver() {
	c.t.Helper()
	c.AwaitReady()
	for _, client := range c.Clients() {
		c.Await("Drover on "+client.Name, func() bool { return !client.Up() || client.AwaitNode("ready").StatusDescription == "" })
	}
}

// helpers lists upstream's processes, other than agents.
func (c *cluster) helpers() []harness.Process {
	return slices.DeleteFunc(c.Processes(), func(p harness.Process) bool {
		return p.Executable != c.upstream || slices.Contains(p.Args, "agent")
	})
}

// busyboxChroot spares upstream a copy of the whole system for each exec task.
const busyboxChroot = `
client {
  chroot_env {
    "/bin/busybox" = "/bin/busybox"
    "/etc/passwd"  = "/etc/passwd"
    "/etc/group"   = "/etc/group"
  }
}
`

// busyboxTask returns the driver and config of a task that runs a script, also in busyboxChroot.
func busyboxTask(driver, script string) string {
	return fmt.Sprintf("driver = %q\nconfig {\n  command = \"/bin/busybox\"\n  args = [\"sh\", \"-c\", %q]\n}\n", driver, script)
}
