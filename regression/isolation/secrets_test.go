package isolation

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestRootTaskSeesNothingOfTheAgents(t *testing.T) {
	harness.RequireRoot(t)
	t.Parallel()
	c := harness.New(t, harness.Layout{Combined: 1})
	agent := c.Server()
	token, later := c.File("keys/token", "s3cret"), c.File("keys/later", "s3cond")
	c.File("keys/plain", "plain")
	agent.Env = []string{"CONSUL_HTTP_TOKEN_FILE=" + token}
	agent.AddConfig(fmt.Sprintf(`# s3cret
		client {
			options = { "user.denylist" = "" }
			chroot_env {
				"/bin"   = "/bin"
				"/etc"   = "/etc"
				"/lib"   = "/lib"
				"/lib64" = "/lib64"
				"/usr"   = "/usr"
				%q       = "/host"
			}
		}`, c.Dir))
	agent.Start()
	c.AwaitReady()
	c.Submit(harness.OneTask("web", "service", "", "user = \"root\"\n"+execTask("exec sleep 600", "")))
	id := c.AwaitAllocs(1, "web", "running")[0].ID
	data := strings.Replace(agent.DataDir(), c.Dir, "/host", 1)
	look := func() string {
		script := "ls -d /etc/shadow " + data + "; cd /host; grep -rls 's3c[r]et\\|s3c[o]nd\\|^plain$' . | sort; true"
		return c.MustRun("alloc", "exec", "-i=false", "-t=false", id, "sh", "-c", script).Stdout
	}
	must.Eq(t, "./keys/later\n./keys/plain\n", look())

	must.NoError(t, os.Rename(c.File("keys/next", "s3cret"), token))
	files, err := filepath.Glob(agent.Dir + "/config*.hcl")
	must.NoError(t, err)
	text, err := os.ReadFile(files[0])
	must.NoError(t, err)
	must.NoError(t, os.Rename(c.File("next", fmt.Sprintf("%s\n# s3cret\nvault { key_file = %q }", text, later)), files[0]))
	agent.Signal(syscall.SIGHUP)
	c.Await("the new key to be hidden", func() bool { return look() == "./keys/plain\n" })
	must.FileContains(t, filepath.Join(c.Dir, "keys/later"), "s3cond")
}

func TestTaskSeesNoHostProcessesAndHoldsOnlyAllowedCapabilities(t *testing.T) {
	c := start(t, `
		plugin "exec" {
			config { allow_caps = ["net_bind_service", "net_raw"] }
		}`)
	ipc, err := os.Readlink("/proc/self/ns/ipc")
	must.NoError(t, err)
	const script = "echo /proc/[0-9]*; grep -E '^(CapEff|CapBnd|Seccomp):' /proc/self/status | cut -f2; echo $NOMAD_PARENT_CGROUP; readlink /proc/self/ns/ipc"
	printed := outcome(c, "plain", "complete", execTask(script, ""))
	must.StrHasPrefix(t, "/proc/1\n0000000000000400\n0000000000000400\n2\nnomad.slice\nipc:", printed)
	must.StrNotContains(t, printed, ipc)
	must.StrContains(t, outcome(c, "asks", "complete", execTask(script, `cap_add = ["net_raw"]`)), "0000000000002400\n")
	must.StrContains(t, outcome(c, "too-much", "failed", execTask(script, `cap_add = ["setuid"]`)), "capabilities: setuid")
}
