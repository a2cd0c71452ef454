package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Result is how a CLI command ended.
type Result struct {
	Args           []string
	Code           int // 128 plus the signal, if one ended it
	Stdout, Stderr string
	Start, End     time.Time

	// Journal and Alive are ground truth as the command returned: every event
	// so far, and the Started events of the probes that were still running.
	Journal, Alive Journal
}

// Duration is how long the command ran.
func (r Result) Duration() time.Duration { return r.End.Sub(r.Start) }

// Output is stdout followed by stderr.
func (r Result) Output() string { return r.Stdout + r.Stderr }

func (r Result) String() string {
	return fmt.Sprintf("nomad %s: exit %d after %s\n%s",
		strings.Join(r.Args, " "), r.Code, r.Duration().Round(time.Millisecond), r.Output())
}

// Invocation is a CLI command that needs more than arguments.
type Invocation struct {
	Args  []string
	Env   []string // NAME=value, on top of NOMAD_ADDR
	Stdin string
}

// Command is a CLI command that was started in the background.
type Command struct {
	cluster        *Cluster
	process        *os.Process
	stdout, stderr syncBuffer
	done           chan struct{}
	result         Result // Args and Start at once; the rest when done is closed
	journalErr     error
}

// Run runs the CLI against the first server that is up, and waits for it.
func (c *Cluster) Run(args ...string) Result {
	c.t.Helper()
	return c.Spawn(args...).Wait()
}

// MustRun is Run, and fails the test unless the command exits 0.
func (c *Cluster) MustRun(args ...string) Result {
	c.t.Helper()
	result := c.Run(args...)
	if result.Code != 0 {
		c.t.Fatalf("%s", result)
	}
	return result
}

// Spawn starts the CLI against the first server that is up, without waiting.
func (c *Cluster) Spawn(args ...string) *Command {
	c.t.Helper()
	return c.Server().Spawn(args...)
}

// Run runs the CLI against this agent, and waits for it.
func (a *Agent) Run(args ...string) Result {
	a.cluster.t.Helper()
	return a.Spawn(args...).Wait()
}

// Spawn starts the CLI against this agent, without waiting.
func (a *Agent) Spawn(args ...string) *Command {
	a.cluster.t.Helper()
	return a.Invoke(Invocation{Args: args})
}

// Invoke starts the CLI against this agent, in the cluster's directory, without waiting.
func (a *Agent) Invoke(in Invocation) *Command {
	c := a.cluster
	c.t.Helper()
	command := &Command{cluster: c, done: make(chan struct{}), result: Result{Args: in.Args, Start: time.Now()}}
	cmd := exec.Command(c.Binary, in.Args...)
	cmd.Dir = c.Dir
	cmd.Env = slices.Concat(environment(c.Dir), []string{"NOMAD_ADDR=" + a.URL(), "NOMAD_TOKEN=" + c.token()}, c.Certificates.Env(), in.Env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(in.Stdin), &command.stdout, &command.stderr
	c.check(cmd.Start())
	command.process = cmd.Process
	go command.collect(cmd)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.commands = append(c.commands, command)
	return command
}

// environment passes on nothing that could aim a binary at another cluster or a proxy.
func environment(dir string) []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir + "/"}
}

func (c *Command) collect(cmd *exec.Cmd) {
	defer close(c.done)
	_ = cmd.Wait()
	c.result.End = time.Now()
	c.result.Journal, c.journalErr = readJournal(c.cluster.journalPath())
	c.result.Alive = c.result.Journal.Alive()
	c.result.Code = exitCode(cmd.ProcessState.Sys().(syscall.WaitStatus))
	c.result.Stdout, c.result.Stderr = c.stdout.String(), c.stderr.String()
}

// Wait waits for the command to end, and fails the test after Patience.
func (c *Command) Wait() Result {
	c.cluster.t.Helper()
	if !c.EndsWithin(Patience) {
		c.cluster.t.Fatalf("nomad %s: still running after %s", strings.Join(c.result.Args, " "), Patience)
	}
	c.cluster.check(c.journalErr)
	return c.result
}

// EndsWithin waits at most d for the command to end.
func (c *Command) EndsWithin(d time.Duration) bool { return closedWithin(c.done, d) }

// Running reports whether the command has yet to end.
func (c *Command) Running() bool { return !closed(c.done) }

// Output is what the command has printed so far: stdout, then stderr.
func (c *Command) Output() string { return c.stdout.String() + c.stderr.String() }

// AwaitOutput waits until the command has printed the text.
func (c *Command) AwaitOutput(text string) {
	c.cluster.t.Helper()
	c.cluster.Await(fmt.Sprintf("%q from nomad %s", text, strings.Join(c.result.Args, " ")),
		func() bool { return strings.Contains(c.Output(), text) })
}

// Signal signals the command, if it still runs; os.Interrupt is Ctrl-C.
func (c *Command) Signal(sig os.Signal) { _ = c.process.Signal(sig) }

func (c *Command) transcript() string {
	began := c.result.Start.Format(clock)
	if c.Running() {
		return fmt.Sprintf("%s nomad %s: still running\n%s", began, strings.Join(c.result.Args, " "), c.Output())
	}
	return began + " " + c.result.String()
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
