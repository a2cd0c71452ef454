package isolation

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/regression/harness"
)

func TestAgentsCredentialsAndHomeStayItsOwn(t *testing.T) {
	harness.RequireRoot(t)
	t.Parallel()
	c := harness.New(t, harness.Layout{Combined: 1})
	agent := c.Server()
	agent.Env = []string{"HOME=/agent", "USER=agent", "LOGNAME=agent", "SHARED=host", "PLAIN=host"}
	names := []string{"NOMAD_TOKEN", "VAULT_TOKEN", "CONSUL_HTTP_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "GOOGLE_APPLICATION_CREDENTIALS"}
	var uses string
	for _, name := range names {
		agent.Env = append(agent.Env, name+"=agents-secret")
	}
	agent.Env = append(agent.Env, "CONSUL_HTTP_TOKEN_FILE="+c.File("agents-secret", "token"))
	for _, name := range append(names, "CONSUL_HTTP_TOKEN_FILE") {
		uses += fmt.Sprintf("${%s} {{ env %[1]q }} ", name)
	}
	agent.Start()
	c.AwaitReady()

	for _, function := range []string{"sprig_env", "sprig_expandenv"} {
		task := fmt.Sprintf("template {\ndata = \"{{ %s `A` }}\"\ndestination = \"local/a\"\n}\n", function) + harness.ShellTask("true")
		must.StrContains(t, c.Run("job", "validate", c.JobFile(harness.OneTask("a", "batch", "", task))).Output(), "not defined")
	}
	const script = `echo $USER $LOGNAME $HOME $PLAIN $OWN; env; cat $NOMAD_TASK_DIR/rendered`
	more := fmt.Sprintf("user = \"daemon\"\nenv {\nUSES = %q\nSHARED = \"task\"\nOWN = \"${SHARED}\"\n}\ntemplate {\ndata = %[1]q\ndestination = \"local/rendered\"\n}\n", uses)
	for name, task := range map[string]string{"jailed": execTask(script, ""), "raw": harness.ShellTask(script)} {
		printed := outcome(c, name, "complete", more+task)
		must.StrHasPrefix(t, "daemon daemon /usr/sbin host task\n", printed)
		must.StrNotContains(t, printed, "agents-secret")
	}
}

func TestProgramThatIsSlowToOpenHoldsUpOnlyItsTask(t *testing.T) {
	c := start(t, "")
	program := filepath.Join(t.TempDir(), "slow")
	must.NoError(t, os.WriteFile(program, []byte("#!/bin/sh\n"), 0o755))
	leased, err := os.Open(program)
	must.NoError(t, err)
	defer leased.Close()
	c.Await("a lease", func() bool {
		_, err := unix.FcntlInt(leased.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
		return err == nil
	})
	var waiting []string
	for _, job := range []string{"stopped", "patient"} {
		c.Submit(harness.OneTask(job, "batch", "", fmt.Sprintf("driver = \"raw_exec\"\nconfig { command = %q }", program)))
		waiting = append(waiting, c.AwaitAllocs(1, job, "pending")[0].ID)
	}
	for _, id := range waiting {
		c.Await("the reason for the wait", func() bool { return strings.Contains(c.Run("alloc", "status", id).Stdout, `slow" to open`) })
	}
	must.StrHasPrefix(t, "other\n", outcome(c, "other", "complete", harness.ShellTask("echo other")))
	c.MustRun("job", "stop", "stopped")
	must.True(t, c.TaskState(waiting[0], "main").StartedAt.IsZero())
	leased.Close()
	c.AwaitAllocs(1, "patient", "complete")
}

func TestBatchTaskThatSucceedsWithoutItsKeeperRunsOnce(t *testing.T) {
	c := start(t, "")
	var release unix.Utsname
	must.NoError(t, unix.Uname(&release))
	var major, minor int
	if _, err := fmt.Sscanf(unix.ByteSliceToString(release.Release[:]), "%d.%d", &major, &minor); err != nil || major*100+minor < 615 {
		t.Skip("needs Linux 6.15")
	}
	c.Submit(harness.OneTask("once", "batch", "", execTask("echo ran; until [ -e /local/end ]; do sleep 0.05; done", "")))
	id := c.AwaitAllocs(1, "once", "running")[0].ID
	c.Await("the task's output", func() bool { return c.Run("alloc", "logs", id, "main").Stdout == "ran\n" })
	c.Server().Kill()
	for _, p := range c.Processes() {
		if len(p.Args) == 3 && p.Args[1] == "keeper" {
			must.NoError(t, syscall.Kill(p.PID, syscall.SIGKILL))
		}
	}
	must.NoError(t, os.WriteFile(filepath.Join(c.Server().DataDir(), "alloc", id, "main/local/end"), nil, 0o644))
	c.Await("the task's exit", func() bool { return len(c.Processes()) == 0 })
	c.Server().Start()
	c.AwaitReady()
	c.AwaitAllocs(1, "once", "complete")
	must.Eq(t, "ran\n", c.MustRun("alloc", "logs", id, "main").Stdout)
	harness.AwaitNoTraces(t, id[:8]+"-main")
}
