package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// A task with a user of its own has to pass through both.
func TestOtherUsersCanReachAllocationsInANewDataDir(t *testing.T) {
	t.Parallel()
	data := harness.Durable(t).Server().DataDir()
	reference := filepath.Join(t.TempDir(), "as-the-umask-allows")
	must.NoError(t, os.Mkdir(reference, 0o755))
	others := func(dir string) os.FileMode {
		info, err := os.Stat(dir)
		must.NoError(t, err)
		return info.Mode() & 0o007
	}
	must.Eq(t, others(reference), others(data))
	must.Eq(t, 0o001, others(filepath.Join(data, "alloc")))
	must.Eq(t, 0, others(filepath.Join(data, "client")))
	must.Eq(t, 0, others(filepath.Join(data, "server")))
}

func TestTheLogTellsOfEachTaskEventOnce(t *testing.T) {
	t.Parallel()
	c := harness.Durable(t)
	agent := c.Server()
	c.Submit(harness.OneTask("web", "service", "", c.Probe(harness.Probe{Name: "web"})))
	id := c.AwaitAllocs(1, "web", "running")[0].ID
	c.MustRun("job", "stop", "web")
	agent.Restart()
	c.AwaitReady()

	var types []string
	for _, match := range regexp.MustCompile(`Task event: alloc_id=`+id+` task=main type="?([A-Za-z ]+)"? msg`).FindAllStringSubmatch(agent.Log(), -1) {
		types = append(types, match[1])
	}
	must.Eq(t, taskEventTypes(c.TaskState(id, "main")), types)
	must.StrNotContains(t, agent.Log(), "heartbeat timeout")
}
