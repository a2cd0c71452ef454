package drivertest

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shoenig/test/must"
	"github.com/shoenig/test/wait"

	"github.com/prometheus/procfs"

	"github.com/drover/drover/client/driver"
)

// waitTimeout bounds every wait. It is only ever used up by a failing test.
const waitTimeout = time.Minute

// Context returns a context with a deadline that also serves during clean-up.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits for condition.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	must.Wait(t, wait.InitialSuccess(wait.BoolFunc(condition), wait.Timeout(waitTimeout), wait.Gap(5*time.Millisecond)),
		must.Sprint("waiting for ", what))
}

// NewTask returns a task without a config, in an allocation directory of its
// own that every user can reach.
func NewTask(t testing.TB) *driver.Task {
	allocDir, err := os.MkdirTemp("", "alloc")
	must.NoError(t, err)
	t.Cleanup(func() { must.NoError(t, os.RemoveAll(allocDir)) })
	must.NoError(t, os.Chmod(allocDir, 0o755))

	task := &driver.Task{
		ID:        driver.TaskID{AllocID: rand.Text(), Task: "web"},
		Env:       map[string]string{"PATH": "/usr/bin:/bin"},
		Dir:       filepath.Join(allocDir, "web"),
		SharedDir: filepath.Join(allocDir, "alloc"),
		Logs:      driver.Logs{Dir: filepath.Join(allocDir, "alloc", "logs"), MaxFiles: 10, MaxFileBytes: 10 << 20},
		CPU:       100,
		MemoryMB:  300,
	}
	must.NoError(t, os.MkdirAll(filepath.Join(task.Dir, "local"), 0o755))
	must.NoError(t, os.MkdirAll(filepath.Join(task.Dir, "secrets"), 0o755))
	must.NoError(t, os.MkdirAll(task.Logs.Dir, 0o755))
	return task
}

// Log returns one log file of the task, such as "stdout.0".
func Log(t testing.TB, task *driver.Task, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(task.Logs.Dir, task.ID.Task+"."+name))
	must.NoError(t, err)
	return string(data)
}

// AwaitOutput waits until the task has printed text.
func AwaitOutput(t testing.TB, task *driver.Task, text string) {
	t.Helper()
	Eventually(t, fmt.Sprintf("the output %q", text), func() bool {
		return strings.Contains(Log(t, task, "stdout.0"), text)
	})
}

// Sleeper is a shell command that sleeps for minutes, and that can be told
// from every other in the process table.
type Sleeper string

// NewSleeper returns a Sleeper that must be gone when the test ends.
func NewSleeper(t testing.TB) Sleeper {
	s := Sleeper(fmt.Sprintf("sleep 300.%d", mathrand.Int64()))
	t.Cleanup(func() { must.SliceEmpty(t, s.PIDs(), must.Sprint("processes are left")) })
	return s
}

// PIDs returns the copies that are running.
func (s Sleeper) PIDs() []int { return Processes(strings.Fields(string(s))[1]) }

// Await waits until n copies are running.
func (s Sleeper) Await(t testing.TB, n int) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%d of %s", n, s), func() bool { return len(s.PIDs()) == n })
}

// Daemons is a script that leaves three copies behind: a child, an orphan, and
// an orphan with a session of its own and no environment.
func (s Sleeper) Daemons() string {
	return fmt.Sprintf("%[1]s & (%[1]s &); (env -i setsid %[1]s >/dev/null 2>&1 &); ", s)
}

// Processes returns the live processes whose last arguments are args.
func Processes(args ...string) (pids []int) {
	all, _ := procfs.AllProcs()
	for _, process := range all {
		if line, _ := process.CmdLine(); len(line) > len(args) && slices.Equal(line[len(line)-len(args):], args) {
			pids = append(pids, process.PID)
		}
	}
	return pids
}
