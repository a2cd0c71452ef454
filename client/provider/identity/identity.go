// Package identity gives tasks their workload identities, keeps those fresh, and
// serves the agent's API on a socket in each task's secrets directory.
package identity

import (
	"context"
	"path"
	"slices"
	"sync"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
)

// ID is the provider's ID.
const ID = "identity"

// New returns the provider.
func New(node *provide.Node) *provide.Provider {
	handler := &taskAPI{node}
	inherit := func(alloc provide.Alloc, from *handover.Alloc) error { return adopt(node, alloc, from) }
	return &provide.Provider{ID: ID, Title: "workload identity", Adopt: inherit, For: func(alloc provide.Alloc) *provide.Provision {
		view := alloc.Look()
		if view.Released {
			return nil
		}
		w := &workload{tasks: map[string]*task{}}
		for _, spec := range view.Alloc.TaskGroup().Tasks {
			t := newTask(node, alloc, spec)
			t.socket.handler, t.socket.logger = handler, node.Logger
			w.tasks[spec.Name] = t
		}
		// Without Acquire and Release, a plain task pays for no further step or write.
		return &provide.Provision{Prepare: w.prepare, Run: w.run}
	}}
}

// workload holds the identities of one allocation.
type workload struct{ tasks map[string]*task }

func (w *workload) prepare(ctx context.Context, name string) error {
	t := w.tasks[name]
	t.listen()
	for _, each := range t.tokens {
		if err := each.prepare(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *workload) run(ctx context.Context) {
	var renewing sync.WaitGroup
	for _, t := range w.tasks {
		// An earlier run of the agent may have started it, and then no Prepare comes.
		if phase := t.alloc.Look().Tasks[t.name].Phase; t.inherited && (phase == lifecycle.Running || phase == lifecycle.Starting) {
			t.listen()
		}
		for _, each := range t.tokens {
			if each.spec.TTL > 0 {
				renewing.Go(t.node.GuardTask(t.alloc, t.name, "workload identity", func() { each.renewLoop(ctx) }))
			}
		}
	}
	<-ctx.Done()
	renewing.Wait()
	for _, t := range w.tasks {
		t.socket.close()
	}
}

// task holds one task's tokens and its API socket.
type task struct {
	node      *provide.Node
	alloc     provide.Alloc
	name      string
	user      string
	isolation driver.Isolation
	// inherited says that an earlier run of the agent has started it.
	inherited bool
	socket    socket

	// mu guards what the tokens hold, and orders their files and grants.
	mu     sync.Mutex
	tokens []*token
}

func newTask(node *provide.Node, alloc provide.Alloc, spec *api.Task) *task {
	t := &task{
		node: node, alloc: alloc, name: spec.Name, user: spec.User,
		isolation: driver.IsolationOf(node.Drivers[spec.Driver]),
		inherited: alloc.Look().Tasks[spec.Name].Phase != lifecycle.Waiting,
	}
	for _, identity := range visibleIdentities(spec) {
		t.tokens = append(t.tokens, restoreToken(t, identity))
	}
	t.grant()
	return t
}

func visibleIdentities(spec *api.Task) (visible []*api.WorkloadIdentity) {
	identities := slices.Concat([]*api.WorkloadIdentity{spec.Identity}, spec.Identities)
	if spec.Identity == nil || spec.Identity.Name != model.DefaultIdentity {
		identities = append(identities, &api.WorkloadIdentity{Name: model.DefaultIdentity})
	}
	for _, identity := range identities {
		// Vault and Consul ask for their own tokens, and one that nobody sees is not signed.
		if identity != nil && (identity.Env || identity.File || hasChangeMode(identity) || identity.Name == model.DefaultIdentity && len(spec.Templates) > 0) {
			visible = append(visible, identity)
		}
	}
	return visible
}

func hasChangeMode(identity *api.WorkloadIdentity) bool {
	return identity.TTL > 0 && (identity.ChangeMode == "restart" || identity.ChangeMode == "signal")
}

// grant needs the lock.
func (t *task) grant() {
	secrets := "/" + allocdir.Secrets
	if t.isolation == driver.OnHost {
		secrets = t.alloc.Dir().Path(t.name, allocdir.Secrets)
	}
	grant := provide.Grant{Env: map[string]string{"NOMAD_UNIX_ADDR": "unix://" + path.Join(secrets, socketName)}}
	for _, each := range t.tokens {
		if each.spec.Name == model.DefaultIdentity {
			grant.NomadToken = each.held.Token
		}
		if each.spec.Env && each.held.Token != "" {
			grant.Env[each.variable()] = each.held.Token
		}
	}
	t.alloc.Grant(ID, t.name, grant)
}

// listen only reports a failure, because few tasks use the socket.
func (t *task) listen() {
	if err := t.socket.open(t.alloc.Dir(), t.name); err != nil {
		t.alloc.Note(t.name, eventType, "The task API is not available: "+err.Error())
	}
}
