package ui

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/csiplugin/shared"
	"github.com/drover/drover/regression/harness"
)

func TestForceDrainWithAVolumeInUse(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	c := harness.Start(t, harness.Layout{Combined: 1, Config: allowName, ClientConfig: harness.CSIClientConfig()})
	csi := c.CSI()
	csi.Deploy(harness.CSISettings{})
	c.MustRun("volume", "create", csi.VolumeFile("db", "single-node-writer", ""))
	c.Submit(harness.OneTask("app", "service", harness.CSIVolumeBlock("db", "single-node-writer", ""), csi.Consumer(0)))
	c.Submit(`job "shipper" {
		type = "system"
		group "logs" {
			task "main" {
				` + c.Probe(harness.Probe{Name: "shipper"}) + `
			}
		}
	}`)
	shipper := c.AwaitEvent("shipper", harness.Started)
	c.Await("the first write", func() bool { return len(csi.Writers("db", shared.Started)) > 0 })
	app := c.AwaitAllocs(1, "app", api.AllocClientStatusRunning)[0]

	b := newTab(t, c).byName()
	b.open("storage")
	b.sees("tr", "db", "schedulable", "1 writing")
	b.inspect("storage")
	b.press("db")
	b.sees("tr", app.ID[:8], "write")
	b.inspect("volume")
	b.press(harness.CSIPluginID)
	b.sees("tr", "controller", "healthy")
	b.inspect("plugin")

	b.visit("clients/" + app.NodeID)
	b.press("Drain")
	b.do(chromedp.Click(chromedp.CSS("[value=force]")))
	b.sees("dialog .wave", "Wave 1", "app.", "stops at once")
	b.sees("dialog .wave", "Wave 2", "shipper.")
	b.sees("dialog .wave", "Wave 3", "csi-node.", "csi-controller.")
	b.inspect("drain-dialog")

	csi.Break("NodeUnpublishVolume", harness.CSIFault{Hang: true})
	b.confirm("Drain node")
	monitor := c.Spawn("node", "drain", "-monitor", app.NodeID)
	monitor.AwaitOutput("Wave 1, service and batch jobs: 1 allocation")
	c.Await("the unmount", func() bool { return len(csi.Journal().Begun("NodeUnpublishVolume")) > 0 })
	b.sees(".wave", "Wave 1", "in progress", "stopping", "Waiting for")
	b.sees(".wave", "Wave 3", "waiting", "running")
	b.inspect("drain")
	must.True(t, shipper.Alive())

	csi.Mend("NodeUnpublishVolume")
	b.sees(".card", "Drain complete")
	for _, wave := range []string{"Wave 1", "Wave 2", "Wave 3"} {
		b.sees(".wave[data-state=done]", wave)
	}
	must.False(t, shipper.Alive())
	must.SliceEmpty(t, csi.Mounts(c.Server()))
	must.Eq(t, []string{app.ID}, csi.Writers("db", "last-write"))

	b.press("Make eligible")
	b.sees(headingState, "ready")
}
