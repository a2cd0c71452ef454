// Package isolation tests the exec and java drivers and tmpfs secrets on the real binary.
package isolation

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func start(t *testing.T, config string) *harness.Cluster {
	harness.RequireRoot(t)
	t.Parallel()
	return harness.Start(t, harness.Layout{Combined: 1, ClientConfig: config})
}

func execTask(script, more string) string {
	return fmt.Sprintf("driver = \"exec\"\nconfig {\ncommand = \"sh\"\nargs = [\"-c\", %s]\n%s\n}\n", strconv.Quote(script), more)
}

// outcome returns the log and the events of a batch task that ends in the status.
func outcome(c *harness.Cluster, name, status, task string) string {
	c.Submit(harness.OneTask(name, "batch", "", task))
	id := c.AwaitAllocs(1, name, status)[0].ID
	return c.Run("alloc", "logs", id, "main").Stdout + c.MustRun("alloc", "status", id).Stdout
}

func TestTaskOutlivesAgentAndKeeperAndLeavesNothing(t *testing.T) {
	c := start(t, "")
	c.Submit(harness.OneTask("web", "service", "update { max_parallel = 0 }", `
		env { GREETING = "hello" }
		resources { secrets = 3 }
		template {
			data        = "s3cret"
			destination = "secrets/key"
		}
		`+execTask("trap 'exit 0' INT; echo ready; sleep 600 & wait", "")))
	id := c.AwaitAllocs(1, "web", "running")[0].ID
	c.Await("the task's output", func() bool { return c.Run("alloc", "logs", id, "main").Stdout == "ready\n" })
	look := func() string {
		const script = "echo $GREETING $NOMAD_MEMORY_LIMIT $(id -un) $(cat /proc/1/comm $NOMAD_SECRETS_DIR/key) $(stat -f -c '%T %b' /secrets /private)"
		return c.MustRun("alloc", "exec", "-i=false", "-t=false", id, "sh", "-c", script).Stdout
	}
	pages := 1 << 20 / os.Getpagesize()
	wanted := fmt.Sprintf("hello 303 nobody sh s3cret tmpfs %d tmpfs %d\n", 3*pages, pages)
	must.Eq(t, wanted, look())

	c.Server().Kill()
	keepers := 0
	for _, p := range c.Processes() {
		if len(p.Args) == 3 && p.Args[1] == "keeper" {
			must.NoError(t, syscall.Kill(p.PID, syscall.SIGKILL))
			keepers++
		}
	}
	must.Eq(t, 1, keepers)
	c.Server().Start()
	c.AwaitReady()
	must.Eq(t, wanted, look())
	must.Zero(t, c.TaskState(id, "main").Restarts)

	c.MustRun("job", "stop", "web")
	harness.AwaitNoTraces(t, id, id[:8]+"-main")
	dir := filepath.Join(c.Server().DataDir(), "alloc", id)
	must.DirNotExists(t, dir+"/main/secrets")
	c.Await("the directory to be collected", func() bool {
		c.MustRun("system", "gc")
		_, err := os.Stat(dir)
		return os.IsNotExist(err)
	})
}

func TestAgentConfigAndFailures(t *testing.T) {
	c := start(t, `
		client {
			chroot_env {
				"/bin"   = "/bin"
				"/lib"   = "/lib"
				"/lib64" = "/lib64"
				"/usr"   = "/usr"
				"/tmp"   = "/host"
			}
		}
		plugin "exec" {
			config {
				allow_caps       = ["kill"]
				default_pid_mode = "host"
				denied_host_uids = "1"
			}
		}`)
	dataDir := strings.Replace(c.Server().DataDir(), "/tmp", "/host", 1)
	script := "grep CapEff /proc/self/status; test $$ != 1 && echo shared; test -e /etc || echo bare; ls " + dataDir + " 2>/dev/null | wc -l"
	must.StrHasPrefix(t, "CapEff:\t0000000000000020\nshared\nbare\n0\n", outcome(c, "plain", "complete", execTask(script, `cap_add = ["kill"]`)))

	for wanted, task := range map[string]string{
		"capabilities: chown":            execTask("true", `cap_add = ["chown"]`),
		"uid 1 is disallowed":            `user = "daemon"` + "\n" + execTask("true", ""),
		`user "root" is disallowed`:      `user = "root"` + "\n" + execTask("true", ""),
		`working directory "/elsewhere"`: execTask("true", `work_dir = "/elsewhere"`),
		"OOM Killed":                     "resources { memory = 16 }\n" + execTask("a=a; while :; do a=$a$a; done", ""),
	} {
		must.StrContains(t, outcome(c, fmt.Sprint("job", harness.Port()), "failed", task), wanted)
	}
}

func TestJava(t *testing.T) {
	harness.RequireProgram(t, "javac")
	c := start(t, `client { options = { "driver.allowlist" = "java" } }`)
	source := c.File("java/Hello.java", `class Hello { public static void main(String[] args) {
		System.out.println(System.getProperty("word") + " " + args[0] + " " + System.getProperty("user.name")); } }`)
	dir := filepath.Dir(source)
	built, err := exec.Command("sh", "-ec", `cd "$0"; javac Hello.java; jar cfe hello.jar Hello Hello.class`, dir).CombinedOutput()
	must.NoError(t, err, must.Sprint(string(built)))
	c.Server().AddConfig(fmt.Sprintf("client {\nhost_volume \"code\" { path = %q }\n}", dir))
	c.Server().Restart()
	c.AwaitReady()

	for name, entry := range map[string]string{"jar": `jar_path = "code/hello.jar"`, "class": "class = \"Hello\"\nclass_path = \"/code\""} {
		c.Submit(harness.OneTask(name, "batch", "volume \"code\" {\ntype = \"host\"\nsource = \"code\"\n}", `
			driver = "java"
			constraint {
				attribute = "${attr.driver.java.version}"
				operator  = "is_set"
			}
			volume_mount {
				volume      = "code"
				destination = "/code"
			}
			config {
				`+entry+`
				jvm_options = ["-Xmx32m", "-Dword=hello"]
				args        = ["${NOMAD_JOB_NAME}"]
			}`))
		id := c.AwaitAllocs(1, name, "complete")[0].ID
		must.Eq(t, "hello "+name+" nobody\n", c.MustRun("alloc", "logs", id, "main").Stdout)
	}
}
