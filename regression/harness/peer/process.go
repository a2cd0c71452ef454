// Package peer runs the real programs that Drover works with: Consul, Vault and
// Traefik, each for one test and inside the harness's sandbox.
package peer

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// process is another program that runs for one test. Its log is printed if the test fails.
type process struct {
	t   harness.T
	dir string
	cmd *exec.Cmd
}

func newProcess(t harness.T, program string) *process {
	t.Helper()
	harness.RequireProgram(t, program)
	harness.RequireSandbox(t)
	dir, err := os.MkdirTemp("", program)
	must.NoError(t, err)
	p := &process{t: t, dir: dir}
	t.Cleanup(func() {
		p.kill()
		if log := p.log(); t.Failed() {
			const tail = 8 << 10
			t.Logf("the end of %s's log:\n%s", program, log[max(0, len(log)-tail):])
		}
		_ = os.RemoveAll(dir)
	})
	return p
}

func (p *process) log() []byte {
	log, _ := os.ReadFile(filepath.Join(p.dir, "log")) // missing before the first start
	return log
}

func (p *process) start(ready func() bool, program string, args ...string) {
	p.t.Helper()
	log, err := os.OpenFile(filepath.Join(p.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must.NoError(p.t, err)
	defer log.Close()
	p.cmd = exec.Command(program, args...)
	p.cmd.Dir, p.cmd.Env = p.dir, []string{"HOME=" + p.dir, "PATH=" + os.Getenv("PATH")}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	must.NoError(p.t, p.cmd.Start())
	must.True(p.t, harness.Poll(harness.Patience, ready), must.Sprint(program, " did not start"))
}

func (p *process) kill() {
	if p.cmd != nil && p.cmd.Process != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
		p.cmd = nil
	}
}
