package consul

import (
	"context"
	"maps"
	"slices"
	"time"

	consulapi "github.com/hashicorp/consul/api"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
)

// describeTimeout is how long an adoption waits for Consul's attributes.
const describeTimeout = 2 * time.Second

// adoptNode finds Consul's attributes first, since the names and tags of registered services may use them.
func (c *Client) adoptNode(*handover.Node) error {
	if !c.options.Fingerprint {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), describeTimeout)
	defer cancel()
	// The fingerprint loop reports a failure, and tries again.
	if found, err := c.describe(ctx); err == nil {
		c.setAttributes(found, nil)
	}
	return nil
}

// inheritedKey holds a service's token from upstream, until the service's interpolated name is known.
func inheritedKey(task, spelled string) string { return "inherited/" + task + "/" + spelled }

// adopt records the tokens of upstream's logins. What had no identity goes on with the agent's token, and needs no server for that.
func adopt(alloc provide.Alloc, from *handover.Alloc) error {
	held, group := map[string]Token{}, from.Assigned.TaskGroup()
	for task, service := range model.Services(group) {
		if service.Provider != model.ProviderConsul {
			continue
		}
		key := inheritedKey("", service.Name)
		if task != nil {
			key = inheritedKey(task.Name, service.Name)
		}
		if service.Identity == nil {
			held[key] = Token{}
		} else if token, saved := from.Credentials.ConsulServices[service.Identity.Name]; saved {
			held[key] = Token(token)
		}
	}
	others := slices.Collect(maps.Values(from.Credentials.ConsulServices))
	for _, task := range group.Tasks {
		token, saved := from.Credentials.ConsulTasks[task.Name]
		hasIdentity := slices.ContainsFunc(task.Identities, func(identity *api.WorkloadIdentity) bool { return identity.Name == taskIdentity })
		if saved || !hasIdentity && (len(task.Templates) > 0 || asksForToken(group, task)) {
			held[taskKey(task.Name)] = Token(token)
		}
		// Some releases log in again when they restart, and the task still has the token before.
		if old := from.Tasks[task.Name]; saved && old.Start != nil && task.Env["CONSUL_TOKEN"] == "" {
			others = append(others, handover.ConsulToken{Secret: old.Start.Env["CONSUL_TOKEN"]})
		}
	}
	for _, other := range others {
		if other.Secret != "" && !slices.ContainsFunc(slices.Collect(maps.Values(held)), func(token Token) bool { return token.Secret == other.Secret }) {
			held["spare/"+digest(other.Secret)] = Token(other)
		}
	}
	if len(held) == 0 {
		return nil
	}
	return alloc.Save(tokensRecord, held)
}

// inherit makes upstream's token that of the service.
func (t *Tokens) inherit(inherited, key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	token, found := t.held[inherited]
	if _, has := t.held[key]; found && !has {
		t.held[key] = token
		delete(t.held, inherited)
	}
}

// Registered is a service as the Consul agent has it.
type Registered struct {
	*consulapi.AgentService
	// Checks are in the order of their IDs.
	Checks []*consulapi.AgentCheck
}

// Find waits for the Consul agent to answer, passing each failure to waiting, and returns the first service that fits, or nil.
func (a *Agent) Find(ctx context.Context, fits func(*consulapi.AgentService) bool, waiting func(error)) (*Registered, error) {
	var services map[string]*consulapi.AgentService
	var checks map[string]*consulapi.AgentCheck
	for backoff := idleBackoff; ; {
		err := a.get(ctx, "/v1/agent/services", &services)
		if err == nil {
			err = a.get(ctx, "/v1/agent/checks", &checks)
		}
		if err == nil {
			break
		}
		if waiting(err); !backoff.Wait(ctx) {
			return nil, ctx.Err()
		}
	}
	for _, id := range slices.Sorted(maps.Keys(services)) {
		if !fits(services[id]) {
			continue
		}
		found := &Registered{AgentService: services[id]}
		for _, checkID := range slices.Sorted(maps.Keys(checks)) {
			if checks[checkID].ServiceID == id {
				found.Checks = append(found.Checks, checks[checkID])
			}
		}
		return found, nil
	}
	return nil, nil
}

// TakeCheck removes the check that a definition stands for from the list, and returns its ID or "".
func (r *Registered) TakeCheck(definition *consulapi.AgentServiceCheck) string {
	kinds := map[string]string{"http": definition.HTTP, "tcp": definition.TCP, "grpc": definition.GRPC, "ttl": definition.TTL}
	i := slices.IndexFunc(r.Checks, func(check *consulapi.AgentCheck) bool {
		return check.Name == definition.Name && (check.Type == "" || kinds[check.Type] != "")
	})
	if i < 0 {
		return ""
	}
	id := r.Checks[i].CheckID
	r.Checks = slices.Delete(r.Checks, i, i+1)
	return id
}

// Succeed gives a port of this agent the IDs under which an upstream agent that was killed left it
// registered, so that it is not there twice. It returns when Consul has answered, or ctx ends.
func (a *Agent) Succeed(ctx context.Context, port *consulapi.AgentServiceRegistration, isUpstreams func(id string) bool) {
	found, _ := a.Find(ctx, func(s *consulapi.AgentService) bool {
		return isUpstreams(s.ID) && s.Service == port.Name && s.Address == port.Address && s.Port == port.Port
	}, func(error) {})
	if found == nil {
		return
	}
	port.ID = found.ID
	if len(found.Checks) > 0 {
		port.Checks[0].CheckID = found.Checks[0].CheckID
	}
}
