// Package runner carries out the plans of package lifecycle. Each allocation
// has one goroutine that plans, saves and reports; steps run beside it, so that
// a driver call that hangs holds up nothing else.
package runner

import (
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const (
	// coalesceTime is how long saving and reporting are put off while a step
	// is under way, in the hope of including its result.
	coalesceTime = 50 * time.Millisecond
	saveRetry    = time.Second
)

// Node is what all runners of a client share.
type Node struct {
	Store    *store.Store
	AllocDir string
	Region   string
	Drivers  map[string]driver.Driver
	Facts    func() *model.NodeFacts
	// HostEnv is what tasks inherit of the agent's environment.
	HostEnv            map[string]string
	MaxKillTimeout     time.Duration
	UserDenylist       []string
	UserCheckedDrivers []string
	// Report takes each new observation. It must not block.
	Report func(allocID string, seen model.Observation)
	// Allocs describes all allocations on the node, by ID.
	Allocs    func() map[string]Summary
	Boot      lifecycle.Boot
	FetchDisk FetchDisk
	// Providers stand in the order of acquiring.
	Providers []*provide.Provider
	Logger    hclog.Logger
	// Inherited is what upstream's client left, by allocation ID, until all of it is adopted.
	Inherited map[string]*handover.Alloc

	// asking makes calls of a provider's For take turns.
	asking sync.Mutex
	claims claims
	survey survey
}

// Runner runs one allocation.
type Runner struct {
	node *Node
	id   string
	wake notify.Chan
	done chan struct{}
	// goroutines are those of steps and watches.
	goroutines sync.WaitGroup
	// provisions is filled in before the runner runs, or else before its state ceases to be Inherited.
	provisions provisions
	// adopted says that this agent rebuilt the state by inspection. endStrays, if set, must
	// succeed before a task starts or the allocation is released.
	adopted   bool
	endStrays func(context.Context) error

	// mu is never held during I/O.
	mu sync.Mutex
	// input holds all of a lifecycle.Input that does not change by itself.
	input   lifecycle.Input
	state   *lifecycle.State
	busy    lanes
	watches map[string]watch
	changed notify.Broadcast
	// forgotten says that the servers no longer have the allocation. The others are from rpc.Advice.
	forgotten, previousGone, previousHolds bool

	grants    map[grantKey]provide.Grant
	published model.Provided
	// records is what providers have saved.
	records providerRecords

	seq           uint64
	reported      model.Observation
	coalesceUntil time.Time
	stored        saved
	// restoredUntil is when, in nanoseconds, this agent took over from an earlier one.
	restoredUntil int64
}

// activeStep is a step under way.
type activeStep struct {
	step   lifecycle.Step
	cancel context.CancelFunc
}

// New returns the runner of an assigned allocation of which the node has no record. It
// returns nil for one that has ended and left nothing here.
func New(node *Node, alloc *model.Allocation, advice rpc.Advice) (r *Runner) {
	switch found := node.survey.take(alloc.ID); {
	case alloc.Observed.Released && !found.dir && !found.hasTasks():
		return nil
	case alloc.Observed.Released || found.hasTasks() || lifecycle.StartedBefore(alloc):
		r = adopt(node, alloc, found)
	default:
		r = newRunner(node, alloc, lifecycle.New(alloc, time.Now()), alloc.Observed.Seq)
		r.initProvisions()
	}
	r.Update(alloc, advice)
	return r
}

func newRunner(node *Node, alloc *model.Allocation, state *lifecycle.State, seq uint64) *Runner {
	return &Runner{
		node: node, id: alloc.ID, state: state, seq: seq,
		wake: notify.New(), done: make(chan struct{}),
		busy: lanes{}, watches: map[string]watch{},
		input: lifecycle.Input{
			Alloc:          assignment(alloc),
			MaxKillTimeout: node.MaxKillTimeout, Random: rand.Float64, Boot: node.Boot, Now: time.Now(),
		},
	}
}

// assignment drops what only the servers need.
func assignment(alloc *model.Allocation) *model.Allocation {
	kept := *alloc
	kept.Metrics, kept.Observed = nil, model.Observation{}
	return &kept
}

// Dir is the allocation's directory.
func (r *Runner) Dir() allocdir.Dir { return allocdir.For(r.node.AllocDir, r.id) }

// Done is closed when Run has returned.
func (r *Runner) Done() <-chan struct{} { return r.done }

// Run returns when the allocation is released, or when ctx ends, which leaves
// its tasks as they are.
func (r *Runner) Run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer close(r.done)
	defer r.finish()
	defer cancel()
	if r.endStrays != nil {
		r.goroutines.Go(func() { clearStrays(ctx, r) })
	}
	if r.provisions.unadopted != nil {
		r.goroutines.Go(func() { heir{r}.keepTrying(ctx) })
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		wakeAt, released := r.reconcile(ctx)
		if released {
			return
		}
		if timer.Stop(); !wakeAt.IsZero() {
			timer.Reset(time.Until(wakeAt))
		}
		select {
		case <-ctx.Done():
		case <-r.wake:
		case <-timer.C:
		}
	}
}

func (r *Runner) finish() {
	r.goroutines.Wait()
	r.provisions.stopLoops()
	if err := r.save(); err != nil {
		r.node.Logger.Error("cannot save an allocation's progress", "alloc_id", r.id, "error", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed.Notify()
}

// change runs edit under the lock, and wakes Run to plan again.
func (r *Runner) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.input.Now = time.Now()
	edit()
	r.wake.Notify()
}

// reconcile plans once, starts the steps, saves and reports.
func (r *Runner) reconcile(ctx context.Context) (wakeAt time.Time, released bool) {
	r.mu.Lock()
	plan := r.plan()
	ready, afterSave := r.reserve(ctx, plan.Steps)
	r.watchTasks(ctx)
	if !r.state.Inherited && r.state.Ready(r.input.Resources) && !r.state.AllTasksEnded() {
		r.provisions.startLoops(ctx)
	}
	released, coalescing := r.state.Released(), r.coalescing()
	if status, _ := r.state.Status(); !released && (!coalescing || status != api.AllocClientStatusPending) {
		r.report(plan.WaitingFor)
	}
	r.changed.Notify()
	r.mu.Unlock()

	for _, reserved := range ready {
		r.goroutines.Go(reserved.perform)
	}
	if wakeAt = plan.WakeAt; coalescing {
		wakeAt = earliest(wakeAt, r.coalesceUntil)
	}
	if coalescing && len(afterSave) == 0 {
		return wakeAt, false
	}
	if err := r.save(); err != nil {
		r.saveFailed(err, afterSave)
		return earliest(wakeAt, time.Now().Add(saveRetry)), false
	}
	for _, reserved := range afterSave {
		r.goroutines.Go(reserved.perform)
	}
	if released {
		r.node.claims.give(r)
		r.change(func() { r.report("") })
	}
	return wakeAt, released
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

func (r *Runner) plan() lifecycle.Plan {
	in := &r.input
	in.Now, in.SaveFails = time.Now(), r.stored.failure != ""
	if in.Blocker = ""; len(r.state.Held) == 0 && !r.state.Inherited && !r.state.Ending() && in.Confirmed && in.Alloc.Wanted() {
		if r.previousHolds {
			in.Blocker = releaseOf(in.Alloc.Previous)
		} else if in.Blocker = r.node.survey.blocker(r, in.Alloc); in.Blocker == "" {
			in.Blocker = r.node.claims.take(r, in.Alloc)
		}
	}
	return r.state.Next(*in)
}

// coalescing reports whether steps are under way that should end in a moment.
// Waiting for them saves a commit here and one on the servers.
func (r *Runner) coalescing() bool {
	for _, active := range r.busy {
		if active.step.Action != lifecycle.Inspect {
			if r.coalesceUntil.IsZero() {
				r.coalesceUntil = r.input.Now.Add(coalesceTime)
			}
			return r.input.Now.Before(r.coalesceUntil)
		}
	}
	r.coalesceUntil = time.Time{}
	return false
}

// report sends the present observation, unless that has been done.
func (r *Runner) report(waitingFor string) {
	seen := r.state.Observe()
	seen.Provided = r.published
	if seen.Seq, seen.WaitingFor = r.seq, waitingFor; r.stored.failure != "" && !seen.Released {
		seen.WaitingFor = "the node to be able to save its state: " + r.stored.failure
	}
	if reflect.DeepEqual(seen, r.reported) {
		return
	}
	r.seq++
	seen.Seq = r.seq
	logChanges(r.node.Logger, r.input.Alloc, r.restoredUntil, r.reported, seen)
	r.reported = seen
	r.node.Report(r.id, seen)
}

// saveFailed drops the steps that needed the save. Stops go on without it.
func (r *Runner) saveFailed(err error, dropped []reservedStep) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reserved := range dropped {
		r.busy.free(reserved.lane)
	}
	if r.stored.failure == "" {
		r.node.Logger.Error("cannot save an allocation's progress, so none of its tasks will start", "alloc_id", r.id, "error", err)
		r.stored.failure = err.Error()
		r.wake.Notify()
	}
}

func taskNames(alloc *model.Allocation) (names []string) {
	for _, task := range alloc.TaskGroup().Tasks {
		names = append(names, task.Name)
	}
	slices.Sort(names)
	return names
}
