//go:build regression

package regression

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// mustName requires that each command that takes a job file says all the words.
func mustName(t *testing.T, c *harness.Cluster, job string, words ...string) (run harness.Result) {
	file := c.JobFile(job)
	for _, command := range [][]string{{"job", "validate", file}, {"job", "plan", file}, {"job", "run", "-detach", file}} {
		run = c.Run(command...)
		for _, word := range words {
			if !strings.Contains(run.Output(), word) {
				reproduced(t, "job %s exits %d and does not mention %q", command[1], run.Code, word)
			}
		}
	}
	return run
}

func TestMisspeltDriverKeyIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	for driver, needed := range map[string]string{"raw_exec": "command", "exec": "command", "java": "class"} {
		task := fmt.Sprintf("driver = %q\nconfig {\n%s = \"true\"\nagrs = []\n}", driver, needed)
		must.Eq(t, 1, mustName(t, c, harness.OneTask("web", "service", "", task), `"agrs"`, `"main"`).Code)
	}
	jobs, _, err := c.API().Jobs().List(nil)
	must.NoError(t, err)
	must.SliceEmpty(t, jobs)
}

func TestPoststopSidecarIsNamed(t *testing.T) {
	t.Parallel()
	c := harness.Dev(t)
	sweeper := "task \"sweeper\" {\nlifecycle {\nhook = \"poststop\"\nsidecar = true\n}\n" + harness.ShellTask("true") + "}"
	job := harness.OneTask("web", "batch", sweeper, harness.ShellTask("true"))
	must.Zero(t, mustName(t, c, job, `"sweeper"`, "sidecar").Code)
}
