package volumes

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const (
	writer = "single-node-writer"
	// hiddenParts has a secret and a mount flag that nothing may show.
	hiddenParts = "secrets { password = \"hunter2\" }\nmount_options {\n fs_type = \"ext4\"\n mount_flags = [\"key=sesame\"]\n}\n"
)

func start(t *testing.T, settings harness.CSISettings) (*harness.Cluster, *harness.CSI) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Combined: 1})
	storage := c.CSI()
	storage.Deploy(settings)
	return c, storage
}

func prints(t *testing.T, result harness.Result, code int, texts ...string) {
	t.Helper()
	must.Eq(t, code, result.Code, must.Sprint(result))
	output := strings.Join(strings.Fields(result.Output()), " ")
	for _, text := range texts {
		must.StrContains(t, output, text)
	}
	must.StrNotContains(t, output, "hunter2")
	must.StrNotContains(t, output, "sesame")
}

// user claims the volume "db" for as long as its probe runs.
func user(c *harness.Cluster, name string) string {
	return harness.OneTask(name, "service", harness.CSIVolumeBlock("db", writer, ""), c.Probe(harness.Probe{Name: name}))
}

func TestVolumeFromCreationToDeletion(t *testing.T) {
	c, storage := start(t, harness.CSISettings{Zone: "a", Durable: true})
	prints(t, c.Run("plugin", "status"), 0, "test test.csi.drover 1/1 1/1")
	prints(t, c.Run("plugin", "status", "-verbose", "te"), 0, "Nodes Healthy = 1", "CONTROLLER_ATTACH_DETACH", "STAGE_UNSTAGE_VOLUME", "zone=a", "agent1 plugin 0 run")

	more := hiddenParts + "topology_request {\n required {\n topology {\n segments { zone = \"a\" }\n}\n}\n}\n"
	for range 2 {
		prints(t, c.Run("volume", "create", storage.VolumeFile("db", writer, more+`capacity_min = "1MiB"`)), 0, "Created external volume vol-db with ID db")
	}
	created := storage.Journal().Done("CreateVolume")
	must.Len(t, 1, created)
	must.StrContains(t, created[0].Request, "hunter2")

	c.Submit(user(c, "web"))
	web := c.AwaitEvent("web", harness.Started)
	alloc := c.AwaitAllocs(1, "web", "running")[0]
	prints(t, c.Run("volume", "status"), 0, "db db default test true single-node-writer")
	prints(t, c.Run("volume", "status", "-type=csi", "-verbose"), 0, "vol-db OK agent1")
	prints(t, c.Run("status", "db"), 0, "Capacity = 1.0 MiB", "fs_type: ext4 flags: [REDACTED]", "00 zone=a", web.Alloc[:8])
	prints(t, c.Run("volume", "status", "-json", "db"), 0, `"CreateIndex"`)
	prints(t, c.Run("node", "status", "-verbose", alloc.NodeID), 0, "CSI Controllers = test", "CSI Drivers = test", "CSI Volumes ID Name")

	prints(t, c.Run("volume", "create", storage.VolumeFile("db", writer, more+`capacity_min = "2MiB"`)), 0)
	prints(t, c.Run("volume", "status", "-short", "db"), 0, "Capacity = 2.0 MiB")
	must.Len(t, 1, storage.Journal().Done("NodeExpandVolume"))
	prints(t, c.Run("volume", "create", storage.VolumeFile("db", writer, more+`capacity_max = "1MiB"`)), 1, "cannot shrink")
	prints(t, c.Run("volume", "create", storage.VolumeFile("db", "multi-node-multi-writer", more)), 1, "cannot be removed", web.Alloc[:8])

	for _, args := range [][]string{{"delete", "db"}, {"deregister", "db"}, {"detach", "db", alloc.NodeID[:8]}} {
		prints(t, c.Run(append([]string{"volume"}, args...)...), 1, "in use", web.Alloc[:8])
	}
	must.SliceEmpty(t, storage.Journal().Begun("DeleteVolume"))

	c.MustRun("job", "stop", "web")
	must.Len(t, 1, storage.Journal().Done("ControllerUnpublishVolume"))
	prints(t, c.Run("volume", "detach", "db", alloc.NodeID[:8]), 0)
	must.Len(t, 2, storage.Journal().Done("ControllerUnpublishVolume"))

	prints(t, c.Run("volume", "delete", "d"), 1, "whole ID")
	prints(t, c.Run("volume", "delete", "-secret", "extra=a,b", "db"), 0, `Successfully deleted volume "db"!`)
	must.StrContains(t, storage.Journal().Done("DeleteVolume")[0].Request, `"a,b"`)
	must.DirNotExists(t, storage.VolumeDir("db"))
	prints(t, c.Run("volume", "status", "db"), 1, `no volumes with prefix or ID "db" found`)
	must.StrNotContains(t, c.Server().Log(), "hunter2")
}

func TestWaitingJobNamesTheHolderAndStartsAfterIt(t *testing.T) {
	c, storage := start(t, harness.CSISettings{Type: "monolith", Durable: true})
	c.Submit(user(c, "first"))
	c.Await("the reason", func() bool { return strings.Contains(c.Run("job", "status", "first").Stdout, "missing CSI Volume db") })
	c.MustRun("volume", "create", storage.VolumeFile("db", writer, ""))
	first := c.AwaitEvent("first", harness.Started)

	second := c.JobFile(user(c, "second"))
	held := fmt.Sprintf(`CSI volume db is held by allocation %.8s of job "first"`, first.Alloc)
	prints(t, c.Run("job", "plan", second), 1, "CSI volume db is held by allocation "+first.Alloc[:8])
	c.MustRun("job", "run", "-detach", second)
	c.Await("the holder's name", func() bool { return strings.Contains(c.Run("job", "status", "second").Stdout, held) })

	c.MustRun("job", "stop", "-detach", "-purge", "first")
	must.False(t, c.AwaitEvent("second", harness.Started).Overlaps(first))
	must.Eq(t, []string{
		"ControllerPublishVolume", "NodeStageVolume", "NodePublishVolume", "NodeUnpublishVolume", "NodeUnstageVolume", "ControllerUnpublishVolume",
		"ControllerPublishVolume", "NodeStageVolume", "NodePublishVolume",
	}, storage.Journal().Steps("agent1"))
}

func TestSnapshots(t *testing.T) {
	c, storage := start(t, harness.CSISettings{Type: "monolith"})
	c.MustRun("volume", "create", storage.VolumeFile("db", writer, hiddenParts))
	must.NoError(t, os.WriteFile(filepath.Join(storage.VolumeDir("db"), "row"), []byte("kept"), 0o644))

	prints(t, c.Run("volume", "snapshot", "create", "-parameter", "tier=cold", "db", "one"), 0, "snap-one vol-db")
	must.StrContains(t, storage.Journal().Done("CreateSnapshot")[0].Request, "cold")
	c.MustRun("volume", "snapshot", "create", "db", "two")
	prints(t, c.Run("volume", "snapshot", "list"), 0, "snap-one", "snap-two")
	prints(t, c.Run("volume", "snapshot", "list", "-plugin=test", "-per-page=1", "-secret", "password=hunter2"), 0, "snap-one", "-page-token")

	c.MustRun("volume", "create", storage.VolumeFile("copy", writer, `snapshot_id = "snap-one"`))
	must.FileContains(t, filepath.Join(storage.VolumeDir("copy"), "row"), "kept")
	c.MustRun("volume", "snapshot", "delete", "test", "snap-one")
	must.StrNotContains(t, c.MustRun("volume", "snapshot", "list").Stdout, "snap-one")
	prints(t, c.Run("volume", "create", storage.VolumeFile("late", writer, `snapshot_id = "snap-one"`)), 1, "NotFound")
	prints(t, c.Run("volume", "snapshot", "create", "-secret", "hunter2", "db", "x"), 1, "key=value")
}

func TestRegistration(t *testing.T) {
	c, storage := start(t, harness.CSISettings{Type: "monolith"})
	prints(t, c.Run("volume", "register", storage.VolumeFile("db", writer, "")), 1, "external_id is required")
	prints(t, c.Run("volume", "register", storage.VolumeFile("db", writer, `external_id = "nothing"`)), 1, "cannot validate", "NotFound")
	prints(t, c.Run("volume", "register", storage.VolumeFile("db", "one-writer", `external_id = "x"`)), 1, "access_mode must be one of")

	c.MustRun("namespace", "apply", "team")
	spec, err := json.Marshal(map[string]any{
		"type": "csi", "id": "db[0]", "namespace": "team", "plugin_id": harness.CSIPluginID, "external_id": storage.Provision("db"),
		"capability": []map[string]string{{"access_mode": writer, "attachment_mode": "file-system"}},
	})
	must.NoError(t, err)
	prints(t, c.Server().Invoke(harness.Invocation{Args: []string{"volume", "register", "-"}, Stdin: string(spec)}).Wait(), 0, `Volume "db[0]" registered`)
	prints(t, c.Run("volume", "status", "db"), 1, "no volumes")
	prints(t, c.Run("volume", "status", "-namespace=*", "db"), 0, "Namespace = team")
	prints(t, c.Run("namespace", "delete", "team"), 1, "CSI volume")

	c.Server().Restart()
	c.AwaitReady()
	volume, _, err := c.API().CSIVolumes().Info("db[0]", &api.QueryOptions{Namespace: "team"})
	must.NoError(t, err)
	must.Eq(t, "vol-db", volume.ExternalID)
	force := harness.Invocation{Args: []string{"volume", "deregister", "-force", "-namespace=team", "db[0]"}, Stdin: "y\n"}
	prints(t, c.Server().Invoke(force).Wait(), 0, `Successfully deregistered volume "db[0]"!`)
	must.DirExists(t, storage.VolumeDir("db"))

	c.MustRun("job", "stop", "csi-monolith")
	c.Await("the plugin to be forgotten", func() bool { return strings.Contains(c.Run("plugin", "status").Stdout, "No CSI plugins") })
}

func TestExampleFilesCreateVolumes(t *testing.T) {
	c, storage := start(t, harness.CSISettings{Type: "monolith"})
	for file, args := range map[string][]string{"volume.hcl": {"volume", "init"}, "volume.json": {"volume", "init", "-json"}} {
		prints(t, c.Run(args...), 0, file)
		prints(t, c.Run(args...), 1, "already exists")
		prints(t, c.Run("volume", "create", file), 1, "no CSI plugin named: my-plugin")
		text, err := os.ReadFile(filepath.Join(c.Dir, file))
		must.NoError(t, err)
		c.MustRun("volume", "create", c.File(file, strings.ReplaceAll(string(text), "my-plugin", harness.CSIPluginID)))
		must.DirExists(t, storage.VolumeDir("data"))
		c.MustRun("volume", "delete", "data")
	}
}
