package lifecycle

import (
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	f "github.com/drover/drover/client/internal/fixture"
)

// fallSilent has stop_on_client_after run out now.
func (w *world) fallSilent() {
	w.editGroup().Disconnect = &api.DisconnectStrategy{StopOnClientAfter: new(7 * sec)}
	w.in.SilentSince = w.in.Now.Add(-7 * sec)
}

func TestWorkIsDoneOnlyIfItEndsBeforeItsKillSignal(t *testing.T) {
	finishes := []f.Option{f.Exits(11*sec, 0), f.Delay(2 * sec)}
	for name, tc := range map[string]struct {
		tasks []*api.Task
		done  bool
	}{
		"in the shutdown delay": {[]*api.Task{f.Task("t", finishes...), f.Task("side", f.Prestart, f.Sidecar)}, true},
		"before the stop":       {[]*api.Task{f.Task("t", f.Exits(sec, 0)), f.Task("last", f.Poststop, f.Exits(20*sec, 0))}, true},
		"the leader":            {[]*api.Task{f.Task("t", append(finishes, f.Leader)...), f.Task("other")}, true},
		"one task of two":       {[]*api.Task{f.Task("t", finishes...), f.Task("other")}, false},
		"only the prestart":     {[]*api.Task{f.Task("first", append(finishes, f.Prestart)...), f.Task("t")}, false},
		"with an error":         {[]*api.Task{f.Task("t", f.Exits(11*sec, 1), f.Delay(2*sec))}, false},
		"after the signal":      {[]*api.Task{f.Task("t", f.Exits(11*sec, 0), f.Stubborn)}, false},
	} {
		for cause, stop := range map[string]func(*world){"stopped": (*world).stop, "silent": (*world).fallSilent} {
			t.Run(name+", "+cause, func(t *testing.T) {
				w := newWorld(t, batch(tc.tasks...))
				w.run(10 * sec)
				stop(w)
				w.run(time.Minute)
				seen := w.state.Observe()
				must.True(t, seen.Released)
				must.Eq(t, tc.done, seen.WorkDone)
				must.Eq(t, cause == "silent" && !tc.done, seen.Status == api.AllocClientStatusFailed)
			})
		}
	}
}

func TestAnExitThatIsNoticedLateGoesByItsOwnTime(t *testing.T) {
	w := newWorld(t, batch(f.Task("t")))
	w.run(11 * sec)
	w.processes[driver.TaskID{Task: "t", Attempt: 1}].end(w.in.Now, 0)
	w.in.Now = w.in.Now.Add(sec)
	w.fallSilent()
	w.run(sec)
	must.Eq(t, "0s start t, 12s SIGINT t, 12s complete", strings.Join(w.journal, ", "))
}

func TestTheNextAgentKnowsThatWorkWasSignalled(t *testing.T) {
	w := newWorld(t, batch(f.Task("t", f.Stubborn)))
	w.run(10 * sec)
	w.mishap = func(step Step) mishap {
		if step.Action != Signal {
			return none
		}
		w.processes[driver.TaskID{Task: "t", Attempt: 1}].end(w.in.Now, 0)
		w.in.Now, w.mishap = w.in.Now.Add(sec), func(Step) mishap { return none }
		return crashAfter
	}
	w.fallSilent()
	w.run(time.Minute)
	must.Eq(t, api.AllocClientStatusFailed, w.state.Observe().Status)
}

func TestPoststopTasksEndBeforeAReplacementCanStart(t *testing.T) {
	lose := func(w *world) { w.fallSilent(); w.in.SilentSince, w.in.Alloc.Lost = time.Time{}, true }
	for name, tc := range map[string]struct {
		at10s func(*world)
		want  string
	}{
		"silent":        {(*world).fallSilent, "12s start last, 47s SIGINT last, 52s kill last, 52s failed"},
		"lost":          {lose, "12s start last, 47s SIGINT last, 52s kill last, 52s failed"},
		"replaced":      {func(w *world) { lose(w); w.in.Alloc.Next = "b" }, "12s failed"},
		"back in touch": {func(w *world) { w.fallSilent(); w.run(5 * sec); w.in.SilentSince = time.Time{} }, "12s start last, 1m12s complete"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, withGroupDelay(service(f.Task("t"), f.Task("last", f.Poststop, f.Stubborn, f.Exits(time.Minute, 0)))))
			w.run(10 * sec)
			tc.at10s(w)
			w.run(2 * time.Minute)
			must.Eq(t, "0s start t, 12s SIGINT t, "+tc.want, strings.Join(w.journal, ", "))
			// The silence began at 3s.
			must.Eq(t, 52*sec-3*sec, w.in.Alloc.Group().SelfStopTime())
		})
	}
}
