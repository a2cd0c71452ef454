package migration

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// contents describes every file below a directory, by its mode, time and bytes.
func contents(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	must.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		var data []byte
		if err == nil && info.Mode().IsRegular() {
			data, err = os.ReadFile(path)
		}
		if err == nil {
			found[path] = fmt.Sprintf("%s %s %x", info.Mode(), info.ModTime(), sha256.Sum256(data))
		}
		return err
	}))
	return found
}

// setMeta returns all the metadata that the node then has.
func setMeta(node *harness.Agent, changes map[string]*string) map[string]string {
	meta, err := node.API().Nodes().Meta().Apply(&api.NodeMetaApplyRequest{Meta: changes}, nil)
	done(meta, err)
	return meta.Meta
}

func TestNodeMovesWithItsHostVolume(t *testing.T) {
	defer failOnError(t)
	upstream := harness.Upstream(t)
	t.Parallel()
	const static = "client {\nmeta { retired = \"no\" }\n}"
	from := startUpstream(t, harness.Layout{Binary: upstream, ClientConfig: static})
	to := harness.New(t, harness.Layout{Servers: 1, Clients: 1, ClientConfig: static})
	to.Server().Start()
	to.Leader()
	oldNode, newNode := from.Clients()[0], to.Clients()[0]
	volume := value(from.API().HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: &api.HostVolume{Name: "data", PluginID: "mkdir"}}, nil)).Volume
	from.Submit(harness.OneTask("web", "service", "", from.Probe(harness.Probe{Name: "web"})))
	from.AwaitAllocs(1, "web", "running")
	setMeta(oldNode, map[string]*string{"rack": new("r1"), "tier": new("gold"), "retired": nil})
	m := newMove(t, from, to)
	name, meta := "host volume default/data@"+volume.NodeID, "node metadata "+oldNode.Name
	m.report(0, "check").has("differs " + meta + ": ...rack, retired, tier")
	m.report(2, "import").has("waiting "+name+": its node has not joined", "waiting "+meta)

	t.Log("a key that is set after the last import is read from the old servers")
	setMeta(oldNode, map[string]*string{"late": new("yes")})
	from.Await("the servers to know", func() bool { return value(from.API().Nodes().Info(volume.NodeID, nil)).Meta["late"] != "" })
	oldNode.PowerOff()
	id, err := os.ReadFile(filepath.Join(oldNode.DataDir(), "client", "client-id"))
	must.NoError(t, err)
	must.NoError(t, os.MkdirAll(filepath.Join(newNode.DataDir(), "client"), 0o700))
	must.NoError(t, os.WriteFile(filepath.Join(newNode.DataDir(), "client", "client-id"), id, 0o600))
	newNode.Start()
	must.Eq(t, volume.NodeID, newNode.AwaitNode(api.NodeStatusReady).ID)
	m.report(0, "import").has("created "+name, "warning "+name+": ..."+volume.HostPath, "created "+meta)
	m.report(0, "import").has("unchanged "+name, "unchanged "+meta)
	test.Eq(t, map[string]string{"rack": "r1", "tier": "gold", "late": "yes"}, setMeta(newNode, map[string]*string{"tier": new("gold")}))
	setMeta(newNode, map[string]*string{"tier": new("silver"), "late": nil})
	m.report(0, "import").has("kept " + meta + ": late, tier")
	copied := value(to.API().HostVolumes().List(&api.HostVolumeListRequest{}, nil))
	must.Len(t, 1, copied)
	must.Eq(t, volume.HostPath, value(to.API().HostVolumes().Get(copied[0].ID, nil)).HostPath)

	t.Log("the node was not drained, so the source cannot tell that its task has ended")
	value(from.API().Nodes().Purge(volume.NodeID, nil))
	from.AwaitAllocs(1, "web", "lost")
	stop(from, "web")
	m.report(2, "release", "web").has("waiting job default/web: ...may still run")
	m.report(0, "release", "-without-source", "web")
	to.AwaitAllocs(1, "web", "running")

	t.Log("Drover leaves the old directories as they are, in whichever role it is started on them")
	from.Server().Stop()
	for _, old := range from.Agents {
		before := contents(t, old.DataDir())
		for _, drover := range harness.New(t, harness.Layout{Servers: 1, Clients: 1}).Agents {
			if drover.IsClient && old.IsClient {
				continue // it asks its servers first; regression/takeover has that refusal
			}
			drover.AddConfig(fmt.Sprintf("data_dir = %q", old.DataDir()))
			drover.Launch()
			must.Eq(t, 1, drover.Wait())
			for _, text := range []string{"holds upstream Nomad's", "nomad migrate", "docs/guides/migrating.md"} {
				test.StrContains(t, drover.Log(), text)
			}
			must.Eq(t, before, contents(t, old.DataDir()))
		}
	}
}

func TestCSIVolumesFollowTheirPlugin(t *testing.T) {
	defer failOnError(t)
	upstream := harness.Upstream(t)
	harness.RequireRoot(t)
	t.Parallel()
	from := startUpstream(t, harness.Layout{Binary: upstream, ClientConfig: harness.CSIClientConfig()})
	storage := from.CSI()
	storage.Deploy(harness.CSISettings{Type: "monolith"})
	const writer = "single-node-writer"
	from.MustRun("volume", "create", storage.VolumeFile("plain", writer, fmt.Sprintf("secrets { password = %q }", password)))
	flagged := storage.VolumeFile("flagged", writer, fmt.Sprintf("external_id = %q\nmount_options { mount_flags = [\"key=%s\"] }", storage.Provision("flagged"), password))
	from.MustRun("volume", "register", flagged)
	from.Submit(harness.OneTask("db", "service", harness.CSIVolumeBlock("plain", writer, ""), storage.Consumer(0)))

	to := harness.Durable(t)
	m := newMove(t, from, to)
	m.report(2, "check").has("lost CSI volume default/plain: ...secrets", "lost CSI volume default/flagged: ...mount flags")
	m.report(2, "import").has(`waiting CSI volume default/plain: the plugin "test"`, "lost CSI volume default/flagged: ...mount flags")
	from.AwaitAllocs(1, "db", "running")
	m.report(2, "release", "-all", "-overlap").has("released job default/csi-monolith", `waiting job default/db: its volume "plain" is still claimed`)
	to.Await("the plugin", func() bool {
		plugin, _, err := to.API().CSIPlugins().Info(harness.CSIPluginID, nil)
		return err == nil && plugin.NodesHealthy == 1 && plugin.ControllersHealthy == 1
	})
	m.report(2, "import").has("created CSI volume default/plain", "lost CSI volume default/plain: ...secrets", "warning job default/csi-monolith: it runs on both")
	old, copied := value(from.API().CSIVolumes().Info("plain", nil)), value(to.API().CSIVolumes().Info("plain", nil))
	test.MapEmpty(t, old.Secrets, test.Sprint("upstream tells which volumes have secrets, and so should the report"))
	test.Eq(t, old.ExternalID, copied.ExternalID)
	test.Eq(t, old.Context, copied.Context)
	test.Eq(t, old.RequestedCapabilities, copied.RequestedCapabilities)

	to.MustRun("volume", "register", flagged)
	m.report(0, "import").counts(2, "unchanged CSI volume")
}
