package runner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
)

// initProvisions asks each provider what the allocation needs of it.
func (r *Runner) initProvisions() {
	p := &r.provisions
	p.resources = r.files().resources(r.input.Alloc, func() *model.Allocation { return r.Summary().Alloc })
	if p.list, p.unadopted = nil, nil; p.asked == nil {
		p.asked = map[string]*provide.Provision{}
	}
	withdraws, adopted := false, r.state.Adopted
	for _, provider := range r.node.Providers {
		provision, asked := p.asked[provider.ID]
		if !asked {
			if err := (heir{r}).adoptBy(provider); err != nil {
				p.unadopted = cmp.Or(p.unadopted, err)
				continue
			}
			if provider.For != nil {
				r.node.asking.Lock()
				provision = guardedProvision(providerView{r}, provider)
				r.node.asking.Unlock()
			}
			p.asked[provider.ID] = provision
		}
		if provision == nil {
			continue
		}
		p.list = append(p.list, provision)
		withdraws = withdraws || provision.Withdraw != nil
		if provision.Acquire != nil || provision.Release != nil {
			release := provision.Release
			if adopted {
				release = reacquiring(provision.Acquire, release)
			}
			p.resources = append(p.resources, resource{lifecycle.Resource{ID: provider.ID, Title: provider.Title}, provision.Acquire, release})
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.input.Withdraws, r.input.Resources = withdraws, nil
	if r.state.Began && !r.state.MayHold {
		// Its tasks did without whatever an upgrade has added to the list since.
		for _, id := range r.state.Held {
			held, _ := p.resourceByID(id)
			r.input.Resources = append(r.input.Resources, held.Resource)
		}
		return
	}
	for _, resource := range p.resources {
		r.input.Resources = append(r.input.Resources, resource.Resource)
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
