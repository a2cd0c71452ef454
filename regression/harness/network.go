package harness

import (
	"fmt"
	"os/exec"
	"strings"
)

// nobody is a hardware address that no interface has.
const nobody = "02:00:00:00:00:01"

// makeBridge makes the network of a Networked cluster. It lies inside the
// sandbox and has no route to anywhere else.
func makeBridge(c *Cluster) {
	c.t.Helper()
	RequireRoot(c.t)
	RequireProgram(c.t, "ip")
	RequireProgram(c.t, "nsenter")
	// A bridge without an address of its own changes it as ports are added.
	c.ip("link add %s address 02:00:00:00:00:02 up type bridge", c.bridge())
	c.t.Cleanup(func() { c.ip("link delete %s", c.bridge()) })
	c.ip("address add %s/24 dev %s", c.host(254), c.bridge())
}

func (c *Cluster) bridge() string { return fmt.Sprint("cluster", c.number) }

func (c *Cluster) host(n int) string { return fmt.Sprintf("10.77.%d.%d", c.number%256, n) }

// link names both the agent's namespace and its port on the bridge.
func (a *Agent) link() string { return strings.TrimPrefix(a.Host, "10.") }

func (a *Agent) plugIn() {
	c := a.cluster
	c.t.Helper()
	a.Host = c.host(len(c.Agents) + 1)
	link := a.link()
	c.ip("netns add %s", link)
	c.t.Cleanup(func() { c.ip("netns delete %s", link) })
	c.ip("link add name %s master %s up type veth peer name eth0 netns %s", link, c.bridge(), link)
	c.ip("-n %s address add %s/24 dev eth0", link, a.Host)
	c.ip("-n %s link set eth0 up", link)
	c.ip("-n %s link set lo up", link)
}

func (a *Agent) networkConfig() string {
	if !a.cluster.layout.Networked {
		return ""
	}
	return fmt.Sprintf("bind_addr = %[1]q\nadvertise {\n  http = %[1]q\n  rpc = %[1]q\n  serf = %[1]q\n}\n", a.Host)
}

// Cut drops every packet from this agent to the other without a word to either,
// until mend is called. The test still reaches both. It needs Layout.Networked.
func (a *Agent) Cut(to *Agent) (mend func()) {
	c := a.cluster
	c.t.Helper()
	c.ip("-n %s neighbour replace %s lladdr %s dev eth0 nud permanent", a.link(), to.Host, nobody)
	return func() { c.ip("-n %s neighbour flush to %s nud permanent", a.link(), to.Host) }
}

func (c *Cluster) ip(format string, args ...any) {
	c.t.Helper()
	line := fmt.Sprintf(format, args...)
	if out, err := exec.Command("ip", strings.Fields(line)...).CombinedOutput(); err != nil {
		c.t.Fatalf("ip %s: %v: %s", line, err, out)
	}
}
