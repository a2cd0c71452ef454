package sim

import (
	"cmp"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
)

const (
	machineCount = 3
	stepCount    = 25
	// virtualTimeLimit is more than all the waits of a history together.
	virtualTimeLimit = 45 * time.Minute
)

// history draws its steps from the seed alone. The cluster decides only who is meant, say by "the leader".
type history struct {
	*world
	seed uint64
	dice dice
	// Histories differ in how long their faults last, and in where they strike.
	durations []time.Duration
	victims   []*machine
	// mends ends the faults that are in force, the soonest first.
	mends []mend
}

type mend struct {
	at time.Time
	do func()
}

// simulate runs in a bubble of testing/synctest, and returns if no invariant broke.
func simulate(seed uint64, dir string, play func(*history)) {
	w := &world{dir: dir, began: time.Now(), noise: newDice(seed, 1), volumes: map[string]*volume{}, ledger: newLedger(), changed: make(chan struct{})}
	w.records = map[string]*record{}
	w.network = &network{noise: w.noise, listeners: map[string]*listener{}}
	w.operator = &operator{w: w, requests: make(chan request, 1000), releases: map[*job]int{}}
	time.AfterFunc(virtualTimeLimit, func() {
		_ = pprof.Lookup("goroutine").WriteTo(os.Stdout, 1)
		w.locked(func() { w.broke(agentsKeepWell, "the history is stuck in one of the goroutines above") })
	})

	h := &history{world: w, seed: seed, dice: newDice(seed, 0)}
	play(h)
	h.mendAll()
	w.recover()
	w.checkGarbage()
	w.dismantle()
	w.note("end", "all invariants held")
}

func (h *history) playAtRandom() {
	if h.seed%2 == 1 {
		h.playStorm()
	} else {
		h.playRollouts()
	}
}

// playStorm piles faults and requests on each other.
func (h *history) playStorm() {
	w, servers, plugins := h.world, pick(h.dice, 1, 3), drawPlugins(h.dice)
	var jobs []*job
	for i := range pick(h.dice, 2, 3) {
		jobs = append(jobs, drawJob(h.dice, i, len(plugins) > 0))
	}
	w.build(servers, plugins, jobs)

	h.durations = pick(h.dice, []time.Duration{0, sec, 4 * sec, 10 * sec, 18 * sec, 40 * sec}, []time.Duration{sec, 16 * sec, 20 * sec, 35 * sec, 70 * sec})
	h.victims = pick(h.dice, w.machines, w.machines, w.busiestMachine())
	kinds := []func(){h.changeJob, h.changeCluster, h.breakAgent, h.breakNetwork, h.breakMachine}
	// Some kinds of step come more often than in other histories.
	for range 4 {
		kinds = append(kinds, pick(h.dice, kinds...))
	}
	for step := range stepCount {
		h.pass(pick(h.dice, 0, 0, 3*ms, 30*ms, 300*ms, sec, 3*sec, 6*sec, 15*sec))
		pick(h.dice, append(kinds, h.changeJob)...)()
		if step%8 == 0 {
			w.locked(w.checkReplicas)
		}
	}
}

// build returns once the jobs run.
func (w *world) build(servers int, plugins, jobs []*job) {
	o := w.operator
	o.plugins, o.jobs = plugins, jobs
	for i := range servers {
		w.servers = append(w.servers, &server{w: w, name: fmt.Sprint("s", i)})
	}
	for i := range machineCount {
		w.machines = append(w.machines, newMachine(w, fmt.Sprint("n", i)))
	}
	w.machines[machineCount-1].memoryMB = smallMachineMB
	for _, j := range o.all() {
		w.records[j.Name] = newRecord(*j)
	}
	for _, s := range w.servers {
		s.start()
	}
	for _, m := range w.machines {
		m.start()
	}
	go o.work()
	go func() {
		for range time.Tick(5 * sec) {
			w.locked(w.checkExitsAreNoticed)
			w.locked(w.checkDeploymentsMoveOn)
		}
	}()
	for _, j := range o.all() {
		w.note("job", "%+v", *j)
		o.createVolumes(j)
		o.deploy(j)
	}
	w.await("the first jobs to run", 0, w.unsettled)
}

// busiestMachine returns the one with the most mounts, and then processes.
func (w *world) busiestMachine() []*machine {
	w.mu.Lock()
	defer w.mu.Unlock()
	return []*machine{slices.MaxFunc(w.machines, func(a, b *machine) int {
		return cmp.Or(len(a.mounts)-len(b.mounts), len(a.running())-len(b.running()))
	})}
}

// pass lets time go by, and ends the faults whose time is over.
func (h *history) pass(d time.Duration) {
	end := time.Now().Add(d)
	for len(h.mends) > 0 && !h.mends[0].at.After(end) {
		next := h.mends[0]
		h.mends = h.mends[1:]
		time.Sleep(time.Until(next.at))
		next.do()
	}
	time.Sleep(time.Until(end))
}

func (h *history) mendAll() {
	for len(h.mends) > 0 {
		h.pass(time.Until(h.mends[0].at))
	}
}

// later returns how long until do is called.
func (h *history) later(do func()) time.Duration {
	d := pick(h.dice, h.durations...)
	h.mends = append(h.mends, mend{time.Now().Add(d), do})
	slices.SortStableFunc(h.mends, func(a, b mend) int { return a.at.Compare(b.at) })
	return d
}

// fault is a disturbance that may also use up a job's tries.
func (h *history) fault(what string, ends ...func()) {
	h.locked(h.hurtAll)
	h.disturb(what, ends...)
}

// disturb traces a fault, and sets a time for its end.
func (h *history) disturb(what string, ends ...func()) {
	ends = append(ends, h.begin(&h.faults))
	h.note("fault", "%s, for %s", what, h.later(func() {
		h.note("mend", "%s", what)
		for _, end := range ends {
			end()
		}
	}))
}

func (h *history) changeJob() {
	o, d := h.operator, h.dice
	switch j := pick(d, o.jobs...); d.below(10) {
	case 0:
		o.stop(j, d.oneIn(2))
	case 1:
		o.stop(j, d.oneIn(2))
		o.deploy(j)
	case 2:
		// Another job takes over its port and volumes.
		o.stop(j, d.oneIn(2))
		j.Name += renamed
		o.deploy(j)
	case 3, 4:
		o.scale(j, d.below(j.mostAllocs()+1))
	case 5:
		o.replace(j, d.below(maxCount))
	case 6:
		h.deployAny(j)
	case 7:
		o.promote(j)
	default:
		o.deploy(j)
	}
}

// deployAny runs a release that may be flawed or heavy. Only checks show a service's flaw for sure.
func (h *history) deployAny(j *job) {
	bad, heavy := pick(h.dice, "", crashes, neverReady), h.dice.oneIn(2) && j.Type == api.JobTypeSystem
	if heavy || !j.Checks && (j.Type != api.JobTypeBatch || bad != crashes) {
		bad = ""
	}
	h.operator.deployWith(j, bad, heavy)
}

func (h *history) changeCluster() {
	o, d := h.operator, h.dice
	switch choice := d.below(6); {
	case choice == 0:
		o.collectGarbage()
	case choice == 1 && len(o.plugins) > 0:
		o.deploy(pick(d, o.plugins...))
	case choice == 2:
		// One `job stop` of everything, plugins first.
		for _, j := range o.all() {
			o.stop(j, false)
		}
		h.later(func() {
			for _, j := range o.all() {
				o.deploy(j)
			}
		})
	default:
		m := pick(d, h.machines...)
		o.drain(m, &api.DrainSpec{Deadline: pick(d, -1, 5*sec, 30*sec), IgnoreSystemJobs: d.oneIn(4)})
		if !d.oneIn(4) {
			h.later(func() { o.drain(m, nil) })
		}
	}
}

// silence notes that the servers may not hear a host's machine, or for a server any machine.
func (h *history) silence(host string) (end func()) {
	var affected []*spells
	for _, m := range h.machines {
		if m.name == host || host[0] == 's' {
			affected = append(affected, &m.silenced)
		}
	}
	return h.begin(affected...)
}

// pickServer prefers the leader.
func (h *history) pickServer() *server {
	s, wantLeader := pick(h.dice, h.servers...), h.dice.oneIn(2)
	if leader, _ := h.leader(); leader != nil && wantLeader {
		return leader
	}
	return s
}

func (h *history) breakAgent() {
	switch m := pick(h.dice, h.victims...); h.dice.below(5) {
	case 0, 1:
		s := h.pickServer()
		h.fault("kill "+s.name, s.start, h.silence(s.name))
		s.crash()
	case 2, 3:
		h.fault("kill "+m.name, m.start, h.begin(&m.silenced, &m.blinded))
		m.crash()
	default:
		h.fault("power off "+m.name, m.start, h.begin(&m.silenced, &m.blinded))
		m.powerOff()
	}
}

func (h *history) breakNetwork() {
	d := h.dice
	t := trouble{from: pick(d, pick(d, h.victims...).name, h.pickServer().name), to: pick(d, anyHost, anyHost, h.pickServer().name), oneWay: d.oneIn(4)}
	what := "cut"
	switch d.below(4) {
	case 0:
		t.delay = pick(d, 200*ms, 2*sec, 6*sec)
		what = fmt.Sprint("delay by up to ", t.delay)
	case 1:
		t.loseOneIn = pick(d, 3, 10)
		what = fmt.Sprintf("lose 1 in %d", t.loseOneIn)
	default:
		t.cut = true
	}
	h.fault(fmt.Sprintf("%s from %s to %s, one way %t", what, t.from, t.to, t.oneWay), h.network.disturb(t), h.silence(t.from))
}

// set raises the flag of a machine's fault.
func (w *world) set(flag *bool) (unset func()) {
	w.change(func() { *flag = true })
	return func() { w.change(func() { *flag = false }) }
}

func (h *history) breakMachine() {
	m := pick(h.dice, h.victims...)
	switch h.dice.below(8) {
	case 0:
		h.fault("hang the driver of "+m.name, h.set(&m.driverHung), h.begin(&m.blinded))
	case 1:
		h.fault("hang the plugins of "+m.name, h.set(&m.pluginsHung))
	case 2:
		h.fault("fail the plugins of "+m.name, h.set(&m.pluginsFail))
	case 7:
		h.failChecks(m)
	case 3, 4:
		h.fault("lose the exit events of "+m.name, h.set(&m.eventsLost))
		fallthrough
	default:
		h.crashTask(m, h.dice.below(100))
	}
}

func (h *history) failChecks(machines ...*machine) {
	var ends []func()
	what := "fail the checks on"
	for _, m := range machines {
		what, ends = what+" "+m.name, append(ends, h.set(&m.checksFail))
	}
	h.disturb(what, ends...)
}

func (h *history) crashTask(m *machine, nth int) {
	h.locked(func() {
		if running := m.running(); len(running) > 0 {
			p := running[nth%len(running)]
			h.note("fault", "crash %s", p)
			p.crashed, p.record().hurt, p.record().upsetAt = true, true, time.Now()
			m.kernel.Exit(p.ID, driver.Exit{Code: 1})
			p.reap()
		}
	})
}
