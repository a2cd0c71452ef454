package volumes

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestVolumeKeepsItsNamespaceAndGoesByForce(t *testing.T) {
	c, storage := start(t, harness.CSISettings{Type: "monolith", Durable: true})
	c.MustRun("namespace", "apply", "team")
	c.MustRun("volume", "create", storage.VolumeFile("theirs", writer, `namespace = "team"`))
	prints(t, c.Run("namespace", "delete", "team"), 1, "CSI volume")

	c.MustRun("volume", "create", storage.VolumeFile("db", writer, ""))
	c.Submit(user(c, "web"))
	c.AwaitEvent("web", harness.Started)
	storage.Break("ControllerUnpublishVolume", harness.CSIFault{Code: "Internal"})
	c.MustRun("job", "stop", "-detach", "web")
	deregister := func(query string) error {
		_, err := c.API().Raw().Delete("/v1/volume/csi/db"+query, nil, nil)
		return err
	}
	c.Await("a detach", func() bool { return len(storage.Journal().Begun("ControllerUnpublishVolume")) > 0 })
	must.ErrorContains(t, deregister("?force=false"), "still being detached")
	must.ErrorContains(t, deregister("?force=maybe"), "Invalid force")
	must.NoError(t, deregister("?force"))
}
