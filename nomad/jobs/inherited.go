package jobs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/scheduler"
)

// Identities are the servers' defaults, each of which may be nil. Upstream writes them into a job, and Drover does not.
type Identities struct{ Vault, ConsulTask, ConsulService *api.WorkloadIdentity }

// keepUpstreams is for a job that came with a takeover, and so has what upstream added to its file. It keeps that in
// the submitted spec, which it may modify, where the difference alone would replace allocations or make a new version.
func (s *Service) keepUpstreams(view *state.View, spec *api.Job, current *model.Job) *api.Job {
	if takeover := view.Settings().Takeover; takeover == nil || current == nil || current.CreateIndex > takeover.Index {
		return spec
	}
	defaults, stored := s.config.Identities, model.Copy(current.Spec)
	sameConsul := defaults.ConsulTask == nil || !changesConsulBlocks(spec, view.JobSource(current.JobKey, current.Version))
	kept := model.Copy(spec)
	for i, group := range kept.TaskGroups {
		if before := stored.LookupTaskGroup(*group.Name); before != nil {
			defaults.keepInGroup(group, before, sameConsul)
			if !scheduler.Destructive(stored, kept, *group.Name) {
				spec.TaskGroups[i] = group
			}
		}
	}
	stored.Stop = spec.Stop
	if model.Hash(s.withoutImpliedConstraints(spec)) == model.Hash(s.withoutImpliedConstraints(stored)) {
		return stored
	}
	return spec
}

var consulBlock = regexp.MustCompile(`(?i)\bconsul"?\s*:?\s*\{`)

// changesConsulBlocks reports whether a job gets its first consul block or loses its last. Only the
// source tells, since older releases store a block that says nothing where the file has none.
func changesConsulBlocks(spec *api.Job, source *model.JobSource) bool {
	has := slices.ContainsFunc(spec.TaskGroups, func(group *api.TaskGroup) bool {
		return group.Consul != nil || slices.ContainsFunc(group.Tasks, func(task *api.Task) bool { return task.Consul != nil })
	})
	return source != nil && source.Submission.Source != "" && has != consulBlock.MatchString(source.Submission.Source)
}

func (d Identities) keepInGroup(group, stored *api.TaskGroup, sameConsul bool) {
	saysNothing := func(block *api.Consul) bool { return block == nil || *block == api.Consul{Cluster: "default"} }
	if sameConsul && saysNothing(group.Consul) && saysNothing(stored.Consul) {
		group.Consul = stored.Consul
	}
	d.keepInServices(group.Services, stored.Services)
	for _, task := range group.Tasks {
		if i := slices.IndexFunc(stored.Tasks, func(t *api.Task) bool { return t.Name == task.Name }); i >= 0 {
			d.keepInServices(task.Services, stored.Tasks[i].Services)
			d.keepInTask(task, stored.Tasks[i])
		}
	}
}

func (d Identities) keepInTask(task, stored *api.Task) {
	keepSignal(task.Identity, stored.Identity)
	implied := map[string]*api.WorkloadIdentity{"consul_default": d.ConsulTask, "vault_default": d.Vault}
	for _, before := range stored.Identities {
		if i := slices.IndexFunc(task.Identities, func(id *api.WorkloadIdentity) bool { return id.Name == before.Name }); i >= 0 {
			keepSignal(task.Identities[i], before)
		} else if isLike(before, implied[before.Name]) {
			task.Identities = append(task.Identities, before)
		}
	}
}

// keepSignal allows for upstream's capitals.
func keepSignal(identity, stored *api.WorkloadIdentity) {
	if strings.EqualFold(identity.ChangeSignal, stored.ChangeSignal) {
		identity.ChangeSignal = stored.ChangeSignal
	}
}

func (d Identities) keepInServices(services, stored []*api.Service) {
	for _, service := range services {
		i := slices.IndexFunc(stored, func(s *api.Service) bool {
			return s.Name == service.Name && s.PortLabel == service.PortLabel && s.TaskName == service.TaskName && s.Provider == service.Provider
		})
		switch {
		case i < 0 || stored[i].Identity == nil:
		case service.Identity != nil:
			// Upstream replaces these.
			service.Identity.Name, service.Identity.ServiceName = stored[i].Identity.Name, stored[i].Identity.ServiceName
		case isLike(stored[i].Identity, d.ConsulService):
			service.Identity = stored[i].Identity
		}
	}
}

func isLike(identity, configured *api.WorkloadIdentity) bool {
	return configured != nil && identity.TTL == configured.TTL && slices.Equal(identity.Audience, configured.Audience)
}

// withoutImpliedConstraints returns a copy without those that follow from the rest of a job. Each release has others.
func (s *Service) withoutImpliedConstraints(spec *api.Job) *api.Job {
	spec = model.Copy(spec)
	drop := func(constraints *[]*api.Constraint) {
		if *constraints = slices.DeleteFunc(*constraints, s.isImplied); len(*constraints) == 0 {
			*constraints = nil
		}
	}
	for _, group := range spec.TaskGroups {
		drop(&group.Constraints)
		for _, task := range group.Tasks {
			drop(&task.Constraints)
		}
	}
	return spec
}

func (s *Service) isImplied(c *api.Constraint) bool {
	return slices.ContainsFunc(s.config.Implied, func(implied api.Constraint) bool {
		sameLeft := c.LTarget == implied.LTarget || strings.HasSuffix(implied.LTarget, ".") && strings.HasPrefix(c.LTarget, implied.LTarget)
		return sameLeft && c.Operand == implied.Operand && (implied.RTarget == "" || c.RTarget == implied.RTarget)
	})
}
