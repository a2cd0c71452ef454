package around

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestNetworkIsGivenBackThoughItsRecordIsLost(t *testing.T) {
	t.Parallel()
	c, port := harness.Start(t, harness.Layout{Combined: 1, Config: bridged(t, 41) + `client { cni_path = "/usr/lib/cni" }`}), harness.Port()
	c.Submit(harness.OneTask("web", "service", mapped("bridge", port, ""), harness.ShellTask(serve)))
	old := running(t, c, "web")
	c.Server().Kill()
	must.NoError(t, os.Remove(filepath.Join(c.Server().DataDir(), "client", "drover-client.db")))
	c.Server().Start()
	c.Await("a replacement on the mapped port", func() bool { text := page(port); return text != "" && text != old.ID })
	c.MustRun("job", "stop", "web")
	must.SliceEmpty(t, harness.Traces(old.NetworkStatus.Address+":80", "netns/"+old.ID))
	must.FileNotExists(t, "/run/cni/nomad/"+old.NetworkStatus.Address)
}
