package volumes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// takeTurns runs two jobs of which the second must wait, for this reason, until the first has stopped.
func takeTurns(t *testing.T, c *harness.Cluster, name, firstVolume, secondVolume, reason string) {
	first, second := name+"-first", name+"-second"
	c.Submit(harness.OneTask(first, "service", firstVolume, c.Probe(harness.Probe{Name: first})))
	holder := c.AwaitEvent(first, harness.Started)
	c.Submit(harness.OneTask(second, "service", secondVolume, c.Probe(harness.Probe{Name: second})))
	c.Await("the reason", func() bool {
		must.SliceEmpty(t, c.Journal().Find(second, harness.Started))
		return strings.Contains(c.Run("job", "status", second).Stdout, reason)
	})
	c.MustRun("job", "stop", "-detach", first)
	must.False(t, c.AwaitEvent(second, harness.Started).Overlaps(holder))
}

func TestStorageWithTwoNamesHasOneWriter(t *testing.T) {
	c, storage := start(t, harness.CSISettings{Type: "monolith", Durable: true})
	external := fmt.Sprintf("external_id = %q", storage.Provision("db"))
	for _, name := range []string{"db", "twin"} {
		c.MustRun("volume", "register", storage.VolumeFile(name, writer, external))
	}
	takeTurns(t, c, "csi", harness.CSIVolumeBlock("db", writer, ""), harness.CSIVolumeBlock("twin", writer, ""), "through volume db, which is the same storage")
	prints(t, c.Run("volume", "delete", "db"), 1, "would lose its data too")

	node := c.Clients()[0].AwaitNode("ready").ID
	hostFile := func(name, more string) string {
		return c.File(name+".hcl", fmt.Sprintf(
			"type = \"host\"\nname = %q\nnode_id = %q\n%s\ncapability {\naccess_mode = \"single-node-single-writer\"\nattachment_mode = \"file-system\"\n}", name, node, more))
	}
	c.MustRun("volume", "create", hostFile("made", ""))
	made, _, err := c.API().HostVolumes().List(nil, nil)
	must.NoError(t, err)
	volume, _, err := c.API().HostVolumes().Get(made[0].ID, nil)
	must.NoError(t, err)
	link := filepath.Join(c.Dir, "link")
	must.NoError(t, os.Symlink(volume.HostPath, link))
	prints(t, c.Run("volume", "register", hostFile("linked", fmt.Sprintf("host_path = %q", link))), 1, "is the directory of another host volume")
	c.MustRun("volume", "register", hostFile("again", fmt.Sprintf("host_path = %q", volume.HostPath+"/")))
	block := func(source string) string {
		return fmt.Sprintf("volume \"v\" {\ntype = \"host\"\nsource = %q\n}", source)
	}
	takeTurns(t, c, "host", block("made"), block("again"), "through volume made, which has the same path")
	prints(t, c.Run("volume", "delete", "-type", "host", volume.ID), 1, "would lose its data too")
	must.DirExists(t, volume.HostPath)
}
