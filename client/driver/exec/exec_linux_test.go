package exec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper/keepertest"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "probe" {
		probe(os.Args[2:])
		return
	}
	keepertest.Main(m)
}

func shell(script string) map[string]any {
	return map[string]any{"command": "/bin/sh", "args": []any{"-c", script}}
}

func TestConformance(t *testing.T) {
	keepertest.NeedRoot(t)
	drivertest.Run(t, drivertest.Subject{
		Shell: shell,
		NewNode: func(t *testing.T) func() (driver.Driver, func()) {
			dir := keepertest.Dir(t)
			return func() (driver.Driver, func()) {
				client := keepertest.Open(t, dir)
				d, err := New(client, Config{})
				must.NoError(t, err)
				return d, func() { must.NoError(t, client.Close()) }
			}
		},
	})
}

func newDriver(t *testing.T, config Config) *Driver {
	keepertest.NeedRoot(t)
	t.Parallel()
	d, err := New(keepertest.Open(t, keepertest.Dir(t)), config)
	must.NoError(t, err)
	return d
}

// newTask takes more config as pairs of key and value.
func newTask(t *testing.T, script string, more ...any) *driver.Task {
	task := drivertest.NewTask(t)
	task.Config = shell(script)
	for i := 0; i < len(more); i += 2 {
		task.Config[more[i].(string)] = more[i+1]
	}
	return task
}

func start(t *testing.T, d *Driver, task *driver.Task) {
	t.Helper()
	id := task.ID
	t.Cleanup(func() { must.NoError(t, d.Destroy(drivertest.Context(t), id)) })
	_, err := d.Start(drivertest.Context(t), task)
	must.NoError(t, err)
}

func wait(t *testing.T, d *Driver, task *driver.Task) driver.Exit {
	t.Helper()
	status, err := d.Wait(drivertest.Context(t), task.ID)
	must.NoError(t, err)
	return status.Exit
}

// output returns the words that a task prints, with one space between them.
func output(t *testing.T, d *Driver, task *driver.Task) string {
	t.Helper()
	start(t, d, task)
	exit := wait(t, d, task)
	must.Eq(t, driver.Exit{}, exit, must.Sprint(drivertest.Log(t, task, "stderr.0")))
	return strings.Join(strings.Fields(drivertest.Log(t, task, "stdout.0")), " ")
}

func refusal(t *testing.T, d *Driver, task *driver.Task) error {
	t.Helper()
	_, err := d.Start(drivertest.Context(t), task)
	must.Error(t, err)
	status, inspectErr := d.Inspect(drivertest.Context(t), task.ID)
	must.NoError(t, inspectErr)
	must.Eq(t, driver.Absent, status.State)
	return err
}

func write(t *testing.T, path, text string) {
	must.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must.NoError(t, os.WriteFile(path, []byte(text), 0o644))
}

const showCaps = "grep -E '^Cap(Eff|Bnd)' /proc/self/status | cut -f2"

func TestDefaults(t *testing.T) {
	d := newDriver(t, Config{})
	task := newTask(t, "echo $$ $USER; id -un; pwd; grep NoNewPrivs /proc/self/status; ls /proc/self/fd; "+showCaps)
	must.Eq(t, "1 nobody nobody / NoNewPrivs: 1 0 1 2 3 0000000000000400 0000000000000400", output(t, d, task))
}

func TestCapabilities(t *testing.T) {
	d := newDriver(t, Config{AllowCaps: []string{"CAP_CHOWN", "kill", "net_raw"}})
	must.Eq(t, "0000000000000000 0000000000000000", output(t, d, newTask(t, showCaps)))
	must.Eq(t, "0000000000000020 0000000000000020", output(t, d, newTask(t, showCaps, "cap_add", []any{"kill"})))
	task := newTask(t, showCaps)
	task.User = "root"
	must.Eq(t, "0000000000000021 0000000000000021", output(t, d, task))
	task = newTask(t, showCaps, "cap_drop", []any{"all"}, "cap_add", []any{"NET_RAW"})
	task.User = "root"
	must.Eq(t, "0000000000002000 0000000000002000", output(t, d, task))

	err := refusal(t, d, newTask(t, "true", "cap_add", []any{"sys_admin", "kill", "mknod"}))
	must.ErrorIs(t, err, driver.ErrInvalidTask)
	must.EqError(t, err, "driver does not allow the following capabilities: mknod, sys_admin")
}

func TestDeniedIDs(t *testing.T) {
	d := newDriver(t, Config{DeniedHostUIDs: "65000-65535", DeniedHostGIDs: "0"})
	task := newTask(t, "true")
	must.ErrorContains(t, refusal(t, d, task), "uid 65534 is disallowed")
	task.User = "root"
	must.ErrorContains(t, refusal(t, d, task), "gid 0 is disallowed")
}

func TestNamespaceModes(t *testing.T) {
	d := newDriver(t, Config{DefaultIPCMode: "host"})
	const script = "readlink /proc/self/ns/pid /proc/self/ns/ipc"
	pid, _ := os.Readlink("/proc/self/ns/pid")
	ipc, _ := os.Readlink("/proc/self/ns/ipc")
	byDefault := output(t, d, newTask(t, script))
	must.StrNotContains(t, byDefault, pid)
	must.StrContains(t, byDefault, ipc)
	chosen := output(t, d, newTask(t, script, "pid_mode", "host", "ipc_mode", "private"))
	must.StrContains(t, chosen, pid)
	must.StrNotContains(t, chosen, ipc)
}

func TestCommandAndWorkDir(t *testing.T) {
	d := newDriver(t, Config{})
	for _, command := range []string{"own", "local/own", "/local/own", "alloc/own"} {
		task := newTask(t, "", "command", command, "work_dir", "/alloc")
		write(t, filepath.Join(task.Dir, "local/own"), "#!/bin/sh\npwd")
		write(t, filepath.Join(task.SharedDir, "own"), "#!/bin/sh\npwd")
		must.Eq(t, "/alloc", output(t, d, task))
	}
	must.Eq(t, "found", output(t, d, newTask(t, "echo found", "command", "sh")))
	for key, value := range map[string]string{"command": "absent", "work_dir": "/absent"} {
		err := refusal(t, d, newTask(t, "true", key, value))
		must.ErrorIs(t, err, driver.ErrInvalidTask)
		must.ErrorContains(t, err, value)
	}
}

// The kernel drops a signal to PID 1 that it has no handler for.
func TestInitGetsOnlyTheSignalsItHandles(t *testing.T) {
	d := newDriver(t, Config{})
	task := newTask(t, "trap 'exit 3' WINCH; echo ready; while :; do sleep 0.01; done")
	start(t, d, task)
	drivertest.AwaitOutput(t, task, "ready")
	must.NoError(t, d.Signal(drivertest.Context(t), task.ID, "SIGTERM"))
	must.NoError(t, d.Signal(drivertest.Context(t), task.ID, "SIGWINCH"))
	must.Eq(t, driver.Exit{Code: 3}, wait(t, d, task))
}

func TestMemoryLimit(t *testing.T) {
	keepertest.NeedCgroups(t)
	d := newDriver(t, Config{NoPivotRoot: inGuest()})
	// 16 MB: more than the task may have, and less than its launcher is lent.
	const script = "echo started; text=1234; for i in $(seq 22); do text=$text$text; [ ${#text} -gt 8000000 ] && break; done"
	task := newTask(t, script)
	task.MemoryMB = 10
	start(t, d, task)
	must.Eq(t, driver.Exit{Code: 137, Signal: 9, OOMKilled: true}, wait(t, d, task))
	must.Eq(t, "started\n", drivertest.Log(t, task, "stdout.0"))

	task = newTask(t, script)
	task.MemoryMB, task.MemoryMaxMB = 10, 100
	must.Eq(t, "started", output(t, d, task))
}
