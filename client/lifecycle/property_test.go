package lifecycle

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	f "github.com/drover/drover/client/internal/fixture"
	"github.com/drover/drover/model"
)

func randomAlloc(random *rand.Rand) *model.Allocation {
	seconds := func(n int) time.Duration { return time.Duration(random.IntN(n)) * sec }
	kinds := [][]f.Option{{}, {f.Prestart}, {f.Prestart, f.Sidecar}, {f.Poststart}, {f.Poststart, f.Sidecar}, {f.Poststop}}
	tasks := []*api.Task{f.Task("main")}
	tasks[0].Leader = random.IntN(4) == 0
	for i := range random.IntN(4) {
		tasks = append(tasks, f.Task(fmt.Sprint("t", i), kinds[random.IntN(len(kinds))]...))
	}
	for _, task := range tasks {
		f.Delay(seconds(3))(task)
		f.Restarts(random.IntN(4), []string{"fail", "delay"}[random.IntN(2)])(task)
		if task.Lifecycle != nil && task.Lifecycle.Hook == api.TaskLifecycleHookPoststop || random.IntN(2) == 0 {
			f.Exits(seconds(20), random.IntN(3)/2)(task)
		}
		if random.IntN(2) == 0 {
			f.Stubborn(task)
		}
	}
	alloc := f.Alloc("a", []string{"service", "batch"}[random.IntN(2)], tasks...)
	alloc.TaskGroup().ShutdownDelay, alloc.TaskGroup().Migrate = new(seconds(3)), api.DefaultMigrateStrategy()
	return alloc
}

// The world checks safety at each step. This adds that a stop always ends.
func TestAnyHistoryIsSafeAndEnds(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			w := newWorld(t, randomAlloc(random))
			w.in.Random = random.Float64
			w.mishap = func(step Step) mishap {
				if luck := mishap(random.IntN(16)); luck <= crashAfter && (step.Action != Acquire || seed%8 == 0) {
					return luck
				}
				return none
			}
			for range 12 {
				switch w.run(time.Duration(random.IntN(8000)) * time.Millisecond); random.IntN(12) {
				case 0:
					_, _ = w.state.Restart(w.in, "")
				case 1:
					_, _ = w.state.RestartAll(w.in)
				case 2:
					w.crash()
					w.in.Confirmed = false
				case 3:
					w.crash()
					clear(w.processes)
				case 4:
					w.in.Alloc.Desired = []string{w.in.Alloc.Desired, "stop"}[random.IntN(2)]
				default:
					w.in.Confirmed = true
				}
			}
			w.mishap, w.in.Confirmed = func(Step) mishap { return none }, true
			w.stop()
			w.run(5 * time.Minute)
			must.True(t, w.state.Released(), must.Sprint(w.plan.WaitingFor, w.journal))
		})
	}
}
