package service

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/consul"
	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/model"
)

const (
	// withdrawTimeout is the longest that a stop waits for a catalog.
	withdrawTimeout = 3 * time.Second
	eventService    = "Service"
)

// allocation keeps one allocation's registrations in step with its tasks.
type allocation struct {
	provide.Alloc
	node    *provide.Node
	id      string
	wake    notify.Chan
	workers sync.WaitGroup
	// inherited is nil unless the allocation was adopted from upstream.
	inherited *inheritance
	// recovered is closed once the registrations of an earlier run of the agent have been taken over.
	recovered chan struct{}

	// mu guards what follows, the back ends, and what changes in each entry.
	mu      sync.Mutex
	nomad   nomadBackend
	consul  consulBackend
	entries map[string]*entry
	health  lifecycle.Checks
	// shown holds the problems that have been reported in an event.
	shown map[problemKey]bool
}

// entry is an instance that is being kept registered.
type entry struct {
	*instance
	cancel context.CancelFunc
	since  time.Time
	// inheritedChecks holds the IDs that upstream gave its checks in Consul. It is set before they are followed.
	inheritedChecks map[string]string

	registered bool
	// problem is why it cannot be registered.
	problem string
	results map[string]result // by check
	// checksBegan is when Consul last started its checks, and checksRun marks those that have had a result since.
	checksBegan time.Time
	checksRun   map[string]bool
	// heldSince is when the nomad provider began to wait for its checks to pass.
	heldSince time.Time
}

// observation is the state of one of the job's services in one pass. It has no
// entry if it should not be registered, or has a problem.
type observation struct {
	declared
	entry   *entry
	problem string
}

func (a *allocation) backendOf(provider string) backend {
	if provider == model.ProviderNomad {
		return &a.nomad
	}
	return &a.consul
}

// guard fails the allocation if one of its goroutines panics, or its checks would keep their last results for ever.
func (a *allocation) guard(work func()) func() {
	return a.node.GuardTask(a.Alloc, "", "services", work)
}

func (a *allocation) published() (provided model.Provided) {
	a.Publish(func(now *model.Provided) { provided = *now })
	return provided
}

// run reports whether it ended with the allocation, and not with the agent.
func (a *allocation) run(ctx context.Context) (over bool) {
	changed, wakeAt := a.reconcile(ctx)
	a.consul.takeOver()
	close(a.recovered)
	for ctx.Err() == nil {
		var later <-chan time.Time
		if !wakeAt.IsZero() {
			later = time.After(time.Until(wakeAt))
		}
		select {
		case <-ctx.Done():
			continue
		case <-changed:
		case <-a.nomad.holdChanged:
		case <-a.wake:
		case <-later:
		}
		changed, wakeAt = a.reconcile(ctx)
	}
	a.workers.Wait()
	if over = consul.AllTasksEnded(a.Look()); over {
		a.withdraw(context.WithoutCancel(ctx), "")
	}
	return over
}

// withdraw ignores the task's name: a stopping task is no longer up, so its
// services are dropped like any others that are unwanted.
func (a *allocation) withdraw(ctx context.Context, _ string) {
	ctx, cancel := context.WithTimeout(ctx, withdrawTimeout)
	defer cancel()
	select {
	case <-a.recovered:
	case <-ctx.Done():
		return
	}
	a.mu.Lock()
	a.dropUnwanted(a.observe(a.Look(), nil))
	a.mu.Unlock()
	a.nomad.awaitRemovals(ctx)
	a.consul.awaitRemovals(ctx)
}

func (a *allocation) reconcile(ctx context.Context) (changed <-chan struct{}, wakeAt time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	view, now := a.Look(), time.Now()
	observations := a.observe(view, func(in *instance, old *entry) *entry { return a.start(ctx, in, old, now) })
	wakeAt = a.nomad.registerReady(view, observations, now)
	a.dropUnwanted(observations)
	if !model.HasServices(view.Alloc.TaskGroup()) {
		return view.Changed, wakeAt
	}
	a.reportProblems(observations)
	a.updateHealth(view, observations, now)
	return view.Changed, earliest(wakeAt, a.restartUnhealthy(view, observations, now))
}

// observe resolves each service of the job. Unless start is nil, it starts entries for new and changed ones.
func (a *allocation) observe(view provide.View, start func(*instance, *entry) *entry) (all []observation) {
	group, taken := view.Alloc.TaskGroup(), map[string]bool{}
	for task, service := range model.Services(group) {
		s := observation{declared: declared{service, group, task}}
		if s.inCatalog(view) {
			switch in, err := a.resolve(view, s.declared); {
			case err != nil:
				s.problem = err.Error()
			case taken[in.id]:
				s.problem = fmt.Sprintf("another service comes out as %q with the same port", in.name)
			default:
				taken[in.id], s.entry = true, a.entries[in.id]
				if start != nil && (s.entry == nil || !reflect.DeepEqual(s.entry.instance, in)) {
					s.entry = start(in, s.entry)
				}
			}
		}
		all = append(all, s)
	}
	return all
}

// start replaces the old entry, if there is one, without a gap in the catalog.
func (a *allocation) start(ctx context.Context, in *instance, old *entry, now time.Time) *entry {
	e := &entry{instance: in, since: now, heldSince: now, results: map[string]result{}}
	if old != nil && old.spec.Provider != in.spec.Provider {
		// Upstream's IDs are the same in both catalogs.
		old.cancel()
		a.backendOf(old.spec.Provider).remove(old.id)
	} else if old != nil {
		old.cancel()
		e.registered, e.since = old.registered, old.since
		for _, c := range in.checks {
			if known, found := old.results[c.id]; found {
				e.results[c.id] = known
			} else {
				e.since = now
			}
		}
	}
	if a.entries == nil {
		a.entries = map[string]*entry{}
	}
	a.entries[in.id] = e
	ctx, e.cancel = context.WithCancel(ctx)
	a.workers.Go(a.guard(func() { a.backendOf(in.spec.Provider).maintain(ctx, e) }))
	return e
}

func (a *allocation) dropUnwanted(observations []observation) {
	wanted := make(map[*entry]bool, len(observations))
	for _, s := range observations {
		wanted[s.entry] = true
	}
	for id, e := range a.entries {
		if !wanted[e] {
			e.cancel()
			delete(a.entries, id)
			a.backendOf(e.spec.Provider).remove(id)
		}
	}
	a.nomad.publish(observations)
}

// update edits an entry for the goroutine that maintains it, and wakes run if it changed.
func (a *allocation) update(edit func() (changed bool)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if edit() {
		a.wake.Notify()
	}
}

type problemKey struct{ task, service string }

// reportProblems records one event when a problem begins, and one when it is over.
func (a *allocation) reportProblems(observations []observation) {
	shown := map[problemKey]bool{}
	for _, s := range observations {
		key, problem := problemKey{s.taskName(), s.Name}, s.problemText()
		switch {
		case problem != "" && !a.shown[key] && !shown[key]:
			a.Note(key.task, eventService, fmt.Sprintf("Cannot register service %q, and will keep trying: %s", s.Name, problem))
		case problem == "" && a.shown[key] && s.entry != nil && s.entry.registered:
			a.Note(key.task, eventService, fmt.Sprintf("Service %q is registered", s.Name))
			continue
		}
		shown[key] = shown[key] || a.shown[key] || problem != ""
	}
	a.shown = shown
}

func (s observation) problemText() string {
	if s.entry != nil {
		return s.entry.problem
	}
	return s.problem
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
