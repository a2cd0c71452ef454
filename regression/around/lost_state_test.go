package around

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestNetworkIsGivenBackThoughItsRecordIsLost(t *testing.T) {
	t.Parallel()
	c, port := harness.Start(t, harness.Layout{Combined: 1, Config: bridged(t, 41) + `client { cni_path = "/usr/lib/cni" }`}), harness.Port()
	c.Submit(harness.OneTask("web", "service", mapped("bridge", port, ""), harness.ShellTask(serve)))
	old := running(t, c, "web")
	workPort := harness.Port()
	c.Submit(harness.OneTask("work", "batch", mapped("bridge", workPort, ""), harness.ShellTask(serve)))
	work := running(t, c, "work")
	c.Server().Kill()
	must.NoError(t, os.Remove(filepath.Join(c.Server().DataDir(), "client", "drover-client.db")))
	c.Server().Start()
	c.Await("a replacement on the mapped port", func() bool { text := page(port); return text != "" && text != old.ID })
	c.Await("the batch task to be adopted", func() bool { return strings.Contains(events(c.TaskState(work.ID, "main")), "by inspection") })
	c.Await("it to answer in its old network", func() bool { return page(workPort) == work.ID })
	c.MustRun("job", "stop", "web", "work")
	mustBeGone(t, work, workPort)
	mustBeGone(t, old, port)
}
