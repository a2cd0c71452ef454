package service

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	consulapi "github.com/hashicorp/consul/api"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/consul"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

const (
	inheritanceRecord = "inherited-services"
	// loginPatience is how long an adopted service's scripts wait for its token.
	loginPatience = time.Second
)

// inheritance is the record of an allocation whose services upstream registered. They keep upstream's IDs for good.
type inheritance struct {
	// Prefix starts those IDs, in both catalogs.
	Prefix string
	// Consul holds, by ID, the services that have been looked up there.
	Consul map[string]inheritedService `json:",omitempty"`
	mu     sync.Mutex
}

// inheritedService is what it takes to register a service again exactly as upstream did.
type inheritedService struct {
	// Checks holds Consul's IDs by Drover's, so a check that is edited later still has to pass anew.
	Checks map[string]string `json:",omitempty"`
	// Tags stands for the job's tags at that time.
	Tags string `json:",omitempty"`
	// Address is for a service to which Drover gives none.
	Address string `json:",omitempty"`
}

func (p *provider) adopt(alloc provide.Alloc, from *handover.Alloc) error {
	if !model.HasServices(from.Assigned.TaskGroup()) {
		return nil
	}
	if err := alloc.Save(inheritanceRecord, &inheritance{Prefix: from.ServicePrefix}); err != nil || !from.Prepared || from.Ended() {
		return err
	}
	// Upstream lists a service without waiting for its checks, and the first report must not withdraw it.
	a := p.newAllocation(alloc)
	a.nomad.publish(a.observe(alloc.Look(), func(in *instance, _ *entry) *entry { return &entry{instance: in, registered: true} }))
	return nil
}

// loadInheritance returns nil unless the allocation was adopted.
func (p *provider) loadInheritance(alloc provide.Alloc) (saved *inheritance) {
	if _, err := alloc.Load(inheritanceRecord, &saved); err != nil {
		p.node.Logger.Error("cannot read the IDs that upstream gave an allocation's services", "error", err)
	}
	return saved
}

// inherit gives an entry, and its registration, what Consul had for the service when it was first seen.
func (b *consulBackend) inherit(ctx context.Context, e *entry, registration *consulapi.AgentServiceRegistration, waiting func(error)) error {
	all := b.a.inherited
	all.mu.Lock()
	known, seen := all.Consul[e.id]
	all.mu.Unlock()
	if !seen {
		found, err := b.client.Find(ctx, func(s *consulapi.AgentService) bool { return s.ID == e.id }, waiting)
		if err != nil {
			return err
		}
		known = match(e, registration, found)
		all.mu.Lock()
		if all.Consul == nil {
			all.Consul = map[string]inheritedService{}
		}
		all.Consul[e.id] = known
		err = b.a.Save(inheritanceRecord, all)
		all.mu.Unlock()
		if err != nil {
			b.a.node.Logger.Error("cannot save the IDs that upstream gave a service's checks", "error", err) // the next run looks them up again
		}
	}
	e.inheritedChecks = known.Checks
	for i, c := range e.checks {
		registration.Checks[i].CheckID = e.consulID(c)
	}
	registration.Address = cmp.Or(registration.Address, known.Address)
	if known.Tags == fmt.Sprintf("%q", e.tags) {
		consul.KeepTags(registration)
	}
	return nil
}

func match(e *entry, registration *consulapi.AgentServiceRegistration, found *consul.Registered) inheritedService {
	if found == nil {
		return inheritedService{}
	}
	known := inheritedService{Checks: map[string]string{}, Tags: fmt.Sprintf("%q", e.tags)}
	if registration.Address == "" {
		known.Address = found.Address
	}
	for i, c := range e.checks {
		if id := found.TakeCheck(registration.Checks[i]); id != "" {
			known.Checks[c.id] = id
		}
	}
	return known
}

// scriptsUntilLogin runs an adopted service's scripts, under the agent's token, while it has none of its own.
// Their checks are registered already, and would expire.
func (b *consulBackend) scriptsUntilLogin(ctx context.Context, e *entry) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var scripts sync.WaitGroup
	if len(e.inheritedChecks) > 0 {
		scripts.Go(b.a.guard(func() {
			if retry.Sleep(ctx, loginPatience) {
				b.runScripts(ctx, e, consul.Token{})
			}
		}))
	}
	return func() {
		cancel()
		scripts.Wait()
	}
}
