package harness

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const (
	// BinaryEnv names the binary under test. When it is unset, Main builds Drover.
	BinaryEnv = "NOMAD_BINARY"

	// UpstreamEnv names upstream's binary, for tests that compare with it.
	UpstreamEnv = "NOMAD_UPSTREAM"

	stageEnv = "HARNESS_STAGE"
	rootEnv  = "HARNESS_ROOT"

	stageInit = "init"
	stageBody = "body"

	// Tests mostly wait, so more of them run at once than there are cores.
	defaultParallel = "8"
)

// T is the part of testing.TB that the harness uses.
type T interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// errNotIsolated is why this process may not start agents; nil inside the sandbox.
var errNotIsolated = errors.New("TestMain does not call harness.Main")

// Main runs a package's tests in the sandbox, and exits. It first builds
// Drover, unless BinaryEnv names another binary.
func Main(m *testing.M) { runMain(m, chooseBinary) }

func runMain(m *testing.M, prepare func(root string) error) {
	_ = flag.Set("test.parallel", defaultParallel) // the command line is parsed later, and wins
	os.Exit(isolate(prepare, m.Run))
}

// Isolate is Main for programs that name a binary in each Layout. It runs the
// program again in the sandbox, where it calls body. Call it first thing.
func Isolate(body func() int) {
	os.Exit(isolate(func(string) error { return nil }, body))
}

// isolate plays whichever part this execution of the program has.
func isolate(prepare func(root string) error, body func() int) int {
	if len(os.Args) == 3 && os.Args[1] == probeCommand {
		return runProbe(os.Args[2])
	}
	switch os.Getenv(stageEnv) {
	case stageInit:
		return runInit()
	case stageBody:
		errNotIsolated = nil
		return body()
	}
	code, err := supervise(prepare, body)
	if err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		return 1
	}
	return code
}

// supervise stays outside the sandbox, so that it can clean up however the body ends.
func supervise(prepare func(root string) error, body func() int) (int, error) {
	root, err := os.MkdirTemp("", "harness")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(root)
	// Tasks may run as another user, who must reach the probe and the journal.
	if err := os.Chmod(root, 0o755); err != nil {
		return 0, err
	}
	if err := installProbe(root); err != nil {
		return 0, err
	}
	if err := prepare(root); err != nil {
		return 0, err
	}
	code, refusal, err := runSandbox(root)
	if refusal != nil {
		errNotIsolated = fmt.Errorf("cannot make a loopback-only sandbox: %w", refusal)
		return body(), nil
	}
	return code, err
}

func chooseBinary(root string) error {
	if os.Getenv(BinaryEnv) != "" {
		return nil
	}
	binary := filepath.Join(root, "nomad")
	if err := Build(binary); err != nil {
		return err
	}
	return os.Setenv(BinaryEnv, binary)
}

// Build compiles Drover to the given path, with further flags for go build.
func Build(output string, flags ...string) error {
	repo, err := RepoRoot()
	if err != nil {
		return err
	}
	return buildTree(repo, output, flags...)
}

func buildTree(repo, output string, flags ...string) error {
	args := append([]string{"build", "-o", output}, flags...)
	cmd := exec.Command("go", append(args, "./command/nomad")...)
	cmd.Dir = repo
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building Drover: %w\n%s", err, out)
	}
	return nil
}

// FindBinary returns the absolute path of a program, given as a path or a name on the PATH.
func FindBinary(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// RepoRoot is the nearest directory with a go.mod, from the working directory up.
func RepoRoot() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("no go.mod in or above %s", start)
		}
	}
}

// dependOnSources keeps go test from serving a cached pass after Drover has
// changed: the tests do not import its code, but the cache notes each
// directory that they read.
var dependOnSources = sync.OnceFunc(func() {
	repo, err := RepoRoot()
	if err != nil || !testing.Testing() {
		return
	}
	_ = filepath.WalkDir(repo, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && strings.HasPrefix(d.Name(), ".") {
			return filepath.SkipDir
		}
		return nil
	})
})

// Upstream returns the path of upstream's binary, for Layout.Binary.
func Upstream(t T) string {
	t.Helper()
	path := os.Getenv(UpstreamEnv)
	if path == "" {
		unavailable(t, UpstreamEnv+" does not name upstream's binary")
	}
	return path
}

// RequireRoot ends a test that an ordinary user cannot run.
func RequireRoot(t T) {
	t.Helper()
	if os.Geteuid() != 0 {
		unavailable(t, "the test needs root")
	}
}

// RequireProgram ends a test that needs a program which is not on the PATH.
func RequireProgram(t T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		unavailable(t, "the test needs "+name)
	}
}

// RequireSandbox ends a test that would start a server outside the sandbox.
func RequireSandbox(t T) {
	t.Helper()
	if errNotIsolated != nil {
		unavailable(t, errNotIsolated.Error())
	}
}

// unavailable skips the test, except in CI, where a skip would go unseen.
func unavailable(t T, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s", reason)
	}
	t.Skipf("%s", reason)
}
