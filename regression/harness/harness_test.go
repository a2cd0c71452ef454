package harness

import (
	"fmt"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/shoenig/test/must"
)

func TestMain(m *testing.M) { Isolate(m.Run) }

func TestSandboxReachesOnlyLoopback(t *testing.T) {
	RequireSandbox(t)
	addresses, err := net.InterfaceAddrs()
	must.NoError(t, err)
	must.Eq(t, "[127.0.0.1/8]", fmt.Sprint(addresses))
	must.Eq(t, 1, os.Getppid())
	if os.Geteuid() != 0 {
		must.StrContains(t, string(procFile(os.Getpid(), "status")), "CapEff:\t0000000000000000")
	}
}

func TestListening(t *testing.T) {
	RequireSandbox(t)
	port := Port()
	must.False(t, Listening(port))
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	must.NoError(t, err)
	defer listener.Close()
	must.True(t, Listening(port))
	must.False(t, Listening(Port()))
}

// shell is a cluster without agents whose CLI is /bin/sh.
func shell(t *testing.T) *Cluster { return New(t, Layout{Dev: true, Binary: "/bin/sh"}) }

func TestRunReportsCodeAndOutput(t *testing.T) {
	t.Setenv("NOMAD_TOKEN", "not passed on")
	c := shell(t)
	result := c.Run("-c", `echo "$NOMAD_ADDR$NOMAD_TOKEN"; echo oops >&2; exit 3`)
	must.Eq(t, 3, result.Code)
	must.Eq(t, c.Server().URL()+"\n", result.Stdout)
	must.Eq(t, "oops\n", result.Stderr)
	must.Eq(t, 128+9, c.Run("-c", "kill -9 $$").Code)
}

func TestClusterLeavesNothing(t *testing.T) {
	RequireSandbox(t)
	var dir string
	var orphan int
	t.Run("cluster", func(t *testing.T) {
		c := shell(t)
		dir = c.Dir
		_, err := fmt.Sscan(c.MustRun("-c", "env -i sleep 1000 >/dev/null 2>&1 & echo $!").Stdout, &orphan)
		must.NoError(t, err)
		must.Len(t, 1, c.Processes())
	})
	_, live := FindProcess(orphan)
	must.False(t, live)
	must.DirNotExists(t, dir)
}

// spawnProbe runs the probe as a driver would.
func spawnProbe(c *Cluster, p Probe, port int) *Command {
	command, argument := probeCommandLine(c, p)
	return c.Server().Invoke(Invocation{
		Args: []string{"-c", `exec "$0" "$@"`, command, probeCommand, argument},
		Env:  []string{fmt.Sprint("NOMAD_PORT_http=", port)},
	})
}

func TestProbesRecordOverlap(t *testing.T) {
	c, port := shell(t), Port()
	old := spawnProbe(c, Probe{Name: "old", Port: "http", Stubborn: true, Gate: "end", ExitCode: 7, Farewell: "bye"}, port)
	first := c.AwaitEvent("old", Started)
	old.Signal(syscall.SIGTERM)
	must.Eq(t, int(syscall.SIGTERM), c.AwaitEvent("old", Signalled).Signal)

	clash := spawnProbe(c, Probe{Name: "clash", Port: "http"}, port).Wait()
	must.Eq(t, []int{first.PID}, clash.Alive.PIDs())
	must.True(t, c.AwaitEvent("clash", PortBusy).Overlaps(first))

	c.Open("end")
	ended := old.Wait()
	must.Eq(t, 7, ended.Code)
	must.Eq(t, "bye\n", ended.Stdout)
	must.SliceEmpty(t, ended.Alive)

	spawnProbe(c, Probe{Name: "new", Port: "http", RunFor: time.Millisecond}, port).Wait()
	must.False(t, c.AwaitEvent("new", Started).Overlaps(first))
}

func TestUpstreamClusterSurvivesItsLeader(t *testing.T) {
	c := Start(t, Layout{Servers: 3, Clients: 1, Binary: Upstream(t)})
	c.Submit(`job "web" {
		group "web" {
			task "web" {
				` + c.Probe(Probe{Name: "web"}) + `
			}
		}
	}`)
	web := c.AwaitEvent("web", Started)
	must.Eq(t, c.AwaitAllocs(1, "web", "running")[0].ID, web.Alloc)

	first := c.Leader()
	first.Kill()
	must.NotEq(t, first.Name, c.Leader().Name)

	client := c.Agent(web.Node)
	client.Pause()
	client.Resume()
	client.Restart()
	must.True(t, web.Alive())
	client.PowerOff()
	must.False(t, web.Alive())
}
