package harness

import (
	"cmp"
	_ "embed"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/nomad/api"
)

//go:embed isolated.hcl
var isolatedConfig string

// Agent is one agent of a cluster. It keeps its ports and directory across restarts.
type Agent struct {
	Name                        string // also its node's name
	Dir                         string // holds its configuration, log and data directory
	IsServer, IsClient          bool
	Host                        string // its IP address
	HTTPPort, RPCPort, SerfPort int
	Binary                      string   // replaces the cluster's for the agent itself, from its next start on
	Env                         []string // NAME=value, added to its environment from its next start on

	cluster *Cluster
	args    []string
	http    *http.Client
	api     *api.Client
	run     *agentRun
}

// agentRun is one life of an agent's process.
type agentRun struct {
	process   *os.Process
	done      chan struct{}
	code      int // set when done is closed
	signalled bool
	paused    bool
}

func (c *Cluster) newAgent(name string, server, client bool) *Agent {
	c.t.Helper()
	a := &Agent{
		Name: name, Dir: filepath.Join(c.Dir, name), IsServer: server, IsClient: client,
		Host: "127.0.0.1", HTTPPort: Port(), RPCPort: Port(), SerfPort: Port(),
		cluster: c, http: &http.Client{Transport: &http.Transport{ResponseHeaderTimeout: Patience, MaxIdleConnsPerHost: 32, TLSClientConfig: c.UserTLS()}},
	}
	if c.layout.Networked {
		a.plugIn()
	}
	var err error
	a.api, err = api.NewClient(&api.Config{Address: a.URL(), HttpClient: a.http, SecretID: c.token()})
	c.check(err)
	c.Agents = append(c.Agents, a)
	return a
}

// configure writes the agent's configuration files, in the order in which they merge.
func (a *Agent) configure() {
	c := a.cluster
	c.t.Helper()
	a.args = []string{"agent"}
	if c.layout.Dev {
		a.args = append(a.args, "-dev")
	}
	files := []string{isolatedConfig, a.ownConfig(), a.networkConfig(), a.tlsConfig(), c.layout.Config}
	if a.IsServer {
		files = append(files, c.layout.ServerConfig)
	}
	if a.IsClient {
		files = append(files, c.layout.ClientConfig)
	}
	for _, text := range files {
		a.AddConfig(text)
	}
}

// AddConfig merges more HCL over the agent's configuration, from its next start on.
func (a *Agent) AddConfig(text string) {
	a.cluster.t.Helper()
	if text != "" {
		name := filepath.Join(a.Name, fmt.Sprintf("config%d.hcl", len(a.args)))
		a.args = append(a.args, "-config="+a.cluster.File(name, text))
	}
}

// ConfigFlags are the -config flags that the agent starts with.
func (a *Agent) ConfigFlags() []string {
	return slices.DeleteFunc(slices.Clone(a.args), func(arg string) bool { return !strings.HasPrefix(arg, "-config=") })
}

func (a *Agent) ownConfig() string {
	config := fmt.Sprintf("name = %q\nlog_level = \"INFO\"\nports {\n  http = %d\n  rpc = %d\n  serf = %d\n}\n",
		a.Name, a.HTTPPort, a.RPCPort, a.SerfPort)
	if !a.cluster.layout.Dev {
		config += fmt.Sprintf("data_dir = %q\n", a.DataDir())
	}
	var peers, servers []string
	for _, server := range a.cluster.Servers() {
		if server != a {
			peers = append(peers, fmt.Sprintf(`"%s:%d"`, server.Host, server.SerfPort))
			servers = append(servers, fmt.Sprintf("%q", server.RPCAddress()))
		}
	}
	if a.IsServer && !a.cluster.layout.Dev {
		config += fmt.Sprintf("server {\n  enabled = true\n  bootstrap_expect = %d\n", len(peers)+1)
		if len(peers) > 0 {
			config += fmt.Sprintf("  server_join {\n    retry_join = [%s]\n    retry_interval = \"1s\"\n  }\n", strings.Join(peers, ", "))
		}
		config += "}\n"
	}
	if a.IsClient {
		low, high := dynamicPorts()
		config += fmt.Sprintf("client {\n  enabled = true\n  min_dynamic_port = %d\n  max_dynamic_port = %d\n", low, high)
		// A nearly full disk must not have ended allocations collected under a test.
		config += "  gc_disk_usage_threshold = 100\n  gc_inode_usage_threshold = 100\n"
		if !a.IsServer {
			config += fmt.Sprintf("  servers = [%s]\n", strings.Join(servers, ", "))
		}
		config += "}\n"
	}
	return config
}

// URL is the agent's HTTP address.
func (a *Agent) URL() string {
	if a.cluster.layout.TLS {
		return fmt.Sprintf("https://%s:%d", a.Host, a.HTTPPort)
	}
	return fmt.Sprintf("http://%s:%d", a.Host, a.HTTPPort)
}

// RPCAddress is the agent's RPC address.
func (a *Agent) RPCAddress() string { return fmt.Sprintf("%s:%d", a.Host, a.RPCPort) }

// DataDir is the agent's data_dir. A dev agent has none.
func (a *Agent) DataDir() string { return filepath.Join(a.Dir, "data") }

// API is a client of this agent.
func (a *Agent) API() *api.Client { return a.api }

// PID is the process of the agent's latest start.
func (a *Agent) PID() int { return a.run.process.Pid }

// Up reports whether the agent runs and is not paused.
func (a *Agent) Up() bool { return a.run != nil && !closed(a.run.done) && !a.run.paused }

func (a *Agent) crashed() bool { return a.run != nil && closed(a.run.done) && !a.run.signalled }

// Log is what the agent has printed, over all its starts.
func (a *Agent) Log() string {
	log, _ := os.ReadFile(a.logPath()) // missing before the first start
	return string(log)
}

func (a *Agent) logPath() string { return filepath.Join(a.Dir, "agent.log") }

// Processes lists the agent, its helper processes and its tasks.
func (a *Agent) Processes() []Process { return processesOf(a.Dir) }

// Launch starts the agent's process and returns at once.
func (a *Agent) Launch() {
	c := a.cluster
	c.t.Helper()
	if a.run != nil && !closed(a.run.done) {
		c.t.Fatalf("agent %s is already running", a.Name)
	}
	log, err := os.OpenFile(a.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	c.check(err)
	defer log.Close()

	cmd := exec.Command(cmp.Or(a.Binary, c.Binary), a.args...)
	if c.layout.Networked {
		cmd = exec.Command("nsenter", append([]string{"--net=/run/netns/" + a.link()}, cmd.Args...)...)
	}
	cmd.Dir = a.Dir
	cmd.Env = append(append(environment(a.Dir), a.Env...), agentNameEnv+"="+a.Name)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	c.check(cmd.Start())

	run := &agentRun{process: cmd.Process, done: make(chan struct{})}
	a.run = run
	go func() {
		defer close(run.done)
		_ = cmd.Wait()
		run.code = exitCode(cmd.ProcessState.Sys().(syscall.WaitStatus))
	}()
}

// Start starts the agent and waits until it listens for HTTP. Cluster.AwaitReady waits for the rest.
func (a *Agent) Start() {
	a.cluster.t.Helper()
	a.Launch()
	a.awaitHTTP()
}

func (a *Agent) awaitHTTP() {
	a.cluster.t.Helper()
	a.cluster.Await(a.Name+" to listen for HTTP", func() bool { return listening(a.PID(), a.HTTPPort) })
}

// Signal sends a signal to the agent's process alone.
func (a *Agent) Signal(sig os.Signal) {
	a.cluster.t.Helper()
	a.run.signalled = true
	a.cluster.check(a.run.process.Signal(sig))
}

// Wait waits for the agent to exit, and returns its exit code.
func (a *Agent) Wait() int {
	a.cluster.t.Helper()
	a.run.signalled = true
	if !closedWithin(a.run.done, Patience) {
		a.cluster.t.Fatalf("agent %s is still running after %s", a.Name, Patience)
	}
	a.http.CloseIdleConnections()
	return a.run.code
}

// Stop interrupts the agent, as Ctrl-C does, and returns its exit code.
func (a *Agent) Stop() int {
	a.cluster.t.Helper()
	a.Signal(os.Interrupt)
	return a.Wait()
}

// Kill is kill -9 of the agent. Its helper processes and tasks live on.
func (a *Agent) Kill() {
	a.cluster.t.Helper()
	a.Signal(os.Kill)
	a.Wait()
}

// PowerOff kills the agent with its helper processes and tasks, like the loss of its machine.
func (a *Agent) PowerOff() {
	a.cluster.t.Helper()
	a.Kill()
	if !killProcessesOf(a.Dir) {
		a.cluster.t.Fatalf("processes of agent %s outlived SIGKILL: %v", a.Name, a.Processes())
	}
}

// Restart is Kill, then Start.
func (a *Agent) Restart() {
	a.cluster.t.Helper()
	a.Kill()
	a.Start()
}

// Pause freezes the agent with SIGSTOP: its connections stay open, and nothing answers.
func (a *Agent) Pause() {
	a.cluster.t.Helper()
	a.cluster.check(a.run.process.Signal(syscall.SIGSTOP))
	a.run.paused = true
	a.cluster.Await(a.Name+" to freeze", func() bool {
		return strings.Contains(string(procFile(a.PID(), "status")), "State:\tT")
	})
}

// Resume undoes Pause.
func (a *Agent) Resume() {
	a.cluster.t.Helper()
	a.cluster.check(a.run.process.Signal(syscall.SIGCONT))
	a.run.paused = false
}
