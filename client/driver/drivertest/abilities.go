package drivertest

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
)

// abilityChecks skip a driver that lacks the ability.
var abilityChecks = map[string]func(*rig){
	"exec carries input and output": execStreams,
	"exec shares the task's world":  execShares,
	"exec gives a terminal":         execTerminal,
	"exec ends with its context":    execCancelled,
	"exec ends with the task":       execEndsWithTask,
	"usage counts every process":    usage,
}

func ability[T any](r *rig) T {
	able, ok := r.driver.(T)
	if !ok {
		r.Skipf("%s is no %T", r.driver.Name(), (*T)(nil))
	}
	return able
}

// output can be read while a command writes to it.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (o *output) await(r *rig, text string) {
	r.Helper()
	Eventually(r, fmt.Sprintf("the output %q", text), func() bool { return strings.Contains(o.String(), text) })
}

func shellCommand(script string) *driver.Command {
	return &driver.Command{Args: []string{"sh", "-c", script}, Stdout: io.Discard, Stderr: io.Discard}
}

// execInBackground returns a function that waits for the command.
func (r *rig) execInBackground(ctx context.Context, command *driver.Command) func() (int, error) {
	var (
		execer, id = ability[driver.Execer](r), r.task.ID
		running    sync.WaitGroup
		code       int
		err        error
	)
	running.Go(func() { code, err = execer.Exec(ctx, id, command) })
	return func() (int, error) {
		running.Wait()
		return code, err
	}
}

// exec returns the output of a script that must succeed.
func (r *rig) exec(script string) string {
	r.Helper()
	var out output
	command := shellCommand(script)
	command.Stdout, command.Stderr = &out, &out
	code, err := r.execInBackground(Context(r), command)()
	must.NoError(r, err)
	must.Zero(r, code, must.Sprint(out.String()))
	return out.String()
}

func execStreams(r *rig) {
	execer := ability[driver.Execer](r)
	_, err := execer.Exec(Context(r), r.task.ID, shellCommand("true"))
	must.Error(r, err)

	r.startSleeper()
	var stdout, stderr output
	input := strings.Repeat("a line of input\n", 20_000)
	command := shellCommand("cat; echo err >&2; exit 4")
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &stdout, &stderr
	code, err := execer.Exec(Context(r), r.task.ID, command)
	must.NoError(r, err)
	must.Eq(r, 4, code)
	must.True(r, stdout.String() == input)
	must.Eq(r, "err\n", stderr.String())
	must.Eq(r, "", r.log("stdout.0"))

	command = shellCommand("")
	command.Args = []string{"no-such-program"}
	code, err = execer.Exec(Context(r), r.task.ID, command)
	must.True(r, err != nil || code != 0)
}

func execShares(r *rig) {
	ability[driver.Execer](r)
	const describe = `echo "$TEXT"; pwd; grep -E '^(Uid|Gid|CapEff|CapBnd|NoNewPrivs)' /proc/self/status; cat /proc/self/cgroup
		for kind in mnt pid ipc net; do readlink /proc/self/ns/$kind; done; echo end`
	r.task.Env["TEXT"] = "from the task"
	r.start(describe + "; exec " + string(r.sleeper))
	AwaitOutput(r, r.task, "end\n")
	r.stopAgent()
	r.driver, r.stopAgent = r.startAgent()
	must.Eq(r, r.log("stdout.0"), r.exec(describe))
}

func execTerminal(r *rig) {
	r.startSleeper()
	var out output
	keys, keyboard := io.Pipe()
	defer keyboard.Close()
	resize := make(chan driver.TerminalSize, 1)
	command := shellCommand(`test -t 0 && echo terminal >&2
		until test "$(stty size 2>&1)" = "31 97"; do sleep 0.02; done; echo resized; read word; echo "got $word"; exit 6`)
	command.TTY, command.Resize, command.Stdin, command.Stdout = true, resize, keys, &out
	wait := r.execInBackground(Context(r), command)
	out.await(r, "terminal")
	resize <- driver.TerminalSize{Height: 31, Width: 97}
	out.await(r, "resized")
	_, err := io.WriteString(keyboard, "hello\r")
	must.NoError(r, err)
	code, err := wait()
	must.NoError(r, err)
	must.Eq(r, 6, code)
	must.StrContains(r, out.String(), "got hello\r\n")
}

func execCancelled(r *rig) {
	r.startSleeper()
	ctx, cancel := context.WithCancel(Context(r))
	defer cancel()
	wait := r.execInBackground(ctx, shellCommand("exec "+string(r.sleeper)))
	r.sleeper.Await(r, 2)
	cancel()
	_, err := wait()
	must.ErrorIs(r, err, context.Canceled)
	r.sleeper.Await(r, 1)
	must.Eq(r, driver.Running, r.inspect().State)
}

func execEndsWithTask(r *rig) {
	r.startSleeper()
	wait := r.execInBackground(Context(r), shellCommand("exec "+string(r.sleeper)))
	r.sleeper.Await(r, 2)
	must.NoError(r, r.driver.Kill(Context(r), r.task.ID))
	r.wait()
	code, err := wait()
	must.True(r, err != nil || code != 0)
	must.SliceEmpty(r, r.sleeper.PIDs())
}

func usage(r *rig) {
	meter := ability[driver.Meter](r)
	// A child does the work, and holds 8 MB.
	r.start("(text=12345678; for i in $(seq 20); do text=$text$text; done; echo full; while :; do :; done) & wait")
	AwaitOutput(r, r.task, "full")
	Eventually(r, "the child's time and memory", func() bool {
		used, err := meter.Usage(Context(r), r.task.ID)
		must.NoError(r, err)
		must.Less(r, 200<<20, used.Memory)
		return used.UserTime >= 50*time.Millisecond && used.Memory >= 8<<20
	})
}
