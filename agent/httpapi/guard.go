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
)

const (
	// enforceHeader tells a peer that a forwarding agent has ACLs on. The caller's
	// token is forwarded too, so no peer is ever trusted to say who is asking.
	enforceHeader = "X-Drover-Enforce-ACL"
	// revokedWriteTimeout is how long a stream may still write once its token no longer suffices.
	revokedWriteTimeout = time.Second
)

// guard checks a request's token: before the handler runs, and again whenever the
// token changes while the request blocks or streams. A nil guard allows everything.
type guard struct {
	resolver *resolver
	secret   string
	// requirements are the checks that the caller has passed, and must keep passing.
	requirements []func(*Caller) bool
	// authorized ends once the token fails a requirement. Its cause says why.
	authorized context.Context
	// revoke ends authorized, and the request's context.
	revoke context.CancelCauseFunc

	watchOnce sync.Once
	stopWatch func()
}

// attachGuard puts a request under ACLs. The guard's release must follow.
func attachGuard(r *Request, resolver *resolver) *guard {
	ctx, cancel := context.WithCancelCause(r.Context())
	authorized, revoke := context.WithCancelCause(context.Background())
	g := &guard{resolver: resolver, secret: secretOf(r.Raw.Header), authorized: authorized, stopWatch: func() {}, revoke: func(cause error) {
		revoke(cause)
		cancel(cause)
	}}
	r.Raw, r.guard, r.Caller = r.Raw.WithContext(ctx), g, unidentified
	return g
}

func (g *guard) release() {
	g.stopWatch()
	g.revoke(nil)
}

func secretOf(header http.Header) string {
	secret := header.Get("X-Nomad-Token")
	if scheme, rest, _ := strings.Cut(header.Get("Authorization"), " "); secret == "" && strings.EqualFold(scheme, "Bearer") {
		secret = rest
	}
	return strings.TrimSpace(secret)
}

// authorize checks the route's permission, on the agent that is about to run its handler.
func (g *guard) authorize(r *Request) error {
	p := r.route.Permission
	if g == nil || p.Scope == ScopeAnyone || p.Scope == ScopeOwnSecret {
		return nil
	}
	var allocNamespace string
	if r.route.Target == AllocNode {
		// For an allocation of another node, this error has the request forwarded.
		var err error
		if allocNamespace, err = r.handler.Client.NamespaceOf(r.AllocID()); err != nil {
			return AsClientError(err)
		}
	}
	if err := r.handler.checkCutOff(r.route.Target); err != nil {
		return err
	}
	if err := g.identify(r); err != nil {
		return err
	}
	switch {
	case p.Scope == ScopeSuccessor:
		return r.Require(p, r.AllocID())
	case !r.Caller.MaySomewhere(p):
		return model.ErrDenied
	case p.Scope == ScopeNodePool && len(r.PathValues) > 0:
		return r.Require(p, r.ID())
	case p.Scope == ScopeNodePool, p.subject == NamedInBody:
		return r.RequireFunc(func(c *Caller) bool { return c.MaySomewhere(p) })
	case p.Scope != ScopeNamespace && p.Scope != ScopeVariables:
		return r.Require(p, "")
	case r.route.Target == AllocNode:
		return r.Require(p, allocNamespace)
	case p.owner != nil:
		return r.RequireFunc(ownerRequirement(r, r.View()))
	}
	return authorizeInNamespace(r, p)
}

// identify sets the request's Caller. With ?ws_handshake, a token in the
// websocket's first message takes the place of the one in the headers.
func (g *guard) identify(r *Request) error {
	handshake, err := r.ParseBool("ws_handshake")
	if handshake {
		var secret string
		secret, err = openSocket(r)
		g.secret = cmp.Or(secret, g.secret)
	}
	if err != nil {
		return err
	}
	caller, err := g.resolver.resolve(r.Context(), g.secret, r.Flag("stale") || r.term != nil)
	if err == nil {
		r.Caller = caller
	}
	return err
}

func authorizeInNamespace(r *Request, p Permission) error {
	if err := pinNamespace(r); err != nil {
		return err
	}
	switch namespace := r.Namespace(); {
	case p.Scope == ScopeVariables:
		name := model.VariableKey{Namespace: namespace, Path: r.ID()}
		return r.RequireFunc(func(c *Caller) bool { return c.MayUseVariable(name, p.Capabilities...) })
	case p.subject == ListedNamespaces:
		return r.RequireFunc(func(c *Caller) bool { return c.MayList(p, namespace) })
	default:
		return r.Require(p, namespace)
	}
}

// pinNamespace writes the request's namespace into its query, which overrides the
// body. The handler then cannot act in another namespace than the one that was checked.
func pinNamespace(r *Request) error {
	var in struct {
		Namespace string
		Job       struct{ Namespace string }
	}
	if r.Param("namespace") == "" && r.route.Method == MethodPut && r.route.Permission.subject != QueriedNamespace {
		body, err := r.Body()
		if err != nil {
			return err
		}
		// The route's handler reports a body that is not JSON.
		_ = json.Unmarshal(asUTF8(body), &in)
	}
	r.Query.Set("namespace", cmp.Or(r.Param("namespace"), in.Namespace, in.Job.Namespace, api.DefaultNamespace))
	return nil
}

// ownerRequirement asks for the route's permission in the namespace of the object that
// the path names. If there is none, any namespace will do, and the handler answers 404.
func ownerRequirement(r *Request, v *state.View) func(*Caller) bool {
	p := r.route.Permission
	namespace := cmp.Or(p.owner(v.Unwatched(), r.ID()), api.AllNamespacesNamespace)
	return func(c *Caller) bool { return c.MayList(p, namespace) }
}

// authorizeRead comes before each run of a blocking read. Since the request began,
// its token may have changed, and the object that it names may have been created.
func (g *guard) authorizeRead(r *Request, v *state.View, again bool) error {
	if again {
		if err := r.Reauthorize(); err != nil {
			return err
		}
	}
	if g != nil && r.route.Permission.owner != nil && !ownerRequirement(r, v)(r.Caller) {
		return model.ErrDenied
	}
	return nil
}

func (g *guard) check(c *Caller) error {
	for _, met := range g.requirements {
		if !met(c) {
			return model.ErrDenied
		}
	}
	return nil
}

// watch revokes the request when its token stops meeting the requirements.
func (g *guard) watch(known *Caller, w http.ResponseWriter) {
	if known == unidentified {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	g.stopWatch = func() {
		cancel()
		watcher.Wait()
	}
	watcher.Go(func() {
		if err := g.resolver.watch(ctx, g.secret, known, g.check); ctx.Err() == nil {
			g.revoke(err)
			// This frees a handler that is stuck in a write. Not every connection has deadlines.
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(revokedWriteTimeout))
		}
	})
}

// revocation says why the request's token no longer suffices, or is nil.
func (g *guard) revocation() error {
	if g == nil {
		return nil
	}
	return context.Cause(g.authorized)
}

// EnforcesACLs reports whether this agent, its servers or a forwarding agent has ACLs on.
func (r *Request) EnforcesACLs() bool { return r.guard != nil }

// Require checks a permission beyond the route's own, for the namespace, pool or volume of this name.
func (r *Request) Require(p Permission, name string) error {
	return r.RequireFunc(func(c *Caller) bool { return c.May(p, name) })
}

// RequireFunc refuses a caller for whom allowed is false, now or later while the request lasts.
func (r *Request) RequireFunc(allowed func(*Caller) bool) error {
	if !allowed(r.Caller) {
		return model.ErrDenied
	}
	if r.guard != nil {
		r.guard.requirements = append(r.guard.requirements, allowed)
	}
	return nil
}

// Reauthorize reads the token again from this server's state, so that nothing
// that was written after a revocation reaches the token's holder.
func (r *Request) Reauthorize() error {
	g := r.guard
	if g == nil || r.Caller == unidentified {
		return nil
	}
	caller, err := g.resolver.compile(r.handler.Server.Grants.Grant(g.secret))
	if err != nil {
		return err
	}
	r.Caller = caller
	return g.check(caller)
}

// WatchToken cancels the request when its token stops meeting the requirements made
// so far. The context that it returns ends only then, or when the handler has returned.
func (r *Request) WatchToken() context.Context {
	g := r.guard
	if g == nil {
		return context.Background()
	}
	g.watchOnce.Do(func() { g.watch(r.Caller, r.Writer) })
	return g.authorized
}
