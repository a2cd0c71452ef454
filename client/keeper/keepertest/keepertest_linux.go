package keepertest

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver/drivertest"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/keeper"
)

// Main is the TestMain of a package whose tests start keepers.
func Main(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == keeper.Mode {
		os.Exit(keeper.Main(os.Args[2:], askExit))
	}
	// The race detector would hold up the exit of each keeper by a second.
	os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
	os.Exit(m.Run())
}

// askExit stands in for the protocol of upstream's executor: the answer is a handover.Exit in JSON.
func askExit(ctx context.Context, socket string) (exit handover.Exit, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return exit, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	err = json.NewDecoder(conn).Decode(&exit)
	return exit, err
}

// Dir returns a state directory whose path is too long for a socket. When the
// test ends, no keeper, FIFO or record of it may be left.
func Dir(t testing.TB) string {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	t.Cleanup(func() {
		must.SliceEmpty(t, Keepers(dir), must.Sprint("a keeper is left"))
		left, _ := os.ReadDir(filepath.Join(dir, "tasks"))
		must.SliceEmpty(t, left)
		must.FileNotExists(t, filepath.Join(dir, "keeper.sock"))
		crashes, _ := os.ReadFile(filepath.Join(dir, "keeper.log"))
		must.Eq(t, "", string(crashes))
	})
	return dir
}

// Open returns a client that is closed when the test ends.
func Open(t testing.TB, dir string) *keeper.Client {
	logger := hclog.NewNullLogger()
	if _, isTest := t.(*testing.T); isTest {
		logger = hclog.New(&hclog.LoggerOptions{Output: t.Output()})
	}
	client, err := keeper.Open(keeper.Config{Dir: dir, Logger: logger})
	must.NoError(t, err)
	t.Cleanup(func() { must.NoError(t, client.Close()) })
	return client
}

// Keepers returns the PIDs of the keepers of dir, from the process table.
func Keepers(dir string) []int {
	return drivertest.Processes(keeper.Mode, dir)
}

// NeedRoot skips the test for an ordinary user, except in CI.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Unavailable(t, "needs root")
	}
}

// NeedCgroups is NeedRoot for tests of resource limits.
func NeedCgroups(t testing.TB) {
	t.Helper()
	NeedRoot(t)
	const writable = 2
	controllers, _ := os.ReadFile("/sys/fs/cgroup/cgroup.controllers")
	v2 := strings.Contains(string(controllers), "memory") && syscall.Access("/sys/fs/cgroup", writable) == nil
	if !v2 && syscall.Access("/sys/fs/cgroup/memory/tasks", writable) != nil {
		Unavailable(t, "needs a writable memory cgroup")
	}
}

// Unavailable skips the test, or fails it in CI.
func Unavailable(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// OnOtherHosts runs the tests that match pattern again, in each of the
// surroundings that make the keeper track processes in another way.
func OnOtherHosts(t *testing.T, pattern string) {
	NeedCgroups(t)
	const nobody = 65534
	for name, host := range map[string]struct {
		setUp string
		sys   syscall.SysProcAttr
	}{
		"no cgroup v2": {"umount -al -t cgroup2", syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}},
		"no cgroups":   {"umount -al -t cgroup,cgroup2", syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}},
		"unprivileged": {"true", syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}},
	} {
		t.Run(name, func(t *testing.T) {
			// Passed as a descriptor, because its directory is private.
			self, err := os.Open("/proc/self/exe")
			must.NoError(t, err)
			defer self.Close()
			script := fmt.Sprintf(`%s && exec /proc/self/fd/3 -test.v -test.run "$0"`, host.setUp)
			cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", script, pattern)
			cmd.Dir, cmd.ExtraFiles, cmd.SysProcAttr = "/", []*os.File{self}, &host.sys
			cmd.Env = append(os.Environ(), "TMPDIR=/tmp", "GOTMPDIR=")
			output, err := cmd.CombinedOutput()
			must.NoError(t, err, must.Sprint(string(output)))
			must.StrContains(t, string(output), "--- PASS")
		})
	}
}
