package access

import (
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func execURL(a *harness.Agent, alloc *api.Allocation, command string) string {
	return a.URL() + "/v1/client/allocation/" + alloc.ID + "/exec?task=main&command=" + url.QueryEscape(command)
}

func TestEveryAgentReachesTheTask(t *testing.T) {
	t.Parallel()
	// Nothing listens on the address that the node advertises.
	c := harness.Start(t, harness.Layout{Servers: 3, Clients: 1, ClientConfig: `advertise { http = "127.0.0.1:1" }`})
	alloc, node := start(t, c, idle()), c.Clients()[0]
	c.AddClient(`client { disable_remote_exec = true }`)
	shell(c, alloc, "echo text > local/file")
	// More than a stream's window, with bytes that are no text.
	input := strings.Repeat("0123456789\x00\xff\r\n", 50_000)

	for _, a := range c.Agents {
		echoed := a.Invoke(harness.Invocation{Args: []string{"exec", alloc.ID, "sh", "-c", "cat; echo oops >&2; exit 7"}, Stdin: input}).Wait()
		must.Eq(t, "oops\n", echoed.Stderr, must.Sprint(a.Name))
		must.Eq(t, 7, echoed.Code)
		must.True(t, echoed.Stdout == input)
		must.Eq(t, "hello from main\n", a.Run("action", "-job", "web", "greet").Output())
		must.Eq(t, "text\n", a.Run("fs", alloc.ID, "main/local/file").Output())
		must.StrHasPrefix(t, "404 open nothing", get(t, a, "client/fs/cat/"+alloc.ID+"?path=nothing"))
		must.StrContains(t, a.Run("alloc", "status", "-stats", alloc.ID).Stdout, "Memory Stats")
		must.StrContains(t, a.Run("node", "status", "-stats", alloc.NodeID).Stdout, "Allocation Resource Utilization")
		fails(t, a.Run("exec", alloc.ID, "no-such-program"), "no-such-program")

		for origin, status := range map[string]int{a.URL(): http.StatusSwitchingProtocols, "http://other.invalid": http.StatusForbidden} {
			//nolint:bodyclose // Dial closes it
			conn, response, err := websocket.Dial(t.Context(), execURL(a, alloc, `["true"]`), &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}})
			must.Eq(t, status, response.StatusCode)
			if err == nil {
				must.NoError(t, conn.CloseNow())
			}
		}

		abandoned := a.Spawn("exec", alloc.ID, "sleep", "3601")
		c.Await("the command to run", func() bool { return sleeps("3601") })
		abandoned.Signal(syscall.SIGKILL)
		c.Await("the command to end with its caller", func() bool { return !sleeps("3601") })
	}

	// The api module falls back to the agent that it was given.
	var out strings.Builder
	code, err := c.API().Allocations().Exec(t.Context(), alloc, "main", false, []string{"cat"}, strings.NewReader("in"), &out, &out, nil, nil)
	must.NoError(t, err)
	must.Eq(t, 0, code)
	must.Eq(t, "in", out.String())

	cutOff := c.Spawn("exec", alloc.ID, "sh", "-c", "echo up; exec sleep 3602")
	cutOff.AwaitOutput("up")
	node.AddConfig(`client { disable_remote_exec = true }`)
	node.Restart()
	fails(t, cutOff.Wait(), "the connection ended before the command did")
	c.Await("the command to end with its agent", func() bool { return !sleeps("3602") })
	c.Await("the node to answer", func() bool { return c.Run("fs", alloc.ID).Code == 0 })
	fails(t, c.Run("exec", alloc.ID, "true"), "disable_remote_exec")
	fails(t, c.Run("action", "-job", "web", "greet"), "disable_remote_exec")
}
