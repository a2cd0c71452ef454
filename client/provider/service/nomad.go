package service

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// holdLimit is how long a new service is kept out of the catalog for its checks
// to pass. The catalog knows nothing of health, so whatever it lists gets traffic.
const holdLimit = 10 * time.Second

// nomadBackend registers through the allocation's status report, and runs checks itself.
type nomadBackend struct {
	a         *allocation
	servers   rpc.Invoker
	rendering *provide.Rendering
	// holdChanged is nil unless a service is kept out of the catalog. It belongs to the goroutine of run.
	holdChanged <-chan struct{}
	// removed holds what the servers may still list.
	removed []string
}

func (b *nomadBackend) idPrefix() string { return "_nomad-task-" + b.a.id + "-" }

func (b *nomadBackend) maintain(ctx context.Context, e *entry) {
	var checks sync.WaitGroup
	for _, c := range e.checks {
		checks.Go(b.a.guard(func() {
			repeat(ctx, c.Interval, func() (settled bool) {
				r := probe(ctx, c)
				b.a.update(func() bool { return ctx.Err() == nil && e.record(c, r) })
				return r.state == passing
			})
		}))
	}
	checks.Wait()
}

// registerReady registers the services whose checks pass or have had
// holdLimit to, and returns when the next one's time is up.
func (b *nomadBackend) registerReady(view provide.View, observations []observation, now time.Time) (next time.Time) {
	changed := b.rendering.Changed()
	b.holdChanged = nil
	// A download or a pull ends by itself, but a template may be waiting for this very service.
	busy := func(task *api.Task) bool {
		return view.Tasks[task.Name].Phase == lifecycle.Starting && !b.rendering.Waits(b.a.id, task.Name)
	}
	for _, s := range observations {
		e := s.entry
		if e == nil || e.registered || s.Provider != model.ProviderNomad {
			continue
		}
		if slices.ContainsFunc(s.servingTasks(), busy) {
			e.heldSince = time.Time{}
		} else if e.heldSince.IsZero() {
			e.heldSince = now
		}
		waited := !e.heldSince.IsZero() && now.Sub(e.heldSince) >= holdLimit
		e.registered = e.failingCheck() == "" || waited || s.lookedUpByGroup() || lists(b.a.published().Services, e.id)
		if e.registered {
			continue
		}
		if b.holdChanged = changed; !e.heldSince.IsZero() {
			next = earliest(next, e.heldSince.Add(holdLimit))
		}
	}
	return next
}

func lists(instances []model.ServiceInstance, id string) bool {
	return slices.ContainsFunc(instances, func(s model.ServiceInstance) bool { return s.ID == id })
}

func (b *nomadBackend) publish(observations []observation) {
	var offered []model.ServiceInstance
	for _, s := range observations {
		if e := s.entry; e != nil && e.registered && s.Provider == model.ProviderNomad {
			offered = append(offered, model.ServiceInstance{ID: e.id, Name: e.name, Tags: e.tags, Address: e.address.host, Port: e.address.port})
		}
	}
	b.a.Publish(func(provided *model.Provided) {
		for _, before := range provided.Services {
			b.removed = append(b.removed, before.ID)
		}
		provided.Services = offered
	})
	slices.Sort(b.removed)
	b.removed = slices.DeleteFunc(slices.Compact(b.removed), func(id string) bool { return lists(offered, id) })
}

// remove has nothing to do, since publish follows.
func (b *nomadBackend) remove(string) {}

func (b *nomadBackend) awaitRemovals(ctx context.Context) {
	b.a.mu.Lock()
	gone := model.ServiceIDs{AllocID: b.a.id, IDs: slices.Clone(b.removed)}
	b.a.mu.Unlock()
	if len(gone.IDs) == 0 {
		return
	}
	// Without servers the stop goes on, and the report follows when they are back.
	_, _ = rpc.AwaitWithdrawal.Call(ctx, b.servers, &gone)
	b.a.mu.Lock()
	defer b.a.mu.Unlock()
	b.removed = slices.DeleteFunc(b.removed, func(id string) bool { return slices.Contains(gone.IDs, id) })
}

// statuses are the results of the checks that this node runs.
func (a *allocation) statuses() (all api.AllocCheckStatuses) {
	a.mu.Lock()
	defer a.mu.Unlock()
	group := a.Look().Alloc.Name()
	for _, e := range a.entries {
		if e.spec.Provider != model.ProviderNomad {
			continue
		}
		for _, c := range e.checks {
			r := e.results[c.id]
			status := api.AllocCheckStatus{
				ID: c.id, Check: c.Name, Group: group, Task: e.task, Service: e.name, Mode: "healthiness",
				Output: r.output, StatusCode: r.statusCode, Timestamp: r.at.Unix(),
			}
			if c.OnUpdate == api.OnUpdateIgnore {
				status.Mode = "readiness"
			}
			switch r.state {
			case passing:
				status.Status = "success"
			case warning, critical:
				status.Status = "failure"
			case pending:
				status.Status, status.Output, status.Timestamp = "pending", "nomad: waiting to run", e.since.Unix()
			}
			if all == nil {
				all = api.AllocCheckStatuses{}
			}
			all[c.id] = status
		}
	}
	return all
}
