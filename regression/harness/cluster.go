package harness

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/nomad/api"
)

const (
	clock        = "15:04:05.000"
	logTailLines = 60
)

// Layout says which agents a cluster has.
type Layout struct {
	Dev      bool // one agent -dev, and no other
	Combined int  // durable agents that are both server and client: agent1, ...
	Servers  int  // durable servers: server1, ...
	Clients  int  // durable clients: client1, ...

	// ACLs has Start bootstrap ManagementToken, which the CLI and API then use by default.
	ACLs bool

	// Networked gives each agent a network namespace and an address, so that Cut can part them. It needs root.
	Networked bool

	// Binary is the binary under test by default.
	Binary string

	// TLS turns on all of the tls block, with certificates from CertificatesBy or else from Binary.
	TLS            bool
	CertificatesBy string

	// HCL to merge over the harness's own: for all agents, for servers, for clients.
	Config, ServerConfig, ClientConfig string
}

// Cluster is the agents, files and journal of one test. Its methods fail the
// test on an error, so call them from the test's goroutine.
type Cluster struct {
	Binary string
	Dir    string // the CLI's working directory
	Agents []*Agent
	// Certificates is set by Layout.TLS.
	Certificates Certificates

	t      T
	layout Layout
	number int64
	files  atomic.Int64

	mu       sync.Mutex
	commands []*Command
}

var clusters atomic.Int64

// Dev starts a dev agent and waits until it is ready.
func Dev(t T) *Cluster {
	t.Helper()
	return Start(t, Layout{Dev: true})
}

// Durable starts one agent that is server and client, with a data directory,
// and waits until it is ready.
func Durable(t T) *Cluster {
	t.Helper()
	return Start(t, Layout{Combined: 1})
}

// Start starts a cluster and waits until it is ready.
func Start(t T, layout Layout) *Cluster {
	t.Helper()
	c := New(t, layout)
	for _, server := range c.Servers() {
		server.Launch()
	}
	for _, server := range c.Servers() {
		server.awaitHTTP()
	}
	c.Leader() // a client that finds no leader may back off for many seconds
	if layout.ACLs {
		bootstrapACLs(c)
	}
	if c.Binary == os.Getenv(UpstreamEnv) {
		awaitRootKey(c)
	}
	for _, client := range c.Clients() {
		if !client.IsServer {
			client.Launch()
		}
	}
	for _, client := range c.Clients() {
		client.awaitHTTP()
	}
	c.AwaitReady()
	return c
}

// awaitRootKey saves time on upstream, whose client waits up to 30 s if it tried to register before the first key was made.
func awaitRootKey(c *Cluster) {
	c.t.Helper()
	c.Await("a root key", func() bool {
		var set struct{ Keys []struct{} }
		_, err := c.Leader().API().Raw().Query("/.well-known/jwks.json", &set, nil)
		return err == nil && len(set.Keys) > 0
	})
	for _, server := range c.Servers() {
		if server.IsClient && !c.layout.Dev && strings.Contains(server.Log(), "failed to sign node identity claims") {
			server.Stop()
			server.Start()
			c.Leader()
		}
	}
}

// New prepares a cluster and starts none of its agents.
func New(t T, layout Layout) *Cluster {
	t.Helper()
	RequireSandbox(t)
	dependOnSources()
	if layout.ACLs {
		layout.Config += "\nacl { enabled = true }"
	}
	c := &Cluster{t: t, layout: layout, number: clusters.Add(1)}
	var err error
	c.Binary, err = FindBinary(cmp.Or(layout.Binary, os.Getenv(BinaryEnv)))
	c.check(err)
	// The name is short, since the path of a Unix socket below it may have 107 bytes.
	c.Dir = filepath.Join(os.Getenv(rootEnv), fmt.Sprint(c.number))
	t.Cleanup(c.tearDown)
	c.check(os.Chmod(c.File("journal", ""), 0o666))

	if layout.Networked {
		makeBridge(c)
	}
	if layout.TLS {
		c.Certificates = c.MakeCertificates("tls")
	}
	if layout.Dev {
		c.newAgent("dev", true, true)
	}
	for i := range layout.Combined {
		c.newAgent(fmt.Sprint("agent", i+1), true, true)
	}
	for i := range layout.Servers {
		c.newAgent(fmt.Sprint("server", i+1), true, false)
	}
	for i := range layout.Clients {
		c.newAgent(fmt.Sprint("client", i+1), false, true)
	}
	if len(c.Servers()) == 0 || layout.Dev && len(c.Agents) > 1 {
		t.Fatalf("a layout needs a server, or a dev agent alone: %+v", layout)
	}
	for _, a := range c.Agents {
		a.configure()
	}
	return c
}

// AddClient starts one more client, with more HCL of its own, and waits until its node is ready.
func (c *Cluster) AddClient(config string) *Agent {
	c.t.Helper()
	a := c.newAgent(fmt.Sprint("client", len(c.Clients())+1), false, true)
	a.configure()
	a.AddConfig(config)
	a.Start()
	a.AwaitNode(api.NodeStatusReady)
	return a
}

// Servers lists the agents that are servers, up or not.
func (c *Cluster) Servers() []*Agent {
	return slices.DeleteFunc(slices.Clone(c.Agents), func(a *Agent) bool { return !a.IsServer })
}

// Clients lists the agents that are clients, up or not.
func (c *Cluster) Clients() []*Agent {
	return slices.DeleteFunc(slices.Clone(c.Agents), func(a *Agent) bool { return !a.IsClient })
}

// Server is the first server that is up, or else the first server.
func (c *Cluster) Server() *Agent {
	servers := c.Servers()
	return servers[max(0, slices.IndexFunc(servers, (*Agent).Up))]
}

// Agent returns the agent of this name, as in Event.Node.
func (c *Cluster) Agent(name string) *Agent {
	c.t.Helper()
	i := slices.IndexFunc(c.Agents, func(a *Agent) bool { return a.Name == name })
	if i < 0 {
		c.t.Fatalf("the cluster has no agent %q", name)
	}
	return c.Agents[i]
}

// API is a client of the first server that is up.
func (c *Cluster) API() *api.Client { return c.Server().API() }

// Processes lists the cluster's agents, their helper processes and tasks, and running commands.
func (c *Cluster) Processes() []Process { return processesOf(c.Dir) }

// File writes a file below the cluster's directory, and returns its path.
func (c *Cluster) File(name, text string) string {
	c.t.Helper()
	path := filepath.Join(c.Dir, name)
	c.check(os.MkdirAll(filepath.Dir(path), 0o755))
	c.check(os.WriteFile(path, []byte(text), 0o644))
	return path
}

// JobFile writes a new job file, and returns its path.
func (c *Cluster) JobFile(text string) string {
	c.t.Helper()
	return c.File(fmt.Sprintf("job%d.nomad.hcl", c.files.Add(1)), text)
}

// Submit registers a job with job run -detach, and fails the test if it is refused.
func (c *Cluster) Submit(text string) {
	c.t.Helper()
	c.MustRun("job", "run", "-detach", c.JobFile(text))
}

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%v", err)
	}
}

func (c *Cluster) tearDown() {
	if c.t.Failed() {
		c.t.Logf("%s", c.Report())
	}
	if !killProcessesOf(c.Dir) {
		c.t.Fatalf("processes outlived SIGKILL: %v", c.Processes())
	}
	for _, a := range c.Agents {
		a.http.CloseIdleConnections()
	}
	c.check(unmountBelow(c.Dir))
	c.check(os.RemoveAll(c.Dir))
}

// Report tells what happened: the commands, the journal and the end of each agent's log.
func (c *Cluster) Report() string {
	var report strings.Builder
	report.WriteString("\n=== commands\n")
	c.mu.Lock()
	for _, command := range c.commands {
		report.WriteString(command.transcript())
	}
	c.mu.Unlock()

	report.WriteString("=== journal\n")
	journal, _ := readJournal(c.journalPath()) // whoever read it first has reported the error
	for _, e := range journal {
		fmt.Fprintln(&report, e)
	}
	for _, a := range c.Agents {
		lines := slices.Collect(strings.Lines(a.Log()))
		first := max(0, len(lines)-logTailLines)
		if crash := slices.IndexFunc(lines, startsCrash); crash >= 0 {
			first = min(first, crash)
		}
		fmt.Fprintf(&report, "=== log of %s, from line %d\n%s", a.Name, first+1, strings.Join(lines[first:], ""))
	}
	return report.String()
}

func startsCrash(line string) bool {
	return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
}
