package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
)

const (
	// enforceHeader tells a peer that an agent on the way has ACLs on. The caller's
	// token travels beside it, so no peer is ever trusted to say who is asking.
	enforceHeader = "X-Drover-Enforce-ACL"
	// lastWordsTimeout is how long a stream whose token has lapsed may still write.
	lastWordsTimeout = time.Second
)

// A demand is something that a request needs of its caller, for as long as it lasts.
type demand func(*caller) bool

// guard holds a request to its token.
type guard struct {
	secret  string
	demands []demand
	// lapsed ends once the token no longer meets the demands, and says why.
	lapsed context.Context
	lapse  context.CancelCauseFunc

	watchOnce sync.Once
	unwatch   func()
}

func secretOf(header http.Header) string {
	secret := header.Get("X-Nomad-Token")
	if scheme, rest, _ := strings.Cut(header.Get("Authorization"), " "); secret == "" && strings.EqualFold(scheme, "Bearer") {
		secret = rest
	}
	return strings.TrimSpace(secret)
}

// underACLs holds a client to its servers' setting: one forgotten acl block would
// otherwise open the files and shells of all its tasks.
func (r *request) underACLs() bool {
	return r.Agent.ACL.Enabled || r.Uplink != nil && r.Client.ServersHaveACLs() ||
		rpc.FromPeer(r.raw) && r.raw.Header.Get(enforceHeader) != ""
}

// postGuard gives the request a guard if ACLs apply to it. Dismiss must follow.
func (r *request) postGuard() (dismiss func()) {
	if !r.underACLs() {
		r.caller = unrestricted
		return func() {}
	}
	ctx, cancel := context.WithCancelCause(r.ctx())
	lapsed, lapse := context.WithCancelCause(context.Background())
	g := &guard{secret: secretOf(r.raw.Header), lapsed: lapsed, unwatch: func() {}, lapse: func(cause error) {
		lapse(cause)
		cancel(cause)
	}}
	r.raw, r.guard, r.caller = r.raw.WithContext(ctx), g, nobody
	return func() {
		g.unwatch()
		g.lapse(nil)
	}
}

// forPeer is the request as it is passed on.
func (r *request) forPeer() *http.Request {
	if r.guard == nil {
		return r.raw
	}
	out := r.raw.Clone(r.ctx())
	out.Header.Set(enforceHeader, "true")
	// A proxy drops the headers that this one names.
	if out.Header.Del("Connection"); out.Header.Get("Upgrade") != "" {
		out.Header.Set("Connection", "Upgrade")
	}
	return out
}

// authorize stands before every handler, on the agent that runs it.
func (r *request) authorize() error {
	p := r.route.permission
	if r.guard == nil || p.scope == scopeAnyone || p.scope == scopeOwnSecret {
		return nil
	}
	var name string
	if r.route.where == allocNode {
		// For an allocation of another node, this error sends the request on.
		var err error
		if name, err = r.Client.NamespaceOf(r.allocID()); err != nil {
			return blameCaller(err)
		}
	}
	if err := r.readTokenFromSocket(); err != nil {
		return err
	}
	if err := r.identify(); err != nil {
		return err
	}
	switch {
	case p.scope == scopeSuccessor:
		return r.require(p, r.allocID())
	case !r.caller.maySomewhere(p):
		return model.ErrDenied
	case p.scope == scopeNodePool && len(r.path) > 0:
		return r.require(p, r.id())
	case p.scope == scopeNodePool, p.subject == namedInBody:
		return r.demand(func(c *caller) bool { return c.maySomewhere(p) })
	case p.scope != scopeNamespace && p.scope != scopeVariables:
		return r.require(p, "")
	case r.route.where == allocNode:
		return r.require(p, name)
	case p.owner != nil:
		return r.demand(r.ofOwner(r.Server.Store().View()))
	}
	return r.authorizeInNamespace(p)
}

func (r *request) authorizeInNamespace(p permission) error {
	if err := r.pinNamespace(); err != nil {
		return err
	}
	switch namespace := r.namespace(); {
	case p.scope == scopeVariables:
		name := model.VariableKey{Namespace: namespace, Path: r.id()}
		return r.demand(func(c *caller) bool { return c.mayUseVariable(name, p.capabilities...) })
	case p.subject == listedNamespaces:
		return r.demand(func(c *caller) bool { return c.mayList(p, namespace) })
	default:
		return r.require(p, namespace)
	}
}

// pinNamespace settles the namespace before it is checked. It goes into the query,
// which beats whatever a handler finds in the body.
func (r *request) pinNamespace() error {
	var in struct {
		Namespace string
		Job       struct{ Namespace string }
	}
	if r.param("namespace") == "" && r.route.method == put && r.route.permission.subject != queriedNamespace {
		body, err := r.body()
		if err != nil {
			return err
		}
		// The handler reports a body that is not JSON.
		_ = json.Unmarshal(withoutBOM(body), &in)
	}
	r.query.Set("namespace", cmp.Or(r.param("namespace"), in.Namespace, in.Job.Namespace, api.DefaultNamespace))
	return nil
}

// ofOwner asks for the route's permission in the namespace of the object that the path
// names. The handler reports one that does not exist.
func (r *request) ofOwner(v *state.View) demand {
	p := r.route.permission
	namespace := cmp.Or(p.owner(v.Unwatched(), r.id()), api.AllNamespacesNamespace)
	return func(c *caller) bool { return c.mayList(p, namespace) }
}

// demand refuses a caller who does not meet it, now or while the request streams.
func (r *request) demand(d demand) error {
	if !d(r.caller) {
		return model.ErrDenied
	}
	if r.guard != nil {
		r.guard.demands = append(r.guard.demands, d)
	}
	return nil
}

// require is for what a request needs beyond its route's permission.
func (r *request) require(p permission, name string) error {
	return r.demand(func(c *caller) bool { return c.may(p, name) })
}

func (g *guard) check(c *caller) error {
	for _, met := range g.demands {
		if !met(c) {
			return model.ErrDenied
		}
	}
	return nil
}

func (r *request) identify() (err error) {
	found, err := r.grants.resolve(r.ctx(), r.guard.secret, r.flag("stale"))
	if err == nil {
		r.caller = found
	}
	return err
}

// reauthorize reads the token again from this server's state, so that nothing
// which was written after a revocation reaches its holder.
func (r *request) reauthorize() error {
	if r.guard == nil || r.caller == nobody {
		return nil
	}
	found, err := r.grants.compile(r.Server.Auth.Grant(r.guard.secret))
	if err != nil {
		return err
	}
	r.caller = found
	return r.guard.check(found)
}

// holdToToken ends the request when its token stops meeting the demands made so far.
func (r *request) holdToToken() {
	if r.guard == nil {
		return
	}
	r.guard.watchOnce.Do(func() {
		g, known := r.guard, r.caller
		if known == nobody {
			return
		}
		ctx, cancel := context.WithCancel(context.Background())
		var watcher sync.WaitGroup
		g.unwatch = func() {
			cancel()
			watcher.Wait()
		}
		watcher.Go(func() {
			if err := r.grants.watch(ctx, g.secret, known, g.check); ctx.Err() == nil {
				g.lapse(err)
				// This frees a handler that is stuck in a write. Not every connection has deadlines.
				_ = http.NewResponseController(r.w).SetWriteDeadline(time.Now().Add(lastWordsTimeout))
			}
		})
	})
}

// lapse says why the request's token has stopped being enough, or is nil.
func (r *request) lapse() error {
	if r.guard == nil {
		return nil
	}
	return context.Cause(r.guard.lapsed)
}
