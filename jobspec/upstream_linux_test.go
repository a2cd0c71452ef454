package jobspec

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"
)

var record = flag.Bool("record", false, "rewrite testdata/golden from the binary in NOMAD_UPSTREAM")

func TestGoldensMatchLiveUpstream(t *testing.T) {
	binary := os.Getenv("NOMAD_UPSTREAM")
	if binary == "" {
		skipUnlessCI(t, "NOMAD_UPSTREAM does not name an upstream binary")
	}
	if err := withoutNetwork("true").Run(); err != nil {
		skipUnlessCI(t, "cannot make a network namespace for upstream: "+err.Error())
	}

	for _, s := range corpus(t) {
		t.Run(s.name(), func(t *testing.T) {
			var stderr bytes.Buffer
			cmd := withoutNetwork(binary, s.upstreamArgs()...)
			cmd.Env = append([]string{"HOME=" + t.TempDir()}, s.opts.Env...)
			cmd.Stderr = &stderr
			out, err := cmd.Output()
			must.NoError(t, err, must.Sprint(stderr.String()))
			if *record {
				must.NoError(t, os.WriteFile(s.goldenPath(), out, 0o644))
			}
			must.Eq(t, string(read(t, s.goldenPath())), string(out))
		})
	}
}

func (s sample) upstreamArgs() []string {
	args := []string{"job", "run", "-output"}
	if s.opts.JSON {
		args = append(args, "-json")
	}
	for _, path := range s.opts.VarFiles {
		args = append(args, "-var-file", path)
	}
	for _, assignment := range s.opts.Vars {
		args = append(args, "-var", assignment)
	}
	return append(args, s.path)
}

func withoutNetwork(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
	}
	return cmd
}

func skipUnlessCI(t *testing.T, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
