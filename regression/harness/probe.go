package harness

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

const (
	probeCommand = "harness-probe"
	probeFile    = "probe"
	agentNameEnv = "HARNESS_AGENT"
)

// Probe describes a raw_exec task that writes what happens to it to the
// journal. By default it runs until SIGINT or SIGTERM, then exits 0. It also
// notes SIGHUP, SIGUSR1 and SIGUSR2, and carries on.
type Probe struct {
	Name     string        // names it in the journal; all of its copies share this
	Port     string        // label of a port to listen on
	Stubborn bool          // ignore SIGINT and SIGTERM
	Linger   time.Duration // take this long to exit after SIGINT or SIGTERM
	RunFor   time.Duration // exit by itself after this long
	Gate     string        // exit by itself once Cluster.Open is called with this name
	ExitCode int           // its code when it exits by itself
	Greeting string        // a line for stdout at the start
	Farewell string        // a line for stdout at the end
}

// probeArgument is all that the probe's process is told.
type probeArgument struct {
	Probe
	JournalPath, GatePath string
}

// Probe returns the driver and config of the task, to go inside a task block.
func (c *Cluster) Probe(p Probe) string {
	c.t.Helper()
	command, argument := probeCommandLine(c, p)
	return fmt.Sprintf("driver = \"raw_exec\"\nconfig {\n  command = %q\n  args = [%q, %q]\n}\n", command, probeCommand, argument)
}

// ProbeConfig returns the Config of an api.Task whose driver is raw_exec.
func (c *Cluster) ProbeConfig(p Probe) map[string]any {
	c.t.Helper()
	command, argument := probeCommandLine(c, p)
	return map[string]any{"command": command, "args": []string{probeCommand, argument}}
}

func probeCommandLine(c *Cluster, p Probe) (command, argument string) {
	c.t.Helper()
	encoded, err := json.Marshal(probeArgument{p, c.journalPath(), gatePath(c, p.Gate)})
	c.check(err)
	return filepath.Join(os.Getenv(rootEnv), probeFile), string(encoded)
}

// Open lets every probe with this Gate exit, also those that start later.
func (c *Cluster) Open(gate string) {
	c.t.Helper()
	c.check(os.WriteFile(gatePath(c, gate), nil, 0o644))
}

// Close undoes Open.
func (c *Cluster) Close(gate string) {
	c.t.Helper()
	c.check(os.Remove(gatePath(c, gate)))
}

func (c *Cluster) journalPath() string { return filepath.Join(c.Dir, "journal") }

func gatePath(c *Cluster, gate string) string { return filepath.Join(c.Dir, "gate-"+gate) }

// installProbe copies this program, since go test keeps it where only its owner can look.
func installProbe(root string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(root, probeFile), program, 0o755)
}

func runProbe(argument string) int {
	var p probeArgument
	if err := json.Unmarshal([]byte(argument), &p); err != nil {
		fmt.Fprintln(os.Stderr, "probe:", err)
		return 1
	}
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)

	if p.Port != "" {
		listener, err := net.Listen("tcp4", "127.0.0.1:"+os.Getenv("NOMAD_PORT_"+p.Port))
		if err != nil {
			fmt.Fprintln(os.Stderr, "probe:", err)
			p.note(PortBusy, 0)
			return 1
		}
		defer listener.Close()
	}
	say(p.Greeting)
	p.note(Started, 0)
	code := p.live(signals)
	say(p.Farewell)
	p.note(Exited, 0)
	return code
}

// live returns the exit code once it is time to exit.
func (p probeArgument) live(signals <-chan os.Signal) int {
	var finished, lingered, checkGate <-chan time.Time
	if p.RunFor > 0 {
		finished = time.After(p.RunFor)
	}
	if p.Gate != "" {
		checkGate = time.Tick(pollInterval)
	}
	for {
		select {
		case sig := <-signals:
			p.note(Signalled, sig.(syscall.Signal))
			if stop := sig == syscall.SIGINT || sig == syscall.SIGTERM; stop && !p.Stubborn && lingered == nil {
				lingered = time.After(p.Linger)
			}
		case <-lingered:
			return 0
		case <-finished:
			return p.ExitCode
		case <-checkGate:
			if _, err := os.Stat(p.GatePath); err == nil {
				return p.ExitCode
			}
		}
	}
}

func (p probeArgument) note(kind Kind, sig syscall.Signal) {
	port, _ := strconv.Atoi(os.Getenv("NOMAD_PORT_" + p.Port))
	err := appendEvent(p.JournalPath, Event{
		Probe: p.Name, Kind: kind, PID: os.Getpid(), Port: port, Signal: int(sig),
		Alloc: os.Getenv("NOMAD_ALLOC_ID"), Node: os.Getenv(agentNameEnv),
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "probe:", err)
		os.Exit(1)
	}
}

func say(line string) {
	if line != "" {
		fmt.Println(line)
	}
}
