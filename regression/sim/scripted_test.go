package sim

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Each test here is a history that once broke an invariant, cut down to its cause.

func scripted(t *testing.T, play func(*history)) {
	if trace, err := runHistory(t.Context(), playIfChild(t, play), t.Name(), 1); err != nil {
		t.Errorf("%v\n%s", err, trace)
	} else if *showTrace {
		t.Log(trace)
	}
}

func TestNoMountBuildsOnOneFromBeforeADetach(t *testing.T) {
	scripted(t, func(h *history) {
		web := &job{Name: "web", Type: api.JobTypeService, Count: maxCount, Storage: "disk", Volume: sharedVolume}
		plugin := &job{Name: "plugin", Type: api.JobTypeSystem, Count: 1, Plugin: api.CSIPluginTypeMonolith, LostAfter: 90 * sec}
		h.build(1, []*job{plugin}, []*job{web})
		m := h.busiestMachine()[0]
		// The lost task cannot be stopped, so its mount is still there when the volume comes back.
		defer h.begin(&m.silenced, &m.blinded)()
		defer h.set(&m.driverHung)()
		heal := h.network.disturb(trouble{from: m.name, to: anyHost, cut: true})
		h.pass(30 * sec)
		heal()
		h.pass(15 * sec)
		h.operator.deploy(web)
		h.pass(20 * sec)
	})
}

// alone builds a cluster of one server for one job, and lets it become steady.
func (h *history) alone(j job) *job {
	j.Name, j.Type = "job", cmp.Or(j.Type, api.JobTypeService)
	h.build(1, nil, []*job{&j})
	h.pass(steadyAfter + sec)
	return &j
}

// machineOf returns the machine that runs an index of the only job.
func (h *history) machineOf(index string) (m *machine) {
	h.locked(func() {
		m = h.processes(func(p *process) bool { return p.runs() && p.Env["NOMAD_ALLOC_INDEX"] == index })[0].machine
	})
	return m
}

func TestStickyDataOutlivesAVersionThatNeverStarted(t *testing.T) {
	scripted(t, func(h *history) {
		web := h.alone(job{Count: 1, Parallel: 1, Sticky: true, Stubborn: true})
		h.operator.deploy(web)
		h.pass(sec)
		h.operator.deploy(web)
	})
}

func TestACanaryCanBeReplacedPastTheProgressDeadline(t *testing.T) {
	scripted(t, func(h *history) {
		h.keepCanariesWaiting(h.alone(job{Count: 1, Parallel: 1, Canary: 1, Manual: true, AutoRevert: true}))
	})
}

func TestADrainPacesInstancesThatBecameHealthyLate(t *testing.T) {
	scripted(t, func(h *history) {
		web := h.alone(job{Count: maxCount, Parallel: 1, Checks: true, Distinct: true})
		h.durations = []time.Duration{25 * sec}
		h.operator.stop(web, false)
		h.failChecks(h.machines...)
		h.operator.deploy(web)
		h.pass(26*sec + aftermath)
		h.drain(15*sec, h.machines...)
	})
}

func TestAnUpdateWaitsForAnInstanceThatHasNoNode(t *testing.T) {
	scripted(t, func(h *history) {
		web := h.alone(job{Count: maxCount, Parallel: 1, Distinct: true, Stubborn: true})
		h.operator.deploy(web)
		h.pass(sec)
		var leaving *machine
		h.locked(func() { leaving = h.processes(func(p *process) bool { return !p.askedToEnd.IsZero() })[0].machine })
		h.drain(pacedDrain, leaving)
		h.pass(10 * sec)
	})
}

func TestCollectingGarbageSparesADiskThatIsOnItsWay(t *testing.T) {
	scripted(t, func(h *history) {
		h.alone(job{Count: 1, Parallel: 1, Sticky: true, Migrate: true})
		h.drain(pacedDrain, h.machineOf("0"))
		for range 100 {
			h.operator.collectGarbage()
			h.pass(5 * ms)
		}
	})
}

func TestADiskThatComesBackIsNotMistakenForItsOldCopy(t *testing.T) {
	scripted(t, func(h *history) {
		h.alone(job{Count: 1, Parallel: 1, Sticky: true, Migrate: true, Tries: 2})
		first := h.machineOf("0")
		h.crashTask(first, 0)
		h.pass(sec)
		h.drain(pacedDrain, first)
		h.pass(10 * sec)
		// The node learns from one set of assignments that the failed allocation is collected, and that its heir's heir has come.
		first.crash()
		h.operator.collectGarbage()
		h.open(first)
		h.drain(pacedDrain, slices.DeleteFunc(slices.Clone(h.machines), func(m *machine) bool { return m == first })...)
		h.pass(2 * sec)
		first.start()
	})
}

func TestASystemJobIsUpdatedWhereItFits(t *testing.T) {
	scripted(t, func(h *history) {
		h.operator.deployWith(h.alone(job{Type: api.JobTypeSystem, Count: 1, Parallel: 1, AutoRevert: true}), "", true)
	})
}

func TestARevertNeedsNoPromotion(t *testing.T) {
	scripted(t, func(h *history) {
		web := h.alone(job{Count: 2, Parallel: 1, Canary: 1, Manual: true, AutoRevert: true, Checks: true})
		h.durations = []time.Duration{42 * sec}
		h.failAfterPromotion(web)
	})
}

func TestScalingDownKeepsTheInstanceThatServes(t *testing.T) {
	scripted(t, func(h *history) {
		web := h.alone(job{Count: maxCount, Parallel: 1, Distinct: true})
		h.drain(pacedDrain, h.machineOf("0"))
		h.pass(steadyAfter + 3*sec)
		h.operator.scale(web, 1)
		h.pass(5 * sec)
	})
}

func TestLifecycleTasksShareTheirRoom(t *testing.T) {
	scripted(t, func(h *history) {
		h.operator.deploy(h.alone(job{Count: 1, Parallel: 1, Large: true, Prestart: true, Poststop: true}))
	})
}

func TestAVersionThatMayNotBeRetriedFailsAtOnce(t *testing.T) {
	scripted(t, func(h *history) {
		h.operator.deployWith(h.alone(job{Count: 1, Parallel: 1, Tries: 1, Checks: true, AutoRevert: true}), crashes, false)
	})
}

func TestWorkThatMayNotBeRetriedGetsNoStandIn(t *testing.T) {
	scripted(t, func(h *history) {
		h.alone(job{Count: 1, Parallel: 1, Tries: 1, LostAfter: 90 * sec})
		h.durations = []time.Duration{30 * sec}
		h.cutOff(h.machineOf("0"))
	})
}

func TestACutOffClientStopsItsTaskBeforeTheReplacementStarts(t *testing.T) {
	scripted(t, func(h *history) {
		h.alone(job{Count: 1, Parallel: 1, StopAfter: 10 * sec, ShutdownDelay: 20 * sec, Stubborn: true})
		h.durations = []time.Duration{time.Minute}
		h.cutOff(h.machineOf("0"))
	})
}

func TestAForcedDrainDoesNotRepeatBatchWork(t *testing.T) {
	scripted(t, func(h *history) {
		h.operator.deploy(h.alone(job{Type: api.JobTypeBatch, Count: 1, Tries: 1}))
		h.pass(5 * sec)
		h.drain(-1, h.machineOf("0"))
	})
}

func TestARebootCostsNoTry(t *testing.T) {
	scripted(t, func(h *history) {
		h.alone(job{Count: 1, Parallel: 1, Tries: 1})
		h.reboot(h.machineOf("0"))
	})
}

func TestARestoreBringsTheOldVersionBack(t *testing.T) {
	scripted(t, func(h *history) {
		web := h.alone(job{Count: 2, Parallel: 1, Tries: 1})
		saved := h.operator.save()
		h.operator.deploy(web)
		h.pass(10 * sec)
		h.restore(saved)
	})
}

func TestOldVersionsOfABatchJobAreCollected(t *testing.T) {
	scripted(t, func(h *history) {
		h.operator.deploy(h.alone(job{Type: api.JobTypeBatch, Count: 1}))
	})
}

func TestWorkThatFinishesDuringADrainIsNotRepeated(t *testing.T) {
	scripted(t, func(h *history) {
		h.operator.deploy(h.alone(job{Type: api.JobTypeBatch, Count: 1, ShutdownDelay: 20 * sec}))
		h.pass(10 * sec)
		h.drain(-1, h.machineOf("0"))
	})
}

func TestACutOffClientEndsItsPoststopTaskBeforeTheReplacementStarts(t *testing.T) {
	scripted(t, func(h *history) {
		h.alone(job{Count: 1, Parallel: 1, StopAfter: 10 * sec, Poststop: true, SlowPoststop: true})
		h.durations = []time.Duration{90 * sec}
		h.cutOff(h.machineOf("0"))
	})
}
