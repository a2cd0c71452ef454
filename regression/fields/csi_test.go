package fields

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestCSIFields(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	w := &world{Cluster: harness.Start(t, harness.Layout{Combined: 1, Config: roomy})}
	w.csi = w.CSI()
	// A controller would refuse to register a block device.
	w.csi.Deploy(harness.CSISettings{NoController: true, NoStage: true, Durable: true})
	argument := strconv.Quote(w.csi.Argument(harness.CSISettings{Type: "monolith", OnHost: true, ID: "@ID"}))
	w.names = []string{"@PLUGIN", w.csi.Program, `"@SETTINGS"`, argument}
	w.prove(t, csiProofs)
}

var csiProofs = []proof{
	{field: "VolumeRequest.Type", group: block(`volume "v"`, `type = "«csi¦host»"`, `source = "@ID"`, singleWriter, fileSystem), before: registerVolume, see: both(placement, published), want: "«agent1 .+¦blocked»"},
	{field: "VolumeRequest.AccessMode", group: csiVolume(`access_mode = "«multi-node-multi-writer¦single-node-writer»"`, fileSystem), before: registerVolume, see: published, want: ".*«MULTI_NODE_MULTI_WRITER¦SINGLE_NODE_WRITER».*"},
	{field: "VolumeRequest.AttachmentMode", group: csiVolume(singleWriter, `attachment_mode = "«block-device¦file-system»"`), before: registerVolume, see: published, want: `.*"«block¦mount»".*`},
	{field: "CSIMountOptions.FSType", group: csiVolume(singleWriter, fileSystem, `mount_options { fs_type = "«xfs¦ext4»" }`), before: registerVolume, see: published, want: `.*"«xfs¦ext4»".*`},
	{field: "CSIMountOptions.MountFlags", group: csiVolume(singleWriter, fileSystem, `mount_options { mount_flags = ["«noatime¦nodev»"] }`), before: registerVolume, see: published, want: `.*"«noatime¦nodev»".*`},

	{field: "TaskCSIPluginConfig.ID", task: block("csi_plugin", `id = "@ID«-one¦-two»"`, `type = "node"`), config: servesCSI, see: plugins, want: "@ID«-one¦-two»: 0 controllers, 1 nodes"},
	{field: "TaskCSIPluginConfig.Type", task: block("csi_plugin", `id = "@ID"`, `type = "«controller¦node»"`), config: servesCSI, see: plugins, want: "@ID: «1 controllers, 0¦0 controllers, 1» nodes"},
	{field: "TaskCSIPluginConfig.HealthTimeout", task: csiPlugin(`health_timeout = "«10ms¦1h»"`), group: neverRetried, see: statuses, want: "«failed¦running»"},
	{field: "TaskCSIPluginConfig.MountDir", driver: "exec", task: csiPlugin(`«mount_dir = "/socket"¦»`), script: `echo $CSI_ENDPOINT; grep -oE " /(socket|csi) " /proc/mounts`, see: logged, want: "unix:///«socket¦csi»/csi.sock /«socket¦csi»"},
	{field: "TaskCSIPluginConfig.StagePublishBaseDir", driver: "exec", task: csiPlugin(`«stage_publish_base_dir = "/stage"¦»`), script: `grep -oE " /(stage|local/csi) " /proc/mounts`, see: logged, want: "/«stage¦local/csi»"},
}

const (
	singleWriter = `access_mode = "single-node-writer"`
	fileSystem   = `attachment_mode = "file-system"`
	servesCSI    = "command = \"@PLUGIN\"\nargs = [\"serve\", \"@SETTINGS\"]"
)

func csiVolume(lines ...string) string {
	return block(`volume "v"`, append(lines, `type = "csi"`, `source = "@ID"`)...)
}

func csiPlugin(line string) string { return block("csi_plugin", line, `id = "@ID"`, `type = "node"`) }

// registerVolume makes a volume of the job's name.
func registerVolume(r *run) {
	_, err := r.API().CSIVolumes().Register(&api.CSIVolume{
		ID: r.id, Name: r.id, Namespace: api.DefaultNamespace, ExternalID: r.csi.Provision(r.id), PluginID: harness.CSIPluginID,
		RequestedCapabilities: []*api.CSIVolumeCapability{
			{AccessMode: api.CSIVolumeAccessModeSingleNodeWriter, AttachmentMode: api.CSIVolumeAttachmentModeFilesystem},
			{AccessMode: api.CSIVolumeAccessModeSingleNodeWriter, AttachmentMode: api.CSIVolumeAttachmentModeBlockDevice},
			{AccessMode: api.CSIVolumeAccessModeMultiNodeMultiWriter, AttachmentMode: api.CSIVolumeAttachmentModeFilesystem},
		},
	}, nil)
	must.NoError(r.t, err)
}

// published is the request with which the plugin was asked to mount the job's volume.
func published(r *run) string {
	for _, call := range r.csi.Journal().Begun("NodePublishVolume") {
		if strings.HasSuffix(call.Volume, r.id) {
			return call.Request
		}
	}
	return ""
}

// plugins counts the healthy copies of the plugins whose names begin with the job's.
func plugins(r *run) (text string) {
	all, _, _ := r.API().CSIPlugins().List(nil)
	for _, plugin := range all {
		if strings.HasPrefix(plugin.ID, r.id) {
			text += fmt.Sprintf("%s: %d controllers, %d nodes", plugin.ID, plugin.ControllersHealthy, plugin.NodesHealthy)
		}
	}
	return text
}
