package csinode

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/csiplugin/shared"
	"github.com/drover/drover/regression/harness"
)

// crashAtEachStep takes a volume through its life, and has crash kill something
// in the middle of every call, before or after the plugin has done its work.
func crashAtEachStep(t *testing.T, layout harness.Layout, at []string, crash func(site, harness.CSICall)) {
	t.Parallel()
	for name, fault := range map[string]harness.CSIFault{"before": {Hang: true}, "after": {HangAfter: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, layout)
			s.csi.Deploy(harness.CSISettings{})
			s.createVolume(exclusive, "")
			for _, step := range at {
				s.csi.Break(step, fault)
			}
			crashIn := func(some []string) {
				for _, step := range some {
					if slices.Contains(at, step) {
						call := s.awaitCall(step)
						time.Sleep(20 * time.Millisecond) // for the work, where it comes first
						crash(s, call)
						s.csi.Mend(step)
					}
				}
			}

			s.consume("app", exclusive, "")
			crashIn(steps[:3])
			alloc := s.awaitStarts(1)
			must.Len(t, 2, s.csi.Mounts(s.client))
			s.MustRun("job", "stop", "-detach", "app")
			crashIn(steps[3:])
			s.AwaitAllocs(1, "app", "complete")

			must.Eq(t, []string{alloc}, s.csi.Writers("db", shared.Started))
			must.Eq(t, []string{alloc}, s.csi.Writers("db", shared.LastWrite))
			s.mustBeFree()
			// Steps may be repeated, but none is left out and nothing is mounted again.
			done := s.csi.Journal().Steps(s.client.Name)
			turn := slices.Index(done, steps[3])
			must.SliceContainsSubset(t, steps[:3], done[:turn])
			must.SliceContainsSubset(t, steps[3:], done[turn:])
			must.SliceContainsSubset(t, done, steps)
			must.Eq(t, steps[4:], done[len(done)-2:])
			// The storage refuses this for a volume that is attached.
			s.MustRun("volume", "delete", "db")
		})
	}
}

func TestClientCrashes(t *testing.T) {
	crashAtEachStep(t, harness.Layout{Servers: 1, Clients: 1}, steps, func(s site, _ harness.CSICall) { s.client.Restart() })
}

func TestLeaderCrashes(t *testing.T) {
	crashAtEachStep(t, harness.Layout{Servers: 3, Clients: 1}, []string{steps[0], steps[4], steps[5]}, func(s site, _ harness.CSICall) {
		s.Leader().Restart()
		s.AwaitReady()
	})
}

func TestPluginCrashes(t *testing.T) {
	crashAtEachStep(t, harness.Layout{Combined: 1}, steps, func(s site, call harness.CSICall) { s.kill(call.PID) })
}

func (s site) kill(pid int) {
	must.NoError(s.t, syscall.Kill(pid, syscall.SIGKILL))
	s.Await("the plugin's end", func() bool {
		_, alive := harness.FindProcess(pid)
		return !alive
	})
}

func TestRestartMendsMountThatDiedWithPlugin(t *testing.T) {
	s := withVolume(t, harness.CSISettings{Type: "monolith"}, exclusive)
	s.consume("app", exclusive, "")
	alloc := s.awaitStarts(1)
	s.AwaitAllocs(1, "app", "running")
	s.kill(s.awaitCall("NodeStageVolume").PID)
	s.MustRun("alloc", "restart", alloc)
	must.Eq(t, alloc, s.awaitStarts(2))
	must.SliceEmpty(t, s.csi.Writers("db", shared.LastWrite))
	s.MustRun("job", "stop", "app")
	s.mustBeFree()
}

func TestVolumeIsMountedAgainAfterReboot(t *testing.T) {
	t.Parallel()
	s := newSite(t, harness.Layout{Servers: 1, Clients: 1})
	s.csi.Deploy(harness.CSISettings{Type: "monolith", Durable: true})
	s.createVolume(exclusive, "")
	job := harness.OneTask("app", "service", harness.CSIVolumeBlock("db", exclusive, ""), "restart {\nattempts = 1\ndelay = \"10ms\"\n}\n"+s.csi.Consumer(0))
	s.Submit(job)
	alloc := s.awaitStarts(1)
	s.client.PowerOff()
	for _, point := range s.csi.Mounts(s.client) {
		must.NoError(t, syscall.Unmount(point, 0))
	}
	s.client.Start()
	must.Eq(t, alloc, s.awaitStarts(2))
}
