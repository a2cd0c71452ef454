// Package provide is the contract between the client and whatever sets something
// up around tasks: networks, volumes, identities, templates, services.
//
// Providers stand in one list. An allocation acquires along it, each task
// prepares along it before every start, and the allocation releases backwards.
package provide

import (
	"context"
	"net/http"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// Provider is one kind of thing that allocations may need. Only ID and Title are required.
type Provider struct {
	// ID is saved with each allocation that holds the provider's resource, so it never changes.
	ID string
	// Title is shown to users, as in "Waiting for TITLE to be ready". It is not saved.
	Title string
	// For returns nil if the allocation needs nothing of this kind. It is called
	// once per allocation and run of the agent, before anything else, also for one
	// that is released. It must not block. Since Acquire is not repeated after a
	// restart of the agent, this is the place to Load and Grant again.
	For func(Alloc) *Provision
	// AdoptNode takes what upstream's client had for the whole node, before any call of For. It may
	// be repeated at the next start, if the agent dies first. An error stops the agent.
	AdoptNode func(*handover.Node) error
	// Adopt makes what upstream's client set up for an allocation the provider's own: it Saves and Publishes what
	// it would have, for For to Load. It is called for every allocation of upstream's, also one that has ended or
	// needs nothing of this kind, just before For and so with the grants of earlier providers. Calls for different
	// allocations are concurrent. It uses only local files, and must not wait for another program.
	//
	// If the allocation is Prepared, Acquire is never called; otherwise it is, as for a new one. Prepare is called only
	// before a later start of a task, and Release in any case. After an error the allocation stands still, with
	// its tasks running, and Adopt is repeated. So it is if the agent dies before any other hook has run.
	Adopt func(Alloc, *handover.Alloc) error
	// Reinstate puts back what upstream's client needs to start that allocation again, at the end of a rollback. It can be repeated.
	Reinstate func(*handover.Alloc) error
	// Run does work for the whole node until ctx ends. It starts once For has
	// been called for every restored allocation.
	Run func(ctx context.Context)
	// Methods are what the leader may invoke, by name.
	Methods map[string]rpc.Invoker
}

// Provision holds a provider's hooks for one allocation. Every field is optional, and every
// function may be called again, also by the next run of the agent.
type Provision struct {
	// Acquire is cancelled by a stop. An error fails the allocation.
	Acquire func(ctx context.Context) error
	// Prepare runs before each start of a task, and is cancelled by a stop. An
	// error counts against the restart policy; a *lifecycle.Failure chooses its event.
	Prepare func(ctx context.Context, task string) error
	// Run starts when all is acquired, perhaps after the first Prepare. Its ctx
	// ends when every task has, or the agent leaves; no Release comes before it returns.
	Run func(ctx context.Context)
	// Withdraw is the first step of every stop or restart of a running task, before
	// the shutdown delays. It must bound its own wait.
	Withdraw func(ctx context.Context, task string)
	// Release runs when every task has ended, also after an Acquire that failed.
	// It is repeated until it succeeds, and the allocation is not released before.
	Release func(ctx context.Context) error
}

// Node is the client, as providers see it. It works from the time they are made.
type Node struct {
	ID       string
	Region   string
	StateDir string
	AllocDir string
	// Store takes a provider's records, in tables of its own.
	Store   *store.Store
	Drivers map[string]driver.Driver
	// Facts must not be changed by the caller.
	Facts func() *model.NodeFacts
	// SetFacts replaces the edit of that name, and tells the servers if the facts
	// changed. The edit runs again whenever the facts are put together, on a copy
	// whose Attributes it may change; it must not block or call SetFacts.
	SetFacts func(name string, edit func(*model.NodeFacts))
	// Servers reaches the leader, as this node.
	Servers rpc.Invoker
	// RollingBack, which may be nil, says that the node is being handed back to upstream.
	RollingBack func() bool
	// API serves this agent's HTTP routes.
	API    http.Handler
	Logger hclog.Logger
}
