package lifecycle

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

const (
	inspectEvery = 5 * time.Second
	retryAfter   = time.Second
)

// Action is a kind of step.
type Action string

// The first two act on a resource. The others are calls to a task's driver.
const (
	Acquire Action = "acquire"
	Release Action = "release"
	Start   Action = "start"
	// TakeOver adopts a task that upstream started, and ends upstream's helpers.
	TakeOver Action = "adopt"
	// Resolve inspects a task to learn whether its start took place.
	Resolve Action = "resolve"
	Inspect Action = "inspect"
	// Withdraw tells providers that a task is about to be stopped.
	Withdraw Action = "withdraw"
	Signal   Action = "signal"
	Kill     Action = "kill"
	Destroy  Action = "destroy"
)

// Step is something to do.
type Step struct {
	Action Action
	// Resource is an ID, and is set for a step that has no Task.
	Resource string
	Task     string
	Attempt  int
	Signal   string
	// SaveFirst forbids the step until the State is on disk.
	SaveFirst bool

	hints int
}

// Lane groups steps that must not overlap.
type Lane struct {
	task    string
	inspect bool
}

// Lane gives inspections a lane of their own, so that one that hangs delays no stop.
func (s Step) Lane() Lane { return Lane{s.Task, s.Action == Inspect} }

// Plan is what to do now.
type Plan struct {
	Steps []Step
	// WakeAt is when to ask again if nothing else happens. Zero means never.
	WakeAt time.Time
	// WaitingFor completes the sentence "Waiting for ...".
	WaitingFor string
}

// planner holds the inputs and the result of one call of Next.
type planner struct {
	*State
	Input
	Plan
	group *model.Group
}

// Next moves the state on as far as it can go without I/O, and says what to do.
func (s *State) Next(in Input) Plan {
	if s.Released() {
		return Plan{}
	}
	p := &planner{State: s, Input: in, group: in.Alloc.Group()}
	if s.Inherited {
		p.waitForStep("")
		return p.Plan
	}
	p.checkForEnd()
	if p.Ending() {
		p.holdAllIfUnsure()
		p.endTasks()
		p.noteWorkDone()
	} else {
		p.acquire()
	}
	p.Rerun = p.Rerun && !p.Ending() && p.any((*Task).alive)
	p.updateHealth()
	for _, spec := range p.group.Tasks {
		p.fencePoststop(spec, p.Tasks[spec.Name])
		p.limitPoststop(spec, p.Tasks[spec.Name])
		p.advance(spec, p.Tasks[spec.Name])
	}
	p.release()
	return p.Plan
}

// reached reports whether the moment has come, and if not, asks to wake then.
func (p *planner) reached(moment time.Time) bool {
	if !p.Now.Before(moment) {
		return true
	}
	if p.WakeAt.IsZero() || moment.Before(p.WakeAt) {
		p.WakeAt = moment
	}
	return false
}

// waitFor keeps the first reason that it is given.
func (p *planner) waitFor(format string, args ...any) {
	if p.WaitingFor == "" {
		p.WaitingFor = fmt.Sprintf(format, args...)
	}
}

func (p *planner) acquire() {
	if p.Ready(p.Resources) {
		return
	}
	// Even a step that the last agent began: without the servers, it might time out and fail the allocation.
	if !p.Confirmed {
		p.waitFor(waitingForServers)
		return
	}
	if !p.Acquiring {
		if len(p.Held) == 0 && p.Blocker != "" {
			p.waitFor("%s", p.Blocker)
			return
		}
		p.Held, p.Acquiring = append(p.Held, p.Resources[p.firstMissing(p.Resources)].ID), true
	}
	// The first resource needs no save first: the directory can be found again from the allocation's ID alone.
	resource := p.Held[len(p.Held)-1]
	p.Steps = append(p.Steps, Step{Action: Acquire, Resource: resource, SaveFirst: len(p.Held) > 1})
	p.waitForStep("")
	p.waitFor("%s to be ready", p.title(resource))
}

// waitForStep passes on the reason that a step under way has given.
func (p *planner) waitForStep(task string) {
	if reason := p.Waits[task]; reason != "" {
		p.waitFor("%s", reason)
	}
}

const waitingForServers = "the servers to confirm that it should still run"

func (p *planner) release() {
	if !p.Ending() || p.any(func(t *Task) bool { return t.Phase != Dead || t.Leftover }) {
		return
	}
	if p.Strays != "" {
		p.waitFor("%s", p.Strays)
		return
	}
	if len(p.Held) == 0 {
		p.ReleasedAt, p.Plan = cmp.Or(p.EndedAt, p.Now), Plan{}
		return
	}
	resource := p.Held[len(p.Held)-1]
	if p.reached(p.releaseAt) {
		p.Steps = append(p.Steps, Step{Action: Release, Resource: resource, SaveFirst: true})
	}
	p.waitForStep("")
	if p.releaseError != "" {
		p.waitFor("%s to be released: %s", p.title(resource), p.releaseError)
	}
	p.waitFor("%s to be released", p.title(resource))
}

func (p *planner) advance(spec *model.Task, t *Task) {
	if t.DriverError != "" {
		p.WaitingFor = fmt.Sprintf("driver %q to answer for task %q: %s", spec.Driver, spec.Name, t.DriverError)
	}
	if t.Foreign {
		if p.try(spec, t, Step{Action: TakeOver}); t.DriverError != "" {
			p.WaitingFor = fmt.Sprintf("task %q to be adopted from upstream: %s", spec.Name, t.DriverError)
		}
		return
	}
	if t.Leftover {
		p.try(spec, t, Step{Action: Destroy, SaveFirst: true})
		if t.Phase == Waiting || p.Ending() {
			p.waitFor("driver %q to clean up after task %q", spec.Driver, spec.Name)
		}
		return
	}
	if t.Phase == Waiting && p.Boot.CameAfter(t) {
		// The sidecars that had let it start are gone too.
		t.Admitted, t.BootID = false, p.Boot.ID
	}
	if t.Phase == Waiting && p.mayStart(spec, t) {
		if t.Attempt == 0 {
			t.record(p.Now, Event{Type: api.TaskSetup, Text: api.TaskBuildingTaskDir})
		}
		t.Phase, t.Admitted, t.BootID = Starting, true, p.Boot.ID
		t.Attempt++
	}
	switch t.Phase {
	case Starting:
		wanted := p.Confirmed && !p.Rerun && !t.Failed && p.Ending() == spec.IsPoststop()
		if wanted && t.StartFailure == nil && p.Strays == "" && !p.Boot.CameAfter(t) {
			p.try(spec, t, Step{Action: Start, SaveFirst: true})
		} else {
			p.try(spec, t, Step{Action: Resolve})
		}
		p.waitForStep(spec.Name)
		p.waitFor("task %q to start", spec.Name)
	case Running:
		if p.reached(t.inspectAt) {
			p.Steps = append(p.Steps, Step{Action: Inspect, Task: spec.Name, Attempt: t.Attempt, hints: t.hints})
		}
		if t.Stop != nil {
			p.stop(spec, t)
		} else if spec.IsPoststop() {
			p.waitFor("poststop task %q to finish", spec.Name)
		}
	}
}

// try plans a step for a task, unless its last one failed a moment ago.
func (p *planner) try(spec *model.Task, t *Task, step Step) {
	if p.reached(t.retryAt) {
		step.Task, step.Attempt = spec.Name, t.Attempt
		p.Steps = append(p.Steps, step)
	}
}

func (p *planner) mayStart(spec *model.Task, t *Task) bool {
	switch {
	case p.Ending() != spec.IsPoststop(), p.Rerun, !p.Ready(p.Resources):
		return false
	case !t.Admitted && !p.predecessorsReady(spec):
		return false
	case !p.reached(t.RestartAt):
		p.waitFor("task %q to restart at %s", spec.Name, t.RestartAt.UTC().Format(time.RFC3339))
		return false
	case !p.Confirmed:
		p.waitFor(waitingForServers)
		return false
	case p.Strays != "":
		p.waitFor("%s", p.Strays)
		return false
	}
	return true
}

// predecessorsReady reports whether the tasks before this one in the lifecycle order are far
// enough along. Those that are not running set WaitingFor themselves.
func (p *planner) predecessorsReady(spec *model.Task) bool {
	for _, before := range p.group.Tasks {
		t := p.Tasks[before.Name]
		switch {
		case spec.IsPoststop():
			if !before.IsPoststop() && t.Phase != Dead {
				return false
			}
		case spec.Hook == api.TaskLifecycleHookPoststart:
			if before.IsMain() && (!t.Ran || t.alive() && !t.seen && p.Boot.CameAfter(t)) {
				return false
			}
		case !spec.IsMain() || before.Hook != api.TaskLifecycleHookPrestart:
		case before.Sidecar:
			if t.Phase != Running {
				return false
			} else if !t.seen && p.Boot.CameAfter(t) {
				p.waitFor("sidecar task %q to run again", before.Name)
				return false
			}
		case t.Phase == Running:
			p.waitFor("prestart task %q to finish", before.Name)
			return false
		case t.Phase != Dead:
			return false
		}
	}
	return true
}
