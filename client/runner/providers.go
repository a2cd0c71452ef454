package runner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
)

// meetProviders asks each provider what the allocation needs of it.
func (r *Runner) meetProviders() {
	r.resources = r.ownResources(r.input.Alloc)
	withdraws := false
	for _, provider := range r.node.Providers {
		if provider.For == nil {
			continue
		}
		provision := provider.For(providerView{r})
		if provision == nil {
			continue
		}
		provision = contained(*provision, provider.Title, r.node.Logger)
		r.provisions = append(r.provisions, provision)
		withdraws = withdraws || provision.Withdraw != nil
		if provision.Acquire != nil || provision.Release != nil {
			r.resources = append(r.resources, resource{lifecycle.Resource{ID: provider.ID, Title: provider.Title}, provision.Acquire, provision.Release})
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.input.Withdraws = withdraws
	if r.state.Began {
		// Its tasks did without whatever an upgrade has added to the list since.
		for _, id := range r.state.Held {
			held, _ := r.resourceByID(id)
			r.input.Resources = append(r.input.Resources, held.Resource)
		}
		return
	}
	for _, resource := range r.resources {
		r.input.Resources = append(r.input.Resources, resource.Resource)
	}
}

type companions struct {
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// startCompanions needs the lock.
func (r *Runner) startCompanions(ctx context.Context) {
	if r.companions != nil || !r.state.Ready(r.input.Resources) || r.state.Over() {
		return
	}
	r.companions = new(companions)
	ctx, r.companions.cancel = context.WithCancel(ctx)
	for _, provision := range r.provisions {
		if provision.Run != nil {
			r.companions.running.Go(func() { provision.Run(ctx) })
		}
	}
}

func (r *Runner) stopCompanions() {
	r.mu.Lock()
	started := r.companions
	r.mu.Unlock()
	if started != nil {
		started.cancel()
		started.running.Wait()
	}
}

func (r *Runner) withdraw(ctx context.Context, task string) {
	for _, provision := range slices.Backward(r.provisions) {
		if provision.Withdraw != nil {
			provision.Withdraw(ctx, task)
		}
	}
}

type grantKey struct{ task, provider string }

// Granted merges what providers give a task and its group.
func (r *Runner) Granted(task string) provide.Grant {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := provide.Grant{Env: map[string]string{}, TemplateEnv: map[string]string{}}
	order := func(a, b grantKey) int {
		return cmp.Or(cmp.Compare(a.task, b.task), cmp.Compare(a.provider, b.provider))
	}
	for _, key := range slices.SortedFunc(maps.Keys(r.grants), order) {
		if key.task != "" && key.task != task {
			continue
		}
		one := r.grants[key]
		maps.Copy(all.Env, one.Env)
		maps.Copy(all.TemplateEnv, one.TemplateEnv)
		all.Mounts, all.Devices = append(all.Mounts, one.Mounts...), append(all.Devices, one.Devices...)
		all.Network, all.DNS = cmp.Or(one.Network, all.Network), cmp.Or(one.DNS, all.DNS)
		all.NomadToken = cmp.Or(one.NomadToken, all.NomadToken)
		all.Consul, all.Vault = cmp.Or(one.Consul, all.Consul), cmp.Or(one.Vault, all.Vault)
	}
	return all
}
