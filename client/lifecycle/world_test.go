package lifecycle

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/model"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world plays runner and driver, and checks what must always hold.
type world struct {
	t     *testing.T
	in    Input
	state *State
	saved *State
	plan  Plan

	processes map[driver.TaskID]*process
	started   map[driver.TaskID]bool
	held      []string
	journal   []string
	// mishap says what goes wrong with a step, if anything.
	mishap func(Step) mishap
}

type mishap int

const (
	none mishap = iota
	refused
	answerLost
	crashAfter
)

type process struct {
	driver.Status
	endsAt time.Time
}

func newWorld(t *testing.T, alloc *model.Allocation) *world {
	return &world{
		t: t, state: New(alloc, epoch), saved: New(alloc, epoch),
		processes: map[driver.TaskID]*process{}, started: map[driver.TaskID]bool{},
		mishap: func(Step) mishap { return none },
		in: Input{
			Now: epoch, Alloc: alloc, Confirmed: true, Resources: []Resource{{"dir-id", "dir"}, {"net-id", "net"}},
			MaxKillTimeout: 30 * time.Second, Random: func() float64 { return 0 },
		},
	}
}

func (w *world) note(format string, args ...any) {
	w.journal = append(w.journal, w.in.Now.Sub(epoch).String()+" "+fmt.Sprintf(format, args...))
}

func (w *world) crash() { w.state = model.Copy(w.saved) }

func (w *world) run(d time.Duration) {
	until := w.in.Now.Add(d)
	for {
		w.settle()
		next := until
		if !w.plan.WakeAt.IsZero() && w.plan.WakeAt.Before(next) {
			next = w.plan.WakeAt
		}
		for _, p := range w.processes {
			if p.State == driver.Running && !p.endsAt.IsZero() && p.endsAt.Before(next) {
				next = p.endsAt
			}
		}
		if w.in.Now.Equal(until) {
			return
		}
		must.True(w.t, next.After(w.in.Now))
		w.in.Now = next
	}
}

func (w *world) settle() {
	for range 1000 {
		for id, p := range w.processes {
			if p.State == driver.Running && !p.endsAt.IsZero() && !p.endsAt.After(w.in.Now) {
				code, _ := w.in.Alloc.TaskSpec(id.Task).Config["exit_code"].(float64)
				p.end(w.in.Now, int(code))
				w.state.Hint(id.Task)
			}
		}
		w.plan = w.state.Next(w.in)
		if len(w.plan.Steps) == 0 {
			w.saved = model.Copy(w.state)
			w.check()
			return
		}
		for _, step := range w.plan.Steps {
			if !w.perform(step) {
				break
			}
		}
	}
	w.t.Fatalf("the plan never settles: %+v", w.plan)
}

func (w *world) perform(step Step) (survived bool) {
	if step.SaveFirst {
		w.saved = model.Copy(w.state)
	}
	status, err, luck := driver.Status{}, errors.New("out of order"), w.mishap(step)
	if luck != refused {
		status = w.apply(step)
	}
	if luck == crashAfter {
		w.crash()
		return false
	}
	if luck == none {
		err = nil
	}
	w.state.Done(w.in, step, status, err)
	return true
}

func (p *process) end(now time.Time, code int) {
	if p != nil && p.State == driver.Running {
		p.State, p.FinishedAt, p.Exit = driver.Exited, now, driver.Exit{Code: code}
	}
}

func (w *world) apply(step Step) driver.Status {
	id := driver.TaskID{Task: step.Task, Attempt: step.Attempt}
	p, spec := w.processes[id], w.in.Alloc.TaskSpec(step.Task)
	switch step.Action {
	case Acquire:
		if !slices.Contains(w.held, step.Resource) {
			w.held = append(w.held, step.Resource)
			w.saved.Held, w.saved.Acquiring = slices.Clone(w.state.Held), true // found again by ID
		}
	case Release:
		must.MapEmpty(w.t, w.processes)
		if i := slices.Index(w.held, step.Resource); i >= 0 {
			must.Eq(w.t, len(w.held)-1, i, must.Sprint("released out of order"))
			w.held = w.held[:i]
		}
	case Start:
		if p == nil {
			p = w.start(id)
		}
	case Signal:
		w.note("%s %s", step.Signal, step.Task)
		if spec.Config["ignore_signals"] != true {
			p.end(w.in.Now, 130)
		}
	case Kill:
		w.note("kill %s", step.Task)
		p.end(w.in.Now, 137)
	case Destroy:
		must.True(w.t, p == nil || p.State == driver.Exited, must.Sprint("destroyed while running"))
		must.False(w.t, w.saved.Tasks[step.Task].alive(), must.Sprint("destroyed before its exit was saved"))
		delete(w.processes, id)
	}
	if p == nil {
		return driver.Status{State: driver.Absent}
	}
	return p.Status
}

func (w *world) start(id driver.TaskID) *process {
	must.True(w.t, w.in.Confirmed)
	must.Eq(w.t, []string{"dir-id", "net-id"}, w.held)
	must.False(w.t, w.started[id], must.Sprint("an attempt ran twice"))
	must.Eq(w.t, id.Attempt, w.saved.Tasks[id.Task].Attempt)
	spec := w.in.Alloc.Group().Task(id.Task)
	must.True(w.t, spec.IsPoststop() || w.in.Alloc.Wanted())
	for other, p := range w.processes {
		must.NotEq(w.t, id.Task, other.Task, must.Sprint("two copies"))
		if spec.IsPoststop() != w.in.Alloc.Group().Task(other.Task).IsPoststop() {
			must.Eq(w.t, driver.Exited, p.State)
		}
	}
	p := &process{Status: driver.Status{State: driver.Running, StartedAt: w.in.Now}}
	if text, ok := w.in.Alloc.TaskSpec(id.Task).Config["run_for"].(string); ok {
		runFor, _ := time.ParseDuration(text)
		p.endsAt = w.in.Now.Add(runFor)
	}
	w.processes[id], w.started[id] = p, true
	w.note("start %s", id.Task)
	return p
}

func (w *world) check() {
	seen := w.state.Observe()
	must.Eq(w.t, seen.Released, seen.Status == "complete" || seen.Status == "failed")
	if seen.Released {
		must.MapEmpty(w.t, w.processes)
		must.SliceEmpty(w.t, w.held)
		if !w.state.ReleasedAt.Before(w.in.Now) && !slices.Contains(w.journal, w.in.Now.Sub(epoch).String()+" "+seen.Status) {
			w.note("%s", seen.Status)
		}
	} else if seen.Status == "pending" || w.state.Ending() {
		must.NotEq(w.t, "", w.plan.WaitingFor, must.Sprint("no reason given: ", w.journal))
	}
	for task := range maps.Values(seen.Tasks) {
		must.LessEq(w.t, maxEvents, len(task.Events))
	}
}

func (w *world) stop() { w.in.Alloc.Desired = "stop" }

func (w *world) events(task string) (types []string) {
	for _, event := range w.state.Tasks[task].Events {
		types = append(types, event.Type)
	}
	return types
}

// editGroup gives the allocation a new version of its job, and returns its group for changes.
func (w *world) editGroup() *api.TaskGroup {
	w.in.Alloc.Job = model.Copy(w.in.Alloc.Job)
	return w.in.Alloc.TaskGroup()
}
