package csinode

import (
	"fmt"
	"testing"

	"github.com/drover/drover/regression/harness"
)

const pluginBlock = "csi_plugin {\nid = \"test\"\ntype = \"monolith\"\nmount_dir = \"/sockets\"\n%s\n}\n"

// drainWith runs a plugin and a consumer, drains their node by force, and judges the order.
func (s site) drainWith(pluginGroup, plugin, consumer string) {
	s.Submit(harness.OneTask("plugin", "service", pluginGroup, plugin))
	s.csi.AwaitHealthy(1, 1)
	s.createVolume(exclusive, "")
	s.Submit(harness.OneTask("app", "service", harness.CSIVolumeBlock("db", exclusive, ""), consumer))
	s.awaitStarts(1)
	s.MustRun("node", "drain", "-enable", "-force", "-yes", "-self")
	s.mustHaveStoppedLast()
}

// inContainer runs the test program in the engine's image, with more lines of config.
func (s site) inContainer(engine *harness.Engine, config string, args ...string) string {
	list := ""
	for _, arg := range args {
		list += fmt.Sprintf("%q, ", arg)
	}
	return fmt.Sprintf("driver = %q\nconfig {\nimage = %q\ncommand = \"/csiplugin\"\nargs = [%s]\nnetwork_mode = \"host\"\n%s\n}\n", engine.Driver, harness.Image, list, config)
}

func TestPluginAndConsumerInContainers(t *testing.T) {
	t.Parallel()
	engine := harness.Podman(t)
	s := newSite(t, harness.Layout{Combined: 1, Config: engine.Config("volumes { enabled = true }")})
	program := s.csi.Program + ":/csiplugin:ro"
	plugin := s.inContainer(engine, fmt.Sprintf("privileged = true\nvolumes = [%q, %q]", program, s.csi.Dir+":"+s.csi.Dir),
		"serve", s.csi.Argument(harness.CSISettings{Type: "monolith"}))
	consumer := s.inContainer(engine, fmt.Sprintf("volumes = [%q]", program), "consume", s.csi.Dir, "${NOMAD_ALLOC_ID}", "/data", "500ms")
	s.drainWith("", plugin+fmt.Sprintf(pluginBlock, ""), consumer+"volume_mount {\nvolume = \"data\"\ndestination = \"/data\"\n}")
	engine.AwaitClean()
}

func TestPluginInChroot(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	c := harness.New(t, harness.Layout{Combined: 1, ClientConfig: harness.CSIClientConfig()})
	s := site{c, t, c.CSI(), c.Server()}
	s.client.AddConfig(fmt.Sprintf(`client {
		options = { "user.denylist" = "daemon" }
		host_volume "storage" { path = %q }
	}
	plugin "exec" {
		config { allow_caps = ["all"] }
	}`, s.csi.Dir))
	s.client.Start()
	s.AwaitReady()
	plugin := fmt.Sprintf(`driver = "exec"
	user = "root"
	config {
		command = "/csibin/csiplugin"
		args    = ["serve", %q]
		cap_add = ["sys_admin"]
	}
	volume_mount {
		volume      = "storage"
		destination = %q
	}
	`+pluginBlock, s.csi.Argument(harness.CSISettings{Type: "monolith"}), s.csi.Dir, `stage_publish_base_dir = "/var/lib/mounts"`)
	s.drainWith("volume \"storage\" {\ntype = \"host\"\nsource = \"storage\"\n}", plugin, s.csi.Consumer(0))
}
