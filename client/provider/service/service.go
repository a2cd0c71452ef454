// Package service registers an allocation's services and follows their checks.
// One core decides what is to be registered, and what the results mean for
// health and restarts. A back end for each provider does the registering.
package service

import (
	"context"
	"sync"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/consul"
	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// ID is the provider's ID.
const ID = "services"

// A backend is one provider, for one allocation.
type backend interface {
	// idPrefix starts the ID of each registration.
	idPrefix() string
	// maintain registers a service and reports on its checks, until ctx ends.
	maintain(ctx context.Context, e *entry)
	// remove takes a service out of the catalog once its maintain is cancelled. It does not block.
	remove(id string)
	// awaitRemovals waits until the removals have reached the catalog, or cannot.
	awaitRemovals(ctx context.Context)
}

type provider struct {
	node      *provide.Node
	consul    *consul.Client
	rendering *provide.Rendering
	// running holds each *allocation whose Run is under way, by ID.
	running sync.Map
}

// New returns the provider. With discovery set, the node takes services of the nomad provider.
func New(node *provide.Node, consul *consul.Client, rendering *provide.Rendering, discovery bool) *provide.Provider {
	if discovery {
		node.SetFacts(ID, func(facts *model.NodeFacts) { facts.Attributes["nomad.service_discovery"] = "true" })
	}
	p := &provider{node: node, consul: consul, rendering: rendering}
	return &provide.Provider{
		ID: ID, Title: "services", For: p.provisionFor, Adopt: p.adopt,
		Methods: map[string]rpc.Invoker{string(rpc.AllocChecks): rpc.AllocChecks.Serve(p.checks)},
	}
}

// provisionFor also follows an allocation without services, since an update in place may add some.
func (p *provider) provisionFor(alloc provide.Alloc) *provide.Provision {
	view := alloc.Look()
	a := p.newAllocation(alloc)
	ended := consul.AllTasksEnded(view)
	if a.inherited != nil || anyBegan(view) && !ended {
		a.consul.preserve(view)
	}
	if ended {
		a.consul.takeOver()
		alloc.Publish(func(provided *model.Provided) { provided.Services = nil })
		return nil
	}
	return &provide.Provision{
		Withdraw: a.withdraw,
		Run: func(ctx context.Context) {
			p.running.Store(a.id, a)
			defer p.running.Delete(a.id)
			if over := a.run(ctx); over {
				// The services are gone, so this is the first moment at which no token is needed.
				p.consul.LogOut(a.id)
			}
		},
	}
}

func (p *provider) newAllocation(alloc provide.Alloc) *allocation {
	a := &allocation{
		Alloc: alloc, node: p.node, id: alloc.Look().Alloc.ID, inherited: p.loadInheritance(alloc),
		wake: notify.New(), recovered: make(chan struct{}),
	}
	a.nomad = nomadBackend{a: a, servers: p.node.Servers, rendering: p.rendering}
	a.consul = consulBackend{a: a, client: p.consul}
	return a
}

// anyBegan is true also while no task runs, since a group's services are listed while its tasks wait to start.
func anyBegan(view provide.View) bool {
	for _, task := range view.Tasks {
		if task.Attempt > 0 {
			return true
		}
	}
	return false
}

func (p *provider) checks(_ context.Context, allocID *string) (*api.AllocCheckStatuses, error) {
	var statuses api.AllocCheckStatuses
	if a, found := p.running.Load(*allocID); found {
		statuses = a.(*allocation).statuses()
	}
	return &statuses, nil
}
