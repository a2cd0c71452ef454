package rawexec

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/keeper/keepertest"
)

func TestMain(m *testing.M) { keepertest.Main(m) }

func shell(script string) map[string]any {
	return map[string]any{"command": "/bin/sh", "args": []any{"-c", script}}
}

func TestConformance(t *testing.T) {
	drivertest.Run(t, drivertest.Subject{
		Shell: shell,
		NewNode: func(t *testing.T) func() (driver.Driver, func()) {
			dir := keepertest.Dir(t)
			return func() (driver.Driver, func()) {
				client := keepertest.Open(t, dir)
				d, err := New(client, Config{Enabled: true})
				must.NoError(t, err)
				return d, func() { must.NoError(t, client.Close()) }
			}
		},
	})
}

func TestOnOtherHosts(t *testing.T) { keepertest.OnOtherHosts(t, "TestConformance|TestAgentsOwnUser") }

func newDriver(t testing.TB, config Config) driver.Driver {
	d, err := New(keepertest.Open(t, keepertest.Dir(t)), config)
	must.NoError(t, err)
	return d
}

func newTask(t testing.TB, config map[string]any) *driver.Task {
	task := drivertest.NewTask(t)
	task.Config = config
	return task
}

func run(t testing.TB, d driver.Driver, task *driver.Task) driver.Exit {
	t.Helper()
	ctx := drivertest.Context(t)
	_, err := d.Start(ctx, task)
	must.NoError(t, err)
	status, err := d.Wait(ctx, task.ID)
	must.NoError(t, err)
	must.NoError(t, d.Destroy(ctx, task.ID))
	return status.Exit
}

func output(t *testing.T, d driver.Driver, task *driver.Task) string {
	t.Helper()
	must.Eq(t, driver.Exit{}, run(t, d, task))
	return strings.TrimSpace(drivertest.Log(t, task, "stdout.0"))
}

func mustRefuse(t *testing.T, d driver.Driver, task *driver.Task, reason string) {
	t.Helper()
	_, err := d.Start(drivertest.Context(t), task)
	must.ErrorIs(t, err, driver.ErrInvalidTask)
	must.ErrorContains(t, err, reason)
	status, err := d.Inspect(drivertest.Context(t), task.ID)
	must.NoError(t, err)
	must.Eq(t, driver.Absent, status.State)
}

func writeScript(t *testing.T, path string) {
	must.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\necho \"$0\"\n"), 0o644))
}

func TestCommandLookup(t *testing.T) {
	d := newDriver(t, Config{Enabled: true})
	for _, c := range []struct {
		command string
		// The first file is the one to be run.
		files []string
	}{
		{"id", []string{"local/id", "id"}},
		{"id", []string{"id"}},
		{"app", []string{"app", "local/app/unpacked"}},
		{"local/run", []string{"local/run"}},
		{"/bin/id", []string{"local/bin/id"}},
		{"../alloc/run", []string{"../alloc/run"}},
	} {
		task := newTask(t, map[string]any{"command": c.command})
		for _, file := range c.files {
			writeScript(t, filepath.Join(task.Dir, file))
		}
		must.Eq(t, filepath.Join(task.Dir, c.files[0]), output(t, d, task))
	}

	task := newTask(t, map[string]any{"command": "echo", "args": []any{"a  b", 2.0, true, "\xff"}})
	task.Env["PATH"] = "/nowhere"
	must.Eq(t, "a  b 2 true \xff", output(t, d, task))
}

func TestHostFilesAreNotMadeExecutable(t *testing.T) {
	d := newDriver(t, Config{Enabled: true})
	host := filepath.Join(t.TempDir(), "script")
	writeScript(t, host)
	mustRefuse(t, d, newTask(t, map[string]any{"command": host}), "permission denied")

	task := newTask(t, map[string]any{"command": "link"})
	must.NoError(t, os.Symlink(host, filepath.Join(task.Dir, "local", "link")))
	mustRefuse(t, d, task, "permission denied")
}

func TestStartErrors(t *testing.T) {
	d := newDriver(t, Config{Enabled: true})
	for reason, spoil := range map[string]func(*driver.Task){
		`binary "nosuch" could not be found`:     func(task *driver.Task) { task.Config["command"] = "nosuch" },
		`binary "/no/such" could not be found`:   func(task *driver.Task) { task.Config["command"] = "/no/such" },
		`work_dir "/no/such" is not a directory`: func(task *driver.Task) { task.Config["work_dir"] = "/no/such" },
		`failed to identify user "nosuch"`:       func(task *driver.Task) { task.User = "nosuch" },
		`failed to identify user "0"`:            func(task *driver.Task) { task.User = "0" },
		`"A=B" cannot be the name`:               func(task *driver.Task) { task.Env["A=B"] = "" },
		`"A" contains a NUL`:                     func(task *driver.Task) { task.Env["A"] = "\x00" },
		"argument list too long":                 func(task *driver.Task) { task.Env["A"] = strings.Repeat("x", 4<<20) },
		"is not a file name":                     func(task *driver.Task) { task.ID.Task = "../web" },
		"hold nothing":                           func(task *driver.Task) { task.Logs.MaxFiles = 0 },
		"exec format error": func(task *driver.Task) {
			task.Config["command"] = "text"
			must.NoError(t, os.WriteFile(filepath.Join(task.Dir, "text"), []byte("echo hi"), 0o755))
		},
	} {
		task := newTask(t, shell("true"))
		spoil(task)
		mustRefuse(t, d, task, reason)
	}
}

func TestRepeatedStartOutlivesItsCommand(t *testing.T) {
	d, ctx := newDriver(t, Config{Enabled: true}), drivertest.Context(t)
	task := newTask(t, map[string]any{"command": "run"})
	writeScript(t, filepath.Join(task.Dir, "run"))
	first, err := d.Start(ctx, task)
	must.NoError(t, err)
	must.NoError(t, os.Remove(filepath.Join(task.Dir, "run")))
	second, err := d.Start(ctx, task)
	must.NoError(t, err)
	must.Eq(t, first.StartedAt, second.StartedAt)
	must.NoError(t, d.Destroy(ctx, task.ID))
}

func TestDisabled(t *testing.T) {
	d := newDriver(t, Config{})
	must.Eq(t, driver.Fingerprint{Description: "disabled"}, d.Fingerprint(t.Context()))
	mustRefuse(t, d, newTask(t, shell("true")), "disabled")
}

func TestWorkDir(t *testing.T) {
	d := newDriver(t, Config{Enabled: true})
	task := newTask(t, shell("pwd"))
	must.Eq(t, task.Dir, output(t, d, task))
	task = newTask(t, shell("pwd"))
	task.Config["work_dir"] = "/usr"
	must.Eq(t, "/usr", output(t, d, task))
}

func TestDeniedEnvvars(t *testing.T) {
	d := newDriver(t, Config{Enabled: true, DeniedEnvvars: []string{"AWS_*", "A.C"}})
	task := newTask(t, map[string]any{"command": "env", "denied_envvars": []any{"*TOKEN"}})
	task.Env = map[string]string{"AWS_KEY": "1", "MY_AWS_KEY": "2", "A.C": "3", "ABC": "4", "VAULT_TOKEN": "5"}
	must.Eq(t, "ABC=4\nMY_AWS_KEY=2", output(t, d, task))
}

func TestOOMScoreAndCoresDoNotLeak(t *testing.T) {
	const script = "cat /proc/self/oom_score_adj; grep Cpus_allowed_list /proc/self/status | cut -f2"
	d := newDriver(t, Config{Enabled: true})
	plain := output(t, d, newTask(t, shell(script)))
	core := strings.FieldsFunc(plain, func(r rune) bool { return r == '\n' || r == '-' || r == ',' })[1]
	number, err := strconv.ParseUint(core, 10, 16)
	must.NoError(t, err)

	task := newTask(t, shell(script))
	task.Config["oom_score_adj"] = 1000.0
	task.Cores = []uint16{uint16(number)}
	must.Eq(t, "1000\n"+core, output(t, d, task))
	must.Eq(t, plain, output(t, d, newTask(t, shell(script))))
}

func TestMemoryLimit(t *testing.T) {
	keepertest.NeedCgroups(t)
	d := newDriver(t, Config{Enabled: true})
	for memoryMax, want := range map[int64]driver.Exit{0: {Code: 137, Signal: 9, OOMKilled: true}, 200: {}, -1: {}} {
		task := newTask(t, shell("exec dd if=/dev/zero of=/dev/null bs=64M count=1"))
		task.MemoryMB, task.MemoryMaxMB = 16, memoryMax
		must.Eq(t, want, run(t, d, task))
	}
}

func TestUser(t *testing.T) {
	keepertest.NeedRoot(t)
	nobody, err := user.Lookup("nobody")
	must.NoError(t, err)
	task := newTask(t, shell(`echo $(id -u) $(id -g) $(id -G) "$HOME $USER $LOGNAME" >/dev/stdout`))
	task.User, task.Env["HOME"] = "nobody", os.Getenv("HOME")
	want := fmt.Sprintf("%s %s %[2]s %s nobody nobody", nobody.Uid, nobody.Gid, nobody.HomeDir)
	must.Eq(t, want, output(t, newDriver(t, Config{Enabled: true}), task))

	mustRefuse(t, newDriver(t, Config{Enabled: true, DeniedHostUIDs: "7, 2-" + nobody.Uid}), task, "running as uid "+nobody.Uid)
	mustRefuse(t, newDriver(t, Config{Enabled: true, DeniedHostGIDs: nobody.Gid}), task, "running as gid "+nobody.Gid)
}

func TestAgentsOwnUser(t *testing.T) {
	uid := strconv.Itoa(os.Geteuid())
	task := newTask(t, shell("id -u"))
	mustRefuse(t, newDriver(t, Config{Enabled: true, DeniedHostUIDs: uid}), task, "running as uid "+uid)

	d := newDriver(t, Config{Enabled: true})
	// A container may run as a user without a name.
	if self, err := user.LookupId(uid); err == nil {
		task.User = self.Username
	}
	must.Eq(t, uid, output(t, d, task))
	if uid != "0" {
		task.User = "root"
		mustRefuse(t, d, task, "needs an agent that runs as root")
	}
}

func TestBadIDRanges(t *testing.T) {
	for _, text := range []string{"root", "5-1", "1-", "-1", "1-2-3", "4294967296"} {
		_, err := New(nil, Config{DeniedHostUIDs: "0," + text})
		must.ErrorContains(t, err, fmt.Sprintf("denied_host_uids: %q", text))
		_, err = New(nil, Config{DeniedHostGIDs: text})
		must.ErrorContains(t, err, "denied_host_gids")
	}
}
