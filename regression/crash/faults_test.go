package crash

import (
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"

	"github.com/drover/drover/regression/harness"
)

// round is the faults that are in force together.
type round struct {
	cluster *harness.Cluster
	random  *rand.Rand
	leader  *harness.Agent // as the round began
	repairs []func()
	story   []string
}

// faults are taken in turn, so the first few cover each kind.
var faults = []func(*round){
	func(r *round) { r.kill(r.leader, r.client()) },
	func(r *round) { r.part(r.leader, r.client()) },
	func(r *round) { r.pause(r.leader, r.client()) },
	func(r *round) { r.kill(r.cluster.Agents...) },
	func(r *round) { r.part(r.client()) },
	func(r *round) { r.kill(r.follower()) },
	func(r *round) { r.cut(r.leader, r.follower()) },
	func(r *round) { r.pause(r.client()) },
	func(r *round) { r.kill(r.leader, r.follower()) },
	func(r *round) { r.powerOff(r.client()) },
	func(r *round) { r.part(r.follower(), r.client()) },
	func(r *round) { r.kill(r.client()) },
	func(r *round) { r.pause(r.follower()) },
	func(r *round) { r.killKeeper(r.client()) },
	func(r *round) { r.part(r.leader) },
	func(r *round) { r.kill(r.leader) },
}

func (r *round) client() *harness.Agent { return r.pick(r.cluster.Clients()) }

func (r *round) follower() *harness.Agent { return r.pick(without(r.cluster.Servers(), r.leader)) }

func (r *round) pick(agents []*harness.Agent) *harness.Agent {
	return agents[r.random.IntN(len(agents))]
}

func without(all []*harness.Agent, some ...*harness.Agent) []*harness.Agent {
	return slices.DeleteFunc(slices.Clone(all), func(a *harness.Agent) bool { return slices.Contains(some, a) })
}

func (r *round) tell(what string, agents ...*harness.Agent) {
	for _, a := range agents {
		what += " " + a.Name
	}
	r.story = append(r.story, what)
}

func (r *round) String() string {
	return r.leader.Name + " leads; " + strings.Join(r.story, "; ")
}

func (r *round) strike(what string, agents []*harness.Agent, fault, repair func(*harness.Agent)) {
	agents = slices.DeleteFunc(slices.Clone(agents), func(a *harness.Agent) bool { return !a.Up() })
	r.tell(what, agents...)
	for _, a := range agents {
		fault(a)
		r.repairs = append(r.repairs, func() { repair(a) })
	}
}

func (r *round) kill(agents ...*harness.Agent) {
	r.strike("kill -9", agents, (*harness.Agent).Kill, (*harness.Agent).Launch)
}

func (r *round) powerOff(agents ...*harness.Agent) {
	r.strike("kill -9 all on", agents, (*harness.Agent).PowerOff, (*harness.Agent).Launch)
}

func (r *round) pause(agents ...*harness.Agent) {
	r.strike("pause", agents, (*harness.Agent).Pause, (*harness.Agent).Resume)
}

func (r *round) killKeeper(client *harness.Agent) {
	if pid, found := keeperOf(client); found {
		r.tell("kill -9 the keeper of", client)
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have left
	}
}

func keeperOf(client *harness.Agent) (pid int, found bool) {
	for _, p := range client.Processes() {
		if len(p.Args) > 1 && p.Args[1] == "keeper" {
			return p.PID, true
		}
	}
	return 0, false
}

// part puts some agents on one side of a partition, and the rest on the other.
func (r *round) part(side ...*harness.Agent) {
	r.tell("part", side...)
	for _, a := range side {
		for _, b := range without(r.cluster.Agents, side...) {
			r.repairs = append(r.repairs, a.Cut(b), b.Cut(a))
		}
	}
}

// cut breaks one direction of one link.
func (r *round) cut(from, to *harness.Agent) {
	r.tell("cut one way", from, to)
	r.repairs = append(r.repairs, from.Cut(to))
}

func (r *round) repair() {
	for _, repair := range r.repairs {
		repair()
	}
}
