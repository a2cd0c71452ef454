package service

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	consulapi "github.com/hashicorp/consul/api"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/consul"
	"github.com/drover/drover/model"
)

const (
	consulCheckPrefix = "_drover-check-"
	// scriptSlack is how late a script's result may be, so that it outlasts a restart of the agent.
	scriptSlack = 30 * time.Second
)

// consulBackend registers with the node's Consul agent, which runs all checks but scripts.
type consulBackend struct {
	a      *allocation
	client *consul.Client
	// release ends the preservation of what an earlier run of the agent registered.
	release func(kept []string) <-chan struct{}
	// Each of removals is closed after the first attempt to deregister a service.
	removals []<-chan struct{}
}

func (b *consulBackend) idPrefix() string {
	if b.a.inherited != nil {
		return b.a.inherited.Prefix
	}
	return b.client.Services.Prefix() + b.a.id + "-"
}

func (e *entry) consulID(c check) string {
	return cmp.Or(e.inheritedChecks[c.id], consulCheckPrefix+c.id)
}

// preserve keeps a restored allocation's services in Consul until takeOver.
func (b *consulBackend) preserve(view provide.View) {
	for _, service := range model.Services(view.Alloc.TaskGroup()) {
		if service.Provider == model.ProviderConsul {
			b.release = b.client.Services.Preserve(b.idPrefix())
			return
		}
	}
}

// takeOver deregisters the preserved services that have no entry by now.
func (b *consulBackend) takeOver() {
	b.a.mu.Lock()
	defer b.a.mu.Unlock()
	if b.release != nil {
		b.removals = append(b.removals, b.release(slices.Collect(maps.Keys(b.a.entries))))
	}
}

func (b *consulBackend) remove(id string) {
	b.removals = append(slices.DeleteFunc(b.removals, closed), b.client.Services.Remove(id))
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (b *consulBackend) awaitRemovals(ctx context.Context) {
	b.a.mu.Lock()
	removals := slices.Clone(b.removals)
	b.a.mu.Unlock()
	for _, tried := range removals {
		select {
		case <-tried:
		case <-ctx.Done():
		}
	}
}

func (b *consulBackend) maintain(ctx context.Context, e *entry) {
	watch := func(status consul.Status) {
		b.a.update(func() bool { return ctx.Err() == nil && e.applyStatus(status) })
	}
	report := func(err error) { watch(consul.Status{Err: err}) }
	registration, err := e.registration()
	if err == nil && b.a.inherited != nil {
		err = b.inherit(ctx, e, registration, report)
	}
	if err != nil {
		report(err)
		return
	}
	for ctx.Err() == nil {
		stopScripts := b.scriptsUntilLogin(ctx, e)
		token, got := b.client.TokensOf(b.a.Alloc).ForService(ctx, e.task, e.spec.Name, e.name, report)
		if stopScripts(); got {
			b.registerWith(ctx, e, consul.Service{Registration: registration, Token: token.Secret, Watch: watch}, token)
		}
	}
}

// registerWith returns when ctx ends or the service needs another token.
func (b *consulBackend) registerWith(ctx context.Context, e *entry, service consul.Service, token consul.Token) {
	valid, revoked := context.WithCancel(ctx)
	defer revoked()
	// A new token may not have reached every one of Consul's servers.
	watch, knownBy := service.Watch, time.Now().Add(consul.TokenLag)
	service.Watch = func(status consul.Status) {
		if watch(status); status.Err == nil {
			knownBy = time.Time{}
		} else if token.Secret != "" && status.TokenUnknown && time.Now().After(knownBy) {
			revoked()
		}
	}
	b.client.Services.Put(ctx, service)
	if b.runScripts(valid, e, token); valid.Err() != nil && ctx.Err() == nil {
		b.client.TokensOf(b.a.Alloc).Forget(token)
	}
}

// runScripts returns when ctx ends or the token has to be replaced. Consul's agent uses
// the token for each change of a check's state, so without it the catalog would go stale.
func (b *consulBackend) runScripts(ctx context.Context, e *entry, token consul.Token) {
	ctx, cancel := context.WithCancel(ctx)
	var scripts sync.WaitGroup
	for _, c := range e.checks {
		if c.Type == model.CheckScript {
			scripts.Go(b.a.guard(func() { b.followScript(ctx, e, c, token.Secret) }))
		}
	}
	b.client.AwaitEnd(ctx, token)
	cancel()
	scripts.Wait()
}

// applyStatus records what Consul says, and reports whether anything changed.
func (e *entry) applyStatus(status consul.Status) (changed bool) {
	problem := ""
	if status.Err != nil {
		problem = status.Err.Error()
	}
	if problem != "" && e.problem != "" {
		// Its text may hold a port or a time, and each new one would be reported to the servers.
		problem = e.problem
	}
	changed = e.problem != problem || e.registered != (problem == "")
	// Consul starts the checks anew with each registration, and when its agent restarts.
	if !e.registered || status.Checks == nil {
		e.checksBegan, e.checksRun = time.Now(), map[string]bool{}
	}
	e.problem, e.registered = problem, problem == ""
	for _, c := range e.checks {
		if c.Type == model.CheckScript || e.registered && status.Checks == nil {
			continue
		}
		var r result
		if found := status.Checks[e.consulID(c)]; e.registered && found != nil && e.hasRun(c, found) {
			r.state = state(found.Status)
		}
		changed = e.record(c, r) || changed
	}
	return changed
}

// hasRun tells a failed check from one that Consul has yet to run, which is critical too. The latter has no output,
// but with discard_check_output neither has. Consul begins the first run at a random time within one interval.
func (e *entry) hasRun(c check, found *consulapi.AgentCheck) bool {
	if found.Output != "" || state(found.Status) != critical || e.results[c.id].state == critical || time.Since(e.checksBegan)-c.Interval >= c.Timeout {
		e.checksRun[c.id] = true
	}
	return e.checksRun[c.id]
}

func (in *instance) registration() (*consulapi.AgentServiceRegistration, error) {
	out := &consulapi.AgentServiceRegistration{
		ID: in.id, Name: in.name, Tags: in.tags, Meta: in.meta, EnableTagOverride: in.spec.EnableTagOverride,
		Address: in.address.host, Port: in.address.port,
	}
	consul.Label(out)
	if weights := in.spec.Weights; weights != nil {
		out.Weights = &consulapi.AgentWeights{Passing: weights.Passing, Warning: weights.Warning}
	}
	if len(in.taggedAddresses) > 0 {
		out.TaggedAddresses = map[string]consulapi.ServiceAddress{}
	}
	for tag, text := range in.taggedAddresses {
		tagged := consulapi.ServiceAddress{Address: text, Port: in.address.port}
		if host, port, err := net.SplitHostPort(text); err == nil {
			if tagged.Port, err = strconv.Atoi(port); err != nil {
				return nil, &net.AddrError{Err: "the port of a tagged address must be a number", Addr: text}
			}
			tagged.Address = host
		}
		out.TaggedAddresses[tag] = tagged
	}
	for _, c := range in.checks {
		definition, err := c.definition()
		if err != nil {
			return nil, err
		}
		out.Checks = append(out.Checks, definition)
	}
	return out, nil
}

func (c check) definition() (_ *consulapi.AgentServiceCheck, err error) {
	out := &consulapi.AgentServiceCheck{
		CheckID: consulCheckPrefix + c.id, Name: c.Name, Notes: c.Notes, Status: c.InitialStatus,
		Interval: c.Interval.String(), Timeout: c.Timeout.String(), TLSSkipVerify: c.TLSSkipVerify, TLSServerName: c.TLSServerName,
		SuccessBeforePassing: c.SuccessBeforePassing, FailuresBeforeCritical: c.FailuresBeforeCritical, FailuresBeforeWarning: c.FailuresBeforeWarning,
	}
	switch c.Type {
	case model.CheckHTTP:
		out.Method, out.Header, out.Body = c.Method, c.Header, c.Body
		out.HTTP, err = c.url()
	case model.CheckTCP:
		out.TCP = c.hostPort()
	case model.CheckGRPC:
		if out.GRPC, out.GRPCUseTLS = c.hostPort(), c.GRPCUseTLS; c.GRPCService != "" {
			out.GRPC += "/" + c.GRPCService
		}
	case model.CheckScript:
		out.TTL, out.Interval, out.Timeout = (max(c.Interval, c.Timeout) + scriptSlack).String(), "", ""
	}
	return out, err
}
