//go:build regression

package takeover

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/csiplugin/shared"
	"github.com/drover/drover/regression/harness"
)

func TestVolumesStayMounted(t *testing.T) {
	t.Parallel()
	// Older releases look the task's user up in its chroot.
	c := startUpstream(t, harness.Layout{Servers: 1, ClientConfig: strings.Replace(harness.CSIClientConfig(), "chroot_env {", `chroot_env {
		"/etc/passwd" = "/etc/passwd"`, 1)})
	static := filepath.Dir(c.File("static/keep", ""))
	must.NoError(t, os.Chmod(static, 0o777))
	drover := c.Binary
	c.Binary = c.upstream
	worker, controller := c.AddClient(fmt.Sprintf("client {\nhost_volume \"static\" { path = %q }\n}", static)), c.AddClient("")
	c.Binary = drover
	on := func(client *harness.Agent) string {
		return fmt.Sprintf("constraint {\nattribute = \"${node.unique.name}\"\nvalue = %q\n}\n", client.Name)
	}
	storage := c.CSI()
	c.Submit(storage.Job(harness.CSISettings{Type: "controller"}, on(controller)))
	c.Submit(strings.Replace(storage.Job(harness.CSISettings{Type: "node"}, on(worker)), `update { min_healthy_time = "10ms" }`, "", 1))
	storage.AwaitHealthy(1, 1)
	const access, secret = "multi-node-multi-writer", "a-password-for-the-storage"
	c.MustRun("volume", "create", storage.VolumeFile("one", access, fmt.Sprintf("secrets { password = %q }", secret)))

	hostBlock := func(source string) string {
		return fmt.Sprintf("volume \"data\" {\ntype = \"host\"\nsource = %q\n}\n", source)
	}
	blocks := map[string]string{"csi": harness.CSIVolumeBlock("one", access, ""), "static": hostBlock("static")}
	dirs := map[string]string{"csi": storage.VolumeDir("one"), "static": static}
	var dynamic *api.HostVolume
	if version := worker.AwaitNode("ready").Version; !strings.HasPrefix(version, "1.7.") && !strings.HasPrefix(version, "1.9.") {
		created, _, err := c.API().HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: &api.HostVolume{
			Name: "dynamic", PluginID: "mkdir", NodeID: worker.AwaitNode("ready").ID, Parameters: map[string]string{"mode": "0777"},
		}}, nil)
		must.NoError(t, err)
		dynamic, blocks["dynamic"], dirs["dynamic"] = created.Volume, hostBlock("dynamic"), created.Volume.HostPath
		must.NoError(t, os.Chmod(dynamic.HostPath, 0o777))
	}
	awaitStarts := func(name string, n int) {
		t.Helper()
		c.Await(fmt.Sprint(n, " starts with the volume ", name), func() bool {
			text, _ := os.ReadFile(filepath.Join(dirs[name], shared.ConsumerFile))
			return strings.Count(string(text), shared.Started) == n
		})
	}
	users := map[string]string{}
	for name, block := range blocks {
		c.Submit(harness.OneTask(name, "service", on(worker)+block, storage.Consumer(0)))
	}
	for name := range blocks {
		users[name] = c.AwaitAllocs(1, name, "running")[0].ID
		awaitStarts(name, 1)
	}
	calls, mounts := storage.Journal(), storage.Mounts(worker)
	must.Len(t, 2, mounts)

	c.takeover()
	c.swap(c.Server(), worker)
	c.Leader()
	c.awaitSwapOf(worker)
	c.Await("the volume's secret to be encrypted in all of Drover's files", func() bool {
		plain := false
		err := filepath.WalkDir(filepath.Join(c.Server().DataDir(), "server", "drover"), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := os.ReadFile(path)
			plain = plain || bytes.Contains(text, []byte(secret))
			return err
		})
		return err == nil && !plain
	})
	storage.AwaitHealthy(1, 1)
	must.SliceEmpty(t, storage.Writers("one", shared.Signalled))
	worker.Restart()
	for name, alloc := range users {
		c.Await("the restart of "+name, func() bool { return c.Run("alloc", "restart", alloc).Code == 0 })
		awaitStarts(name, 2)
		c.Submit(harness.OneTask(name+"-2", "service", on(worker)+blocks[name], storage.Consumer(0)))
	}
	c.Await("the second consumer to wait for the controller", func() bool {
		return strings.Contains(c.MustRun("migrate", "status").Stdout, "csi-2")
	})
	must.Eq(t, calls, storage.Journal())
	must.Eq(t, mounts, storage.Mounts(worker))

	c.swap(controller)
	for name := range blocks {
		awaitStarts(name, 3)
	}
	must.Len(t, 3, storage.Mounts(worker), must.Sprint("the consumers share upstream's staging mount"))
	for name := range blocks {
		c.MustRun("job", "stop", name)
	}
	must.SliceEmpty(t, storage.Journal().Begun("NodeUnstageVolume"))
	for name := range blocks {
		c.MustRun("job", "stop", name+"-2")
	}
	must.Eq(t, []string{
		"ControllerPublishVolume", "NodeStageVolume", "NodePublishVolume", "NodeUnpublishVolume", "NodeUnstageVolume", "ControllerUnpublishVolume",
	}, storage.Journal()[len(calls):].Steps(worker.Name))
	must.SliceEmpty(t, storage.Mounts(worker))
	must.Len(t, 2, storage.Journal().Begun(shared.Started))
	must.StrContains(t, storage.Journal().Begun("ControllerUnpublishVolume")[0].Request, secret)
	c.MustRun("volume", "delete", "one")
	if dynamic != nil {
		c.MustRun("volume", "delete", "-type=host", dynamic.ID)
		must.DirNotExists(t, dynamic.HostPath)
	}
}
