package sim

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

const (
	episodeCount = 5
	// pacedDrain leaves a drain time to move its instances one by one.
	pacedDrain = time.Minute
)

// playRollouts has few faults, since each excuses much of what an operator is promised.
// Its episodes are operations that overlap, or that meet one fault.
func (h *history) playRollouts() {
	d := h.dice
	var jobs []*job
	for i := range pick(d, 1, 2, 2) {
		jobs = append(jobs, drawJob(d, i, false))
	}
	h.build(pick(d, 1, 1, 1, 1, 3), nil, jobs)
	h.durations, h.victims = []time.Duration{sec, 4 * sec, 10 * sec, 25 * sec, 25 * sec, 45 * sec}, h.machines

	episodes := []func(*job){
		h.update, h.update, h.updateTwice, h.updateTwice, h.keepCanariesWaiting, h.drainAndChange, h.drainAndChange,
		h.startDuringOutage, h.goBack, h.interruptUpdate, h.interruptUpdate, h.loseNode, h.failAfterPromotion, func(*job) { h.changeJob() },
	}
	for range episodeCount {
		pick(d, episodes...)(pick(d, jobs...))
		h.pass(pick(d, 0, 3*sec, 15*sec, 15*sec, 35*sec))
	}
}

// aMoment passes less time than a step of a rollout takes, or about as much.
func (h *history) aMoment() { h.pass(pick(h.dice, 0, 30*ms, 300*ms, sec, 3*sec, 6*sec)) }

func (h *history) update(j *job) {
	h.deployAny(j)
	h.pass(pick(h.dice, 5*sec, 10*sec))
	h.operator.promote(j)
}

// failAfterPromotion has the checks fail from the promotion until past the progress deadline.
func (h *history) failAfterPromotion(j *job) {
	h.operator.deploy(j)
	h.pass(8 * sec)
	h.operator.promote(j)
	h.failChecks(h.machines...)
	h.mendAll()
}

func (h *history) updateTwice(j *job) {
	h.deployAny(j)
	h.aMoment()
	h.update(j)
}

// keepCanariesWaiting disturbs a deployment after its progress deadline.
func (h *history) keepCanariesWaiting(j *job) {
	h.operator.deploy(j)
	if j.Manual {
		h.pass(50 * sec)
	}
	h.aMoment()
	h.operator.replace(j, newest)
}

func (h *history) drain(deadline time.Duration, machines ...*machine) {
	for _, m := range machines {
		h.operator.drain(m, &api.DrainSpec{Deadline: deadline})
	}
}

func (h *history) open(machines ...*machine) {
	for _, m := range machines {
		h.operator.drain(m, nil)
	}
}

// someMachines leaves at least one out.
func (h *history) someMachines() []*machine {
	spared := h.dice.below(machineCount)
	return slices.Delete(slices.Clone(h.machines), spared, spared+1)[:pick(h.dice, 1, 2, 2)]
}

func (h *history) drainAndChange(j *job) {
	d, drained := h.dice, h.someMachines()
	if d.oneIn(2) {
		h.deployAny(j)
		h.aMoment()
	}
	h.drain(pick(d, -1, 5*sec, pacedDrain, pacedDrain), drained...)
	h.pass(pick(d, sec, 6*sec, 25*sec, 25*sec))
	if d.oneIn(3) {
		h.deployAny(j)
	} else {
		h.operator.scale(j, min(pick(d, 1, 1, 2, 3), j.mostAllocs()))
	}
	h.pass(pick(d, sec, 10*sec))
	h.open(drained...)
}

// startDuringOutage has instances miss their deadline, recover, and then be drained.
func (h *history) startDuringOutage(j *job) {
	h.operator.stop(j, false)
	h.failChecks(h.machines...)
	h.operator.deploy(j)
	h.mendAll()
	h.pass(aftermath + sec)
	drained := h.someMachines()
	h.drain(pacedDrain, drained...)
	h.pass(15 * sec)
	h.open(drained...)
}

func (h *history) goBack(j *job) {
	saved := h.operator.save()
	if h.dice.oneIn(3) {
		h.changeJob()
	} else {
		h.operator.deploy(j)
	}
	h.pass(pick(h.dice, sec, 6*sec, 20*sec))
	h.restore(saved)
}

// interruptUpdate lets a rollout meet an agent that is back at once, which excuses nothing, or one small fault.
func (h *history) interruptUpdate(j *job) {
	h.update(j)
	h.aMoment()
	switch m := pick(h.dice, h.machines...); h.dice.below(6) {
	case 0:
		s := h.pickServer()
		h.note("fault", "restart %s", s.name)
		s.crash()
		s.start()
	case 1:
		h.note("fault", "restart %s", m.name)
		defer h.begin(&m.blinded)()
		m.crash()
		m.start()
	case 2, 3:
		h.reboot(m)
	case 4:
		for range 3 {
			h.failChecks(m)
			h.aMoment()
		}
	default:
		h.crashTask(m, h.dice.below(100))
	}
}

func (h *history) loseNode(j *job) {
	if h.dice.oneIn(2) {
		h.deployAny(j)
		h.aMoment()
	}
	h.cutOff(pick(h.dice, h.machines...))
}

// reboot is over within the node's lease, so it uses up no tries.
func (h *history) reboot(m *machine) {
	h.note("fault", "reboot %s", m.name)
	defer h.begin(&h.faults, &m.blinded)()
	m.powerOff()
	m.start()
}

func (h *history) cutOff(m *machine) {
	inTouch := func() { h.locked(func() { m.cutOffAt = time.Time{} }) }
	h.locked(func() {
		if !m.silenced.since(time.Now().Add(-aftermath)) {
			m.cutOffAt = time.Now()
		}
	})
	h.fault("cut "+m.name+" off", inTouch, h.network.disturb(trouble{from: m.name, to: anyHost, cut: true}), h.silence(m.name))
}
