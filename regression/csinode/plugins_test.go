package csinode

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/csiplugin/shared"
	"github.com/drover/drover/regression/harness"
)

func TestNodeTellsOfItsPlugins(t *testing.T) {
	t.Parallel()
	c := harness.Durable(t)
	csi := c.CSI()
	task := func(kind string) string {
		return csi.Task(harness.CSISettings{Type: kind, Zone: "north", MaxVolumes: 7, Version: "2.1"})
	}
	c.Submit(harness.OneTask("both", "service", "task \"controller\" {\n"+task("controller")+"}", task("node")))
	csi.AwaitHealthy(1, 1)
	id := c.Server().AwaitNode(api.NodeStatusReady).ID
	node, _, err := c.API().Nodes().Info(id, nil)
	must.NoError(t, err)
	must.Eq(t, &api.CSINodeInfo{
		ID: c.Server().Name, MaxVolumes: 7, AccessibleTopology: &api.CSITopology{Segments: map[string]string{"zone": "north"}},
		RequiresNodeStageVolume: true, SupportsExpand: true,
	}, node.CSINodePlugins[harness.CSIPluginID].NodeInfo)
	controller := node.CSIControllerPlugins[harness.CSIPluginID]
	must.True(t, controller.RequiresTopologies && controller.ControllerInfo.SupportsAttachDetach && !controller.ControllerInfo.SupportsGetCapacity)

	c.MustRun("job", "stop", "both")
	c.Await("the node to forget its plugins", func() bool {
		node, _, err := c.API().Nodes().Info(id, nil)
		return err == nil && len(node.CSINodePlugins)+len(node.CSIControllerPlugins) == 0
	})
}

func TestPluginThatNeverAnswersFails(t *testing.T) {
	t.Parallel()
	s := site{Cluster: harness.Durable(t), t: t}
	s.Submit(harness.OneTask("mute", "service", "", s.Probe(harness.Probe{Name: "mute"})+"csi_plugin {\nid = \"mute\"\ntype = \"node\"\nhealth_timeout = \"300ms\"\n}"))
	events := s.failure("mute")
	must.StrContains(t, events, `CSI plugin "mute" was not healthy within its health_timeout of 300ms`)
	must.StrContains(t, events, "csi.sock: no such file")
}

func TestLongStateDirectory(t *testing.T) {
	t.Parallel()
	for name, length := range map[string]int{"shortened": 75, "refused": 90} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := site{Cluster: harness.New(t, harness.Layout{Combined: 1}), t: t}
			agent := s.Server()
			agent.AddConfig(fmt.Sprintf("client { state_dir = %q }", filepath.Join(agent.Dir, strings.Repeat("s", length-len(agent.Dir)-1))))
			agent.Start()
			s.AwaitReady()
			csi := s.CSI()
			s.Submit(harness.OneTask("plugin", "service", "", csi.Task(harness.CSISettings{Type: "monolith"})))
			if name == "refused" {
				must.StrContains(t, s.failure("plugin"), "longer than 107 bytes")
			} else {
				csi.AwaitHealthy(1, 1)
			}
		})
	}
}

func TestUpgradeUnderConsumer(t *testing.T) {
	settings := harness.CSISettings{Type: "monolith", Durable: true, Version: "1"}
	s := withVolume(t, settings, exclusive)
	s.consume("app", exclusive, "")
	alloc := s.awaitStarts(1)
	awaitVersion := func() {
		s.Await("version "+settings.Version, func() bool {
			plugin, _, err := s.API().CSIPlugins().Info(harness.CSIPluginID, nil)
			if err != nil || plugin.NodesHealthy != 1 {
				return false
			}
			started := s.csi.Journal().Begun(shared.Started)
			return started[len(started)-1].Version == settings.Version
		})
	}

	// First in turn, and then with two allocations at once.
	settings.Version = "2"
	s.Submit(s.csi.Job(settings, ""))
	awaitVersion()
	settings.Version = "3"
	s.Submit(harness.OneTask("successor", "service", "", s.csi.Task(settings)))
	awaitVersion()
	s.MustRun("job", "stop", "csi-monolith")
	s.csi.AwaitHealthy(1, 1)
	must.SliceEmpty(t, s.csi.Writers("db", shared.Signalled))

	s.MustRun("job", "stop", "app")
	must.Eq(t, []string{alloc}, s.csi.Writers("db", shared.LastWrite))
	must.Eq(t, "3", s.awaitCall("NodeUnstageVolume").Version)
	s.mustBeFree()
}

func TestMissingPluginMeansRetry(t *testing.T) {
	s := withVolume(t, harness.CSISettings{Durable: true}, exclusive)
	s.consume("app", exclusive, "")
	alloc := s.awaitStarts(1)
	s.MustRun("job", "stop", "csi-node")
	// A mount that has outlived its plugin needs none for a restart.
	s.MustRun("alloc", "restart", alloc)
	s.awaitStarts(2)
	stop := s.Spawn("job", "stop", "app")
	stop.AwaitOutput(`a healthy CSI plugin "test" on this node`)
	must.SliceEmpty(t, s.csi.Journal().Begun("ControllerUnpublishVolume"))
	s.MustRun("job", "start", "-detach", "csi-node")
	must.Eq(t, 0, stop.Wait().Code)
	must.Eq(t, steps, s.csi.Journal().Steps(s.client.Name))
}

func TestHoldSurvivesClientCrash(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Layout{Servers: 1, Clients: 1})
	s.csi.Deploy(harness.CSISettings{Type: "monolith"})
	s.createVolume(exclusive, "")
	s.consume("app", exclusive, "")
	s.awaitStarts(1)
	s.csi.Break("NodeUnpublishVolume", harness.CSIFault{Hang: true})
	stop := s.Spawn("job", "stop", "app", "csi-monolith")
	stop.AwaitOutput("to release its volumes")
	s.client.Restart()
	s.csi.Mend("NodeUnpublishVolume")
	must.Eq(t, 0, stop.Wait().Code)
	s.mustHaveStoppedLast()
}

// mustHaveStoppedLast checks the whole life of a volume, and that no plugin was signalled before its end.
func (s site) mustHaveStoppedLast() {
	s.t.Helper()
	signalled := s.awaitCall(shared.Signalled).Time
	before := s.csi.Journal().Where(func(c harness.CSICall) bool { return c.Time.Before(signalled) })
	must.Eq(s.t, steps, before.Steps(s.client.Name))
	must.Len(s.t, 1, s.csi.Writers("db", shared.LastWrite))
	must.SliceEmpty(s.t, s.csi.Mounts(s.client))
}
