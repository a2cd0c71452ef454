package harness

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/shoenig/test/must"
)

// peer is another program that runs for one test. Its log is printed if the test fails.
type peer struct {
	t   T
	dir string
	cmd *exec.Cmd
}

func newPeer(t T, program string) *peer {
	t.Helper()
	RequireProgram(t, program)
	requireSandbox(t)
	dir, err := os.MkdirTemp("", program)
	must.NoError(t, err)
	p := &peer{t: t, dir: dir}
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

func (p *peer) log() []byte {
	log, _ := os.ReadFile(filepath.Join(p.dir, "log")) // missing before the first start
	return log
}

func (p *peer) start(ready func() bool, program string, args ...string) {
	p.t.Helper()
	log, err := os.OpenFile(filepath.Join(p.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must.NoError(p.t, err)
	defer log.Close()
	p.cmd = exec.Command(program, args...)
	p.cmd.Dir, p.cmd.Env = p.dir, []string{"HOME=" + p.dir, "PATH=" + os.Getenv("PATH")}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	must.NoError(p.t, p.cmd.Start())
	must.True(p.t, poll(Patience, ready), must.Sprint(program, " did not start"))
}

func (p *peer) kill() {
	if p.cmd != nil && p.cmd.Process != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
		p.cmd = nil
	}
}
