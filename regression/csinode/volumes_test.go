package csinode

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/csiplugin/shared"
	"github.com/drover/drover/regression/harness"
)

func TestLifeOfMount(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Layout{Combined: 1})
	s.csi.Deploy(harness.CSISettings{})
	s.createVolume(exclusive, "secrets { key = \"hunter2\" }\nparameters { tier = \"fast\" }")
	s.consume("app", exclusive, "mount_options {\nfs_type = \"xfs\"\nmount_flags = [\"noatime\"]\n}")
	alloc := s.awaitStarts(1)

	staging, target := "/staging/default/db/rw-file-system-"+exclusive, "/per-alloc/"+alloc+"/db/rw-file-system-"+exclusive
	base := filepath.Join(s.client.DataDir(), "client/csi/node", harness.CSIPluginID)
	must.Eq(t, []string{base + target, base + staging}, s.csi.Mounts(s.client))
	for _, part := range []string{`"/local/csi` + staging, `"/local/csi` + target, "hunter2", "fast", "xfs", "noatime", "SINGLE_NODE_WRITER"} {
		must.StrContains(t, s.awaitCall("NodePublishVolume").Request, part)
	}

	s.csi.Break("NodeUnstageVolume", harness.CSIFault{Hang: true})
	stop := s.Spawn("job", "stop", "app")
	stop.AwaitOutput(`CSI plugin "test" to unmount volume "db"`)
	s.awaitCall("NodeUnstageVolume")
	must.False(t, stop.EndsWithin(200*time.Millisecond))
	s.csi.Mend("NodeUnstageVolume")
	must.Eq(t, 0, stop.Wait().Code)
	must.Eq(t, steps, s.csi.Journal().Steps(s.client.Name))
	s.mustBeFree()
	must.DirNotExists(t, filepath.Join(base, "per-alloc", alloc))

	s.MustRun("system", "gc")
	must.Eq(t, []string{alloc}, s.csi.Writers("db", shared.LastWrite))
	must.StrNotContains(t, s.client.Log(), "hunter2")
}

func TestStagingIsSharedAndCounted(t *testing.T) {
	s := withVolume(t, harness.CSISettings{}, manyWriters)
	s.consume("writer", manyWriters, "")
	writer := s.awaitStarts(1)
	s.consume("reader", manyWriters, "read_only = true")
	reader := s.AwaitAllocs(1, "reader", "running")[0].ID
	s.Await("the reader's write to fail", func() bool { return s.Run("alloc", "logs", reader).Stdout != "" })
	must.StrContains(t, s.MustRun("alloc", "logs", reader).Stdout, "read-only file system")
	must.Len(t, 3, s.csi.Mounts(s.client))

	s.client.Restart()
	s.AwaitReady()
	s.MustRun("job", "stop", "reader")
	must.Len(t, 2, s.csi.Mounts(s.client))
	must.SliceEmpty(t, s.csi.Journal().Begun("NodeUnstageVolume"))
	s.MustRun("job", "stop", "writer")
	must.Eq(t, []string{writer}, s.csi.Writers("db", shared.LastWrite))
	must.Len(t, 1, s.csi.Journal().Begun("NodeUnstageVolume"))
	s.mustBeFree()
}

func TestPluginWithoutControllerOrStaging(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Layout{Combined: 1})
	s.csi.Deploy(harness.CSISettings{NoController: true, NoStage: true})
	s.MustRun("volume", "register", s.csi.VolumeFile("db", exclusive, `external_id = "`+s.csi.Provision("db")+`"`))
	s.consume("app", exclusive, "")
	s.awaitStarts(1)
	s.MustRun("job", "stop", "app")
	must.Eq(t, steps[2:4], s.csi.Journal().Steps(s.client.Name))
	s.mustBeFree()
}

func TestErrorCodesDecideRetries(t *testing.T) {
	s := withVolume(t, harness.CSISettings{}, exclusive)
	s.csi.Break("NodePublishVolume", harness.CSIFault{Code: "InvalidArgument"})
	s.consume("refused", exclusive, "")
	must.StrContains(t, s.failure("refused"), `mounting CSI volume "db": NodePublishVolume: InvalidArgument`)
	must.Len(t, 1, s.csi.Journal().Begun("NodePublishVolume"))
	s.mustBeFree()

	s.csi.Break("NodePublishVolume", harness.CSIFault{Code: "Unavailable"})
	s.consume("app", exclusive, "")
	s.awaitReason("app", "NodePublishVolume: Unavailable")
	s.csi.Mend("NodePublishVolume")
	s.awaitStarts(1)

	// NotFound is no proof of an unmount while the kernel still has the mount.
	detaches := len(s.csi.Journal().Begun("ControllerUnpublishVolume"))
	s.csi.Break("NodeUnpublishVolume", harness.CSIFault{Code: "NotFound"})
	stop := s.Spawn("job", "stop", "app")
	stop.AwaitOutput("still mounted")
	must.Len(t, detaches, s.csi.Journal().Begun("ControllerUnpublishVolume"))
	s.csi.Mend("NodeUnpublishVolume")
	must.Eq(t, 0, stop.Wait().Code)
	s.mustBeFree()
}

func TestStopDoesNotOvertakeMount(t *testing.T) {
	s := withVolume(t, harness.CSISettings{}, exclusive)
	s.csi.Break("NodeStageVolume", harness.CSIFault{Hang: true})
	s.consume("app", exclusive, "")
	s.awaitCall("NodeStageVolume")
	stop := s.Spawn("job", "stop", "app")
	stop.AwaitOutput("to unmount volume")
	must.False(t, stop.EndsWithin(200*time.Millisecond))
	must.SliceEmpty(t, s.csi.Journal().Begun("NodeUnpublishVolume"))
	s.csi.Mend("NodeStageVolume")
	must.Eq(t, 0, stop.Wait().Code)
	must.Eq(t, append(steps[:2:2], steps[3:]...), s.csi.Journal().Steps(s.client.Name))
	s.mustBeFree()
}

func TestMountedVolumeIsExpanded(t *testing.T) {
	s := withVolume(t, harness.CSISettings{}, exclusive)
	s.consume("app", exclusive, "")
	s.AwaitAllocs(1, "app", "running")
	s.createVolume(exclusive, `capacity_min = "5MiB"`)
	s.Await("the node's expansion", func() bool { return len(s.csi.Journal().Done("NodeExpandVolume")) > 0 })
	must.StrContains(t, s.awaitCall("NodeExpandVolume").Request, "5242880")
}

// A dev agent removes its directory as it ends, which must not reach into a volume.
func TestDevAgentKeepsFilesOfMountedVolume(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Layout{Dev: true, ClientConfig: `client { csi_unmount_grace = "1s" }` + "\n"})
	s.csi.Deploy(harness.CSISettings{Type: "monolith", Durable: true})
	s.createVolume(exclusive, "")
	s.consume("app", exclusive, "")
	alloc := s.awaitStarts(1)
	s.csi.Break("NodeUnpublishVolume", harness.CSIFault{Hang: true})
	s.client.Stop()
	must.Eq(t, []string{alloc}, s.csi.Writers("db", shared.LastWrite))
	mounts, err := os.ReadFile("/proc/self/mounts")
	must.NoError(t, err)
	must.StrNotContains(t, string(mounts), alloc)
}

func TestVolumeMountOptionsReachTask(t *testing.T) {
	s := withVolume(t, harness.CSISettings{}, exclusive)
	task := strings.Replace(s.csi.Consumer(0), "volume_mount {", "volume_mount {\nread_only = true\npropagation_mode = \"host-to-task\"", 1)
	s.Submit(harness.OneTask("app", "service", harness.CSIVolumeBlock("db", exclusive, ""), task))
	s.AwaitAllocs(1, "app", "running")
	processes := s.Processes()
	consumer := slices.IndexFunc(processes, func(p harness.Process) bool { return slices.Contains(p.Args, "consume") })
	table, err := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", processes[consumer].PID))
	must.NoError(t, err)
	must.RegexMatch(t, regexp.MustCompile(` /data ro,\S* master:\d+ - fuse`), string(table))
	must.StrNotContains(t, s.awaitCall("NodePublishVolume").Request, "readonly")
}
