package consul

import (
	"context"
	"errors"
	"fmt"
	"slices"

	consulapi "github.com/hashicorp/consul/api"
)

// sync reads Consul's services once, and corrects what differs. That also restores services that Consul has lost.
func (r *Registrar) sync(ctx context.Context, w work) error {
	var listed map[string]*consulapi.AgentService
	var checks map[string]*consulapi.AgentCheck
	err := r.agent.get(ctx, "/v1/agent/services", &listed)
	var pruneErr error
	if err == nil {
		r.reached = true
		if pruneErr = r.deregister(ctx, w, listed); unreachable(pruneErr) {
			err = pruneErr
		}
	}
	for _, gone := range w.removals {
		gone.done()
	}
	for _, tried := range w.pruneWaiters {
		close(tried)
	}
	if err != nil || pruneErr != nil {
		r.mu.Lock()
		r.needsPrune = true
		r.mu.Unlock()
	}
	if err == nil && len(w.wanted) > 0 {
		err = r.agent.get(ctx, "/v1/agent/checks", &checks)
	}

	all := []error{err, pruneErr}
	for id, service := range w.wanted {
		status := Status{Err: err, Checks: checks}
		if err == nil && (!service.sent || w.removals[id] != nil || listed[id] == nil || lacksChecks(service.Registration, checks)) {
			// What was read is older than this registration.
			status = Status{Err: r.register(ctx, service, listed[id])}
			status.TokenUnknown = tokenUnknown(status.Err)
			if all = append(all, status.Err); unreachable(status.Err) {
				err = status.Err
			}
		}
		if service.Watch != nil && ctx.Err() == nil {
			service.Watch(status)
		}
	}
	return errors.Join(all...)
}

func lacksChecks(service *consulapi.AgentServiceRegistration, checks map[string]*consulapi.AgentCheck) bool {
	return slices.ContainsFunc(service.Checks, func(check *consulapi.AgentServiceCheck) bool { return checks[check.CheckID] == nil })
}

func (r *Registrar) register(ctx context.Context, service *wanted, present *consulapi.AgentService) error {
	registration := *service.Registration
	if registration.EnableTagOverride && present != nil && present.Meta[metaTags] == registration.Meta[metaTags] {
		registration.Tags = present.Tags
	}
	err := r.agent.call(ctx, service.Token, func(q *consulapi.QueryOptions) error {
		options := consulapi.ServiceRegisterOpts{ReplaceExistingChecks: true, Token: q.Token}
		return r.agent.api.Agent().ServiceRegisterOpts(&registration, options.WithContext(q.Context()))
	})
	service.sent = err == nil
	return err
}

// deregister removes what was asked for and what an earlier run left behind.
func (r *Registrar) deregister(ctx context.Context, w work, listed map[string]*consulapi.AgentService) (failed error) {
	for id, gone := range w.removals {
		// The agent's token may not be allowed to see a service that is there all the same.
		err := r.agent.deregister(ctx, id, gone.token)
		if unreachable(err) {
			return err
		} else if err != nil && listed[id] != nil {
			failed = errors.Join(failed, err)
		}
		// From here on it is a leftover like any other.
		r.mu.Lock()
		if r.removals[id] == gone {
			delete(r.removals, id)
		}
		r.mu.Unlock()
		gone.done()
	}
	for id := range listed {
		if r.isStale(w, id) {
			if failed = errors.Join(failed, r.agent.deregister(ctx, id, "")); unreachable(failed) {
				break
			}
		}
	}
	return failed
}

func (a *Agent) deregister(ctx context.Context, id, token string) error {
	err := a.call(ctx, token, func(q *consulapi.QueryOptions) error { return a.api.Agent().ServiceDeregisterOpts(id, q) })
	if token != "" && refused(err) {
		return a.deregister(ctx, id, "")
	} else if err != nil {
		return fmt.Errorf("deregistering %s: %w", id, err)
	}
	return nil
}
