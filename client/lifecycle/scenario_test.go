package lifecycle

import (
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/model"
)

const sec = time.Second

func service(tasks ...*api.Task) *model.Allocation { return f.Alloc("a", "service", tasks...) }
func batch(tasks ...*api.Task) *model.Allocation   { return f.Alloc("a", "batch", tasks...) }

func withGroupDelay(alloc *model.Allocation) *model.Allocation {
	alloc.TaskGroup().ShutdownDelay = new(2 * sec)
	return alloc
}

func TestScenarios(t *testing.T) {
	restart := func(w *world) {
		_, err := w.state.Restart(w.in, "")
		must.NoError(w.t, err)
	}
	for name, tc := range map[string]struct {
		alloc *model.Allocation
		at10s func(*world)
		want  string
	}{
		"batch work completes": {
			alloc: batch(f.Task("t", f.Exits(sec, 0))),
			want:  "0s start t, 1s complete",
		},
		"a service that exits is restarted, then fails": {
			alloc: service(f.Task("t", f.Exits(sec, 0), f.Restarts(1, "fail"))),
			want:  "0s start t, 5s start t, 6s failed",
		},
		"mode delay waits for the next interval": {
			alloc: service(f.Task("t", f.Exits(sec, 1), f.Restarts(1, "delay"))),
			want:  "0s start t, 5s start t, 1m0s start t, 1m5s start t",
		},
		"hooks run in order, and sidecars end with the work": {
			alloc: batch(f.Task("last", f.Poststop, f.Exits(sec, 0)), f.Task("after", f.Poststart, f.Exits(3*sec, 0)), f.Task("t", f.Exits(sec, 0)),
				f.Task("first", f.Prestart, f.Exits(sec, 0)), f.Task("side", f.Prestart, f.Sidecar)),
			want: "0s start first, 0s start side, 1s start t, 1s start after, 4s SIGINT side, 4s start last, 5s complete",
		},
		"a failed prestart task runs only poststop": {
			alloc: batch(f.Task("first", f.Prestart, f.Exits(sec, 1)), f.Task("t"), f.Task("last", f.Poststop, f.Exits(sec, 0))),
			want:  "0s start first, 1s start last, 2s failed",
		},
		"a failed task ends its siblings": {
			alloc: service(f.Task("t", f.Exits(sec, 1)), f.Task("other", f.Delay(sec))),
			want:  "0s start t, 0s start other, 2s SIGINT other, 2s failed",
		},
		"the leader's end ends the rest": {
			alloc: batch(f.Task("t", f.Leader, f.Exits(sec, 0)), f.Task("other")),
			want:  "0s start t, 0s start other, 1s SIGINT other, 1s complete",
		},
		"a stop takes the leader first and sidecars last": {
			alloc: service(f.Task("side", f.Poststart, f.Sidecar), f.Task("t", f.Delay(sec)), f.Task("lead", f.Leader, f.Delay(sec))),
			at10s: (*world).stop,
			want:  "0s start t, 0s start lead, 0s start side, 11s SIGINT lead, 12s SIGINT t, 12s SIGINT side, 12s complete",
		},
		"a stop runs the whole sequence": {
			alloc: withGroupDelay(service(f.Task("t", f.Stubborn, f.Delay(3*sec)), f.Task("last", f.Poststop, f.Exits(sec, 0)))),
			at10s: (*world).stop,
			want:  "0s start t, 15s SIGINT t, 20s kill t, 20s start last, 21s complete",
		},
		"so does a restart": {
			alloc: withGroupDelay(service(f.Task("t", f.Stubborn, f.Delay(3*sec)))),
			at10s: restart,
			want:  "0s start t, 15s SIGINT t, 20s kill t, 20s start t",
		},
		"a stop overtakes a restart": {
			alloc: service(f.Task("t", f.Stubborn)),
			at10s: func(w *world) { restart(w); w.run(sec); w.stop() },
			want:  "0s start t, 10s SIGINT t, 15s kill t, 15s complete",
		},
		"a restart of all tasks runs prestart again": {
			alloc: service(f.Task("first", f.Prestart, f.Exits(sec, 0)), f.Task("t", f.Stubborn)),
			at10s: func(w *world) { _, _ = w.state.RestartAll(w.in) },
			want:  "0s start first, 1s start t, 10s SIGINT t, 15s kill t, 15s start first, 16s start t",
		},
		"NoShutdownDelay skips both delays, but not kill_timeout": {
			alloc: withGroupDelay(service(f.Task("t", f.Stubborn, f.Delay(3*sec)))),
			at10s: func(w *world) { w.in.Alloc.Transition.NoShutdownDelay = true; w.stop() },
			want:  "0s start t, 10s SIGINT t, 15s kill t, 15s complete",
		},
		"an update in place reaches the stop, up to max_kill_timeout": {
			alloc: service(f.Task("t", f.Stubborn)),
			at10s: func(w *world) {
				task := w.editGroup().Tasks[0]
				task.KillSignal, task.KillTimeout, task.ShutdownDelay = "SIGTERM", new(time.Hour), sec
				w.stop()
			},
			want: "0s start t, 11s SIGTERM t, 41s kill t, 41s complete",
		},
		"an update in place reaches the restart policy": {
			alloc: service(f.Task("t", f.Exits(20*sec, 1), f.Restarts(5, "delay"))),
			at10s: func(w *world) { f.Restarts(0, "fail")(w.editGroup().Tasks[0]) },
			want:  "0s start t, 20s failed",
		},
		"a poststop task does not restart for ever": {
			alloc: batch(f.Task("t", f.Exits(sec, 0)), f.Task("last", f.Poststop, f.Exits(sec, 1), f.Restarts(1, "delay"))),
			want:  "0s start t, 1s start last, 6s start last, 7s failed",
		},
		"a task that vanishes is found out without a hint": {
			alloc: batch(f.Task("t")),
			at10s: func(w *world) { clear(w.processes) },
			want:  "0s start t, 15s failed",
		},
		"batch work that silence cuts short has failed": {
			alloc: batch(f.Task("t")),
			at10s: func(w *world) {
				w.editGroup().Disconnect = &api.DisconnectStrategy{StopOnClientAfter: new(7 * sec)}
				w.in.SilentSince = w.in.Now
			},
			want: "0s start t, 17s SIGINT t, 17s failed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, tc.alloc)
			if w.run(10 * sec); tc.at10s != nil {
				tc.at10s(w)
			}
			w.run(80 * sec)
			must.Eq(t, tc.want, strings.Join(w.journal, ", "))
		})
	}
}

func TestStoppedBeforeItStartedRunsNothing(t *testing.T) {
	w := newWorld(t, service(f.Task("t"), f.Task("last", f.Poststop)))
	w.in.Blocker = "a port"
	w.run(sec)
	must.Eq(t, "a port", w.plan.WaitingFor)
	w.stop()
	w.run(sec)
	must.Eq(t, []string{"1s complete"}, w.journal)
}

func TestEventsAreUpstreams(t *testing.T) {
	w := newWorld(t, service(f.Task("t", f.Exits(sec, 3), f.Restarts(1, "fail")), f.Task("other", f.Delay(sec))))
	w.in.Random = func() float64 { return 0.5 }
	w.run(time.Minute)
	shown := func(task string) (lines []string) {
		for _, event := range w.state.Observe().Tasks[task].Events[2:] {
			lines = append(lines, event.Type+": "+event.DisplayMessage)
		}
		return lines
	}
	must.Eq(t, []string{"Received", "Task Setup"}, w.events("t")[:2])
	must.Eq(t, []string{
		"Started: Task started by client", "Terminated: Exit Code: 3", "Restarting: Task restarting in 4.5s",
		"Started: Task started by client", "Terminated: Exit Code: 3",
		`Not Restarting: Exceeded allowed attempts 1 in interval 1m0s and mode is "fail"`,
	}, shown("t"))
	must.Eq(t, []string{
		"Started: Task started by client", `Sibling Task Failed: Task's sibling "t" failed`,
		"Killing: Sent interrupt. Waiting 5s before force killing",
		"Waiting for shutdown delay: Waiting for shutdown_delay of 1s before killing the task.",
		"Terminated: Exit Code: 130", "Killed: Task successfully killed",
	}, shown("other"))
}

func TestATaskThatIsFailedWhileItRunsIsNotItsOwnSibling(t *testing.T) {
	w := newWorld(t, batch(f.Task("t"), f.Task("other")))
	w.run(sec)
	w.state.Fail(w.in, "t", "the driver panicked")
	w.run(time.Minute)
	must.SliceNotContains(t, w.events("t"), api.TaskSiblingFailed)
	must.SliceContains(t, w.events("other"), api.TaskSiblingFailed)
	must.Eq(t, api.AllocClientStatusFailed, w.state.Observe().Status)
}

func TestHealth(t *testing.T) {
	for name, tc := range map[string]struct {
		task    *api.Task
		check   string
		healthy bool
		after   time.Duration
	}{
		"steady":       {f.Task("t"), "checks", true, 11 * sec},
		"failed":       {f.Task("t", f.Exits(2*sec, 1)), "task_states", false, 3 * sec},
		"never steady": {f.Task("t", f.Exits(8*sec, 1), f.Restarts(9, "fail")), "checks", false, 30 * sec},
		"manual":       {f.Task("t"), "manual", false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, service(f.Task("first", f.Prestart, f.Exits(sec, 0)), tc.task))
			w.in.Alloc.DeploymentID = "one"
			w.editGroup().Update = &api.UpdateStrategy{HealthCheck: &tc.check, MinHealthyTime: new(10 * sec), HealthyDeadline: new(30 * sec)}
			if w.run(time.Minute); tc.after == 0 {
				must.Nil(t, w.state.Health)
				return
			}
			must.Eq(t, &model.Health{DeploymentID: "one", Healthy: tc.healthy, Time: epoch.Add(tc.after)}, w.state.Health)
			if tc.healthy {
				w.in.Alloc.DeploymentID = "two"
				w.run(time.Minute)
				must.Eq(t, &model.Health{DeploymentID: "two", Healthy: true, Time: epoch.Add(70 * sec)}, w.state.Health)
			}
		})
	}
}

func TestHealthForMigration(t *testing.T) {
	w := newWorld(t, service(f.Task("t")))
	w.editGroup().Migrate = api.DefaultMigrateStrategy()
	w.run(time.Minute)
	must.Eq(t, &model.Health{Healthy: true, Time: epoch.Add(10 * sec)}, w.state.Health)
}
