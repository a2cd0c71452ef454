//go:build regression

package regression

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/csiplugin/shared"
	"github.com/drover/drover/regression/harness"
)

const (
	// consumerLinger is how long the consumer needs between its signal and its last write.
	consumerLinger = 4 * time.Second

	firstNode, secondNode = "client1", "client2"
	preferFirstNode       = "affinity {\n attribute = \"${node.unique.name}\"\n value = \"client1\"\n weight = 100\n}\n"
)

// storageCase is one server and two clients. Both run the node plugin, and the
// first also runs the controller and the job "app", which uses a single-node volume.
type storageCase struct {
	linger, killTimeout time.Duration
	clientConfig        string

	*harness.Cluster
	t             *testing.T
	csi           *harness.CSI
	nodeID, alloc string
}

func (s storageCase) start(t *testing.T) storageCase {
	t.Parallel()
	harness.RequireRoot(t)
	s.t = t
	s.Cluster = harness.Start(t, harness.Layout{
		Servers: 1, Clients: 2, ClientConfig: harness.CSIClientConfig() + s.clientConfig,
		// No node is meant to be lost, however loaded the machine.
		ServerConfig: `server { heartbeat_grace = "5m" }`,
	})
	s.csi, s.nodeID = s.CSI(), s.Agent(firstNode).AwaitNode(api.NodeStatusReady).ID
	s.Submit(s.csi.Job(harness.CSISettings{Type: "node"}, ""))
	s.Submit(s.csi.Job(harness.CSISettings{Type: "controller"}, preferFirstNode))
	s.csi.AwaitHealthy(1, 2)
	s.MustRun("volume", "create", s.csi.VolumeFile("db", "single-node-writer", ""))
	s.Submit(fmt.Sprintf(`job "app" {
		group "app" {
			update { min_healthy_time = "10ms" }
			%s
			task "app" {
				kill_timeout = %q
				%s
			}
		}
	}`, preferFirstNode+harness.CSIVolumeBlock("db", "single-node-writer", ""),
		cmp.Or(s.killTimeout, 30*time.Second), s.csi.Consumer(cmp.Or(s.linger, consumerLinger))))

	s.Await("the consumer's first write", func() bool { return len(s.csi.Writers("db", shared.Started)) > 0 })
	for _, job := range []string{"csi-controller", "app"} {
		running := s.AwaitAllocs(1, job, api.AllocClientStatusRunning)[0]
		must.Eq(t, s.nodeID, running.NodeID)
		s.alloc = running.ID
	}
	must.Len(t, 2, s.csi.Mounts(s.Agent(firstNode)))
	must.SliceEmpty(t, s.stops())
	return s
}

func (s storageCase) drain(flags ...string) {
	s.MustRun(slices.Concat([]string{"node", "drain", "-enable", "-yes", "-detach"}, flags, []string{s.nodeID})...)
}

func (s storageCase) awaitDrained() {
	s.Await("the end of the drain", func() bool { return !s.Agent(firstNode).AwaitNode(api.NodeStatusReady).Drain })
}

// stops returns the signals that the first node's plugins have had.
func (s storageCase) stops() harness.CSIJournal {
	return s.csi.Journal().Begun(shared.Signalled).Where(func(c harness.CSICall) bool { return c.Host == firstNode })
}

// judgeOrder waits until so many of the first node's plugins are signalled, and
// looks at what had happened by the first of those signals.
func (s storageCase) judgeOrder(plugins int) {
	s.Await("a signal to a plugin", func() bool { return len(s.stops()) > 0 })
	first := s.stops()[0]
	if slices.Contains(first.Consumers, s.alloc) {
		reproduced(s.t, "the %s plugin was signalled while its consumer ran", first.Type)
	}
	before := s.csi.Journal().Where(func(c harness.CSICall) bool { return c.Time.Before(first.Time) })
	steps := before.Steps(firstNode)
	if !slices.Contains(steps, "ControllerUnpublishVolume") {
		reproduced(s.t, "the %s plugin was signalled before the volume was detached, after %s", first.Type, steps[len(steps)-1])
	}
	must.Eq(s.t, []string{
		"ControllerPublishVolume", "NodeStageVolume", "NodePublishVolume",
		"NodeUnpublishVolume", "NodeUnstageVolume", "ControllerUnpublishVolume",
	}, steps)
	must.SliceNotContains(s.t, before.Begun("NodeUnpublishVolume")[0].Consumers, s.alloc)
	must.SliceEmpty(s.t, s.csi.Mounts(s.Agent(firstNode)))
	must.MapNotContainsKey(s.t, s.volume().WriteAllocs, s.alloc)
	s.Await("a signal to each plugin", func() bool { return len(s.stops()) == plugins })
}

func (s storageCase) volume() *api.CSIVolume {
	volume, _, err := s.API().CSIVolumes().Info("db", nil)
	must.NoError(s.t, err)
	return volume
}

func (s storageCase) judgeLastWrite() {
	must.Eq(s.t, []string{s.alloc}, s.csi.Writers("db", shared.LastWrite))
}

func (s storageCase) awaitReplacement() {
	s.Await("the replacement's first write", func() bool { return len(s.csi.Writers("db", shared.Started)) == 2 })
}

// judgeDrain is all that a drain must do, for a consumer that exits by itself.
func (s storageCase) judgeDrain(plugins int) {
	s.judgeOrder(plugins)
	s.judgeLastWrite()
	s.awaitDrained()
	for _, stop := range s.stops() {
		_, alive := harness.FindProcess(stop.PID)
		must.False(s.t, alive)
	}
	s.awaitReplacement()
	must.Len(s.t, 2, s.csi.Mounts(s.Agent(secondNode)))
}

// Upstream wins this race as long as unmounting is quick.
func TestCSINormalDrain(t *testing.T) {
	shownBy(t)
	s := storageCase{}.start(t)
	s.drain()
	s.judgeDrain(2)
}

func TestCSIForcedDrain(t *testing.T) {
	s := storageCase{}.start(t)
	s.drain("-force")
	s.judgeDrain(2)
}

func TestCSIDrainWithNegativeDeadline(t *testing.T) {
	s := storageCase{}.start(t)
	_, err := s.API().Nodes().UpdateDrain(s.nodeID, &api.DrainSpec{Deadline: -1}, false, nil)
	must.NoError(t, err)
	s.judgeDrain(2)
}

func TestCSIDrainWithShortDeadline(t *testing.T) {
	s := storageCase{}.start(t)
	s.drain("-deadline", "1s")
	s.judgeDrain(2)
}

func TestCSIDrainIgnoringSystemJobs(t *testing.T) {
	s := storageCase{}.start(t)
	s.drain("-force", "-ignore-system")
	s.judgeDrain(1)
	must.Len(t, 1, s.stops())
	must.Eq(t, "controller", s.stops()[0].Type)
}

func TestCSIDrainWithSlowUnmount(t *testing.T) {
	s := storageCase{linger: time.Millisecond}.start(t)
	s.csi.Break("NodeUnpublishVolume", harness.CSIFault{Delay: 3 * time.Second})
	s.drain()
	s.judgeDrain(2)
}

func TestCSIDrainWithConsumerThatMustBeKilled(t *testing.T) {
	s := storageCase{linger: never, killTimeout: consumerLinger}.start(t)
	asked := time.Now()
	s.drain("-force")
	s.judgeOrder(2)
	must.Eq(t, []string{s.alloc}, s.csi.Writers("db", shared.Signalled))
	must.GreaterEq(t, consumerLinger, s.csi.Journal().Begun("NodeUnpublishVolume")[0].Time.Sub(asked))
	s.awaitDrained()
	s.awaitReplacement()
}

func TestCSIPluginsAndConsumerStoppedAtOnce(t *testing.T) {
	s := storageCase{}.start(t)
	stop := s.Spawn("job", "stop", "-yes", "csi-node", "csi-controller", "app")
	s.judgeOrder(2)
	s.judgeLastWrite()
	must.Eq(t, 0, stop.Wait().Code)

	s.MustRun("job", "start", "-detach", "csi-node")
	s.MustRun("job", "start", "-detach", "csi-controller")
	s.MustRun("job", "start", "-detach", "app")
	s.awaitReplacement()
}

func TestGuardCSIHungUnmountEndsAtBound(t *testing.T) {
	const grace = 3 * time.Second
	s := storageCase{linger: time.Millisecond, clientConfig: fmt.Sprintf("client { csi_unmount_grace = %q }", grace)}.start(t)
	s.csi.Break("NodeUnpublishVolume", harness.CSIFault{Hang: true})
	asked := time.Now()
	s.drain("-force")
	s.awaitDrained()
	must.Len(t, 2, s.stops())
	must.GreaterEq(t, grace, s.stops()[0].Time.Sub(asked))

	node, _, err := s.API().Nodes().Info(s.nodeID, nil)
	must.NoError(t, err)
	must.True(t, slices.ContainsFunc(node.Events, func(e *api.NodeEvent) bool {
		return strings.Contains(e.Message, "claim is kept") && strings.Contains(e.Message, shortID(s.alloc))
	}))
	must.MapContainsKey(t, s.volume().WriteAllocs, s.alloc)
	must.SliceEmpty(t, s.csi.Journal().Begun("ControllerUnpublishVolume"))
	must.Len(t, 1, s.csi.Writers("db", shared.Started))

	// Once the node has a plugin again, the volume is unmounted and handed on.
	s.csi.Mend("NodeUnpublishVolume")
	s.MustRun("node", "eligibility", "-enable", s.nodeID)
	s.awaitReplacement()
	must.SliceContains(t, s.csi.Journal().Steps(firstNode), "NodeUnstageVolume")
}

func TestGuardCSIStayingConsumerHoldsNoPlugin(t *testing.T) {
	s := storageCase{}.start(t)
	s.MustRun("job", "stop", "-yes", "csi-node", "csi-controller")
	must.Len(t, 2, s.stops())
	must.SliceEmpty(t, s.csi.Writers("db", shared.Signalled))
	must.MapContainsKey(t, s.volume().WriteAllocs, s.alloc)
}
