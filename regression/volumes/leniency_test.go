package volumes

import (
	"fmt"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestPluginThatConfirmsNothingAndFindsNothingToDetach(t *testing.T) {
	c, storage := start(t, harness.CSISettings{Type: "monolith", Durable: true})
	const doubted = "capability {\naccess_mode = \"single-node-writer\"\nattachment_mode = \"block-device\"\n}\n"
	external := fmt.Sprintf("external_id = %q\n", storage.Provision("db"))
	prints(t, c.Run("volume", "register", storage.VolumeFile("db", writer, external+doubted)), 0, "registered", "this storage has no block devices")
	must.StrContains(t, c.Server().Log(), "this storage has no block devices")
	c.Submit(user(c, "web"))
	c.AwaitEvent("web", harness.Started)

	storage.Break("ControllerUnpublishVolume", harness.CSIFault{Code: "NotFound"})
	c.MustRun("job", "stop", "web")
	c.MustRun("volume", "deregister", "db")
}
