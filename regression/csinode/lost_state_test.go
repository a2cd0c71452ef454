package csinode

import (
	"os"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestVolumeIsUnmountedThoughItsRecordIsLost(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Layout{Servers: 1, Clients: 1})
	s.csi.Deploy(harness.CSISettings{Type: "monolith", Durable: true})
	s.createVolume(exclusive, "")
	s.Submit(harness.OneTask("app", "service", harness.CSIVolumeBlock("db", exclusive, ""), s.csi.Consumer(0)))
	s.awaitStarts(1)
	s.client.Kill()
	must.NoError(t, os.Remove(s.client.DataDir()+"/client/drover-client.db"))
	s.client.Start()
	s.awaitStarts(2)
	s.MustRun("job", "stop", "app")
	must.Len(t, 2, s.csi.Journal().Done("NodeUnpublishVolume"))
	s.mustBeFree()
}
