package keyring

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const (
	vaultIdentity  = "vault_default"
	consulIdentity = "consul_default"
)

// workloadIdentity is what a token says, apart from when it was made.
type workloadIdentity struct {
	subject  string
	audience []string
	ttl      time.Duration
	claims   model.WorkloadClaims
}

// findIdentity takes the claims from the allocation's own version of its job. All that the
// node can choose is what the ${...} references in a service name expand to.
func (c *Config) findIdentity(alloc *model.Allocation, node *model.Node, request *rpc.IdentityRequest) (*workloadIdentity, error) {
	group := alloc.TaskGroup()
	// An empty task stands for the group.
	task := &api.Task{Services: group.Services}
	if request.Task != "" {
		i := slices.IndexFunc(group.Tasks, func(t *api.Task) bool { return t.Name == request.Task })
		if i < 0 {
			return nil, model.NotFound.Errorf("group %q has no task %q", alloc.GroupName, request.Task)
		}
		task = group.Tasks[i]
	}
	parent, _ := alloc.Job.Parent()
	claims := model.WorkloadClaims{Namespace: alloc.Namespace, JobID: cmp.Or(parent.ID, alloc.JobID), AllocID: alloc.ID}

	var spec *api.WorkloadIdentity
	name := request.Name
	if request.Service != "" {
		if claims.Service = cmp.Or(request.ServiceAs, request.Service); !canExpandTo(request.Service, claims.Service) {
			return nil, model.Denied.Errorf("service %q cannot be named %q", request.Service, claims.Service)
		}
		spec, name = c.ofService(task, request.Service)
	} else if task.Name != "" {
		claims.Task = task.Name
		spec = c.ofTask(task, name)
	}
	if spec == nil {
		return nil, model.NotFound.Errorf("neither the job nor the servers define the identity %q", cmp.Or(name, request.Service))
	}

	if consul := cmp.Or(task.Consul, group.Consul); consul != nil && (claims.Service != "" || name == consulIdentity) {
		claims.ConsulNamespace = consul.Namespace
	}
	if name == vaultIdentity {
		if task.Vault != nil {
			claims.VaultNamespace, claims.VaultRole = textOf(task.Vault.Namespace), task.Vault.Role
		}
		claims.Extra = c.extraClaims(alloc, node, task, &claims)
	}
	subject := []string{c.Region, claims.Namespace, claims.JobID, alloc.GroupName, cmp.Or(request.Service, claims.Task), name}
	return &workloadIdentity{subject: strings.Join(subject, ":"), audience: spec.Audience, ttl: spec.TTL, claims: claims}, nil
}

func (c *Config) ofTask(task *api.Task, name string) *api.WorkloadIdentity {
	if i := slices.IndexFunc(task.Identities, func(id *api.WorkloadIdentity) bool { return id.Name == name }); i >= 0 {
		return task.Identities[i]
	}
	switch {
	case task.Identity != nil && name == task.Identity.Name:
		return task.Identity
	case name == model.DefaultIdentity:
		return &api.WorkloadIdentity{Audience: []string{"nomadproject.io"}}
	case name == vaultIdentity && task.Vault != nil:
		return c.Vault
	case name == consulIdentity:
		return c.ConsulTask
	}
	return nil
}

func (c *Config) ofService(task *api.Task, serviceName string) (spec *api.WorkloadIdentity, name string) {
	i := slices.IndexFunc(task.Services, func(s *api.Service) bool {
		return s.Name == serviceName && cmp.Or(s.Provider, api.ServiceProviderConsul) == api.ServiceProviderConsul
	})
	if i < 0 {
		return nil, ""
	}
	service := task.Services[i]
	name = service.Name + "-" + service.PortLabel
	if owner := cmp.Or(task.Name, service.TaskName); owner != "" {
		name = owner + "-" + name
	}
	return cmp.Or(service.Identity, c.ConsulService), "consul-service_" + name
}

// canExpandTo reports whether name has the text that pattern has before its first
// ${...} reference and after its last.
func canExpandTo(pattern, name string) bool {
	before, rest, hasReference := strings.Cut(pattern, "${")
	if !hasReference {
		return name == pattern
	}
	name, starts := strings.CutPrefix(name, before)
	return starts && strings.HasSuffix(name, rest[strings.LastIndex(rest, "}")+1:])
}

// extraClaims fills in the references in Vault's extra claims, and leaves those that it does not know.
func (c *Config) extraClaims(alloc *model.Allocation, node *model.Node, task *api.Task, claims *model.WorkloadClaims) map[string]string {
	var vaultCluster string
	if task.Vault != nil {
		vaultCluster = task.Vault.Cluster
	}
	references := strings.NewReplacer(
		"${job.region}", c.Region, "${job.namespace}", claims.Namespace, "${job.id}", claims.JobID,
		"${job.node_pool}", textOf(alloc.Job.Spec.NodePool), "${group.name}", alloc.GroupName,
		"${alloc.id}", alloc.ID, "${task.name}", task.Name,
		"${node.id}", node.ID, "${node.datacenter}", node.Datacenter, "${node.pool}", node.Pool, "${node.class}", node.Class,
		"${vault.cluster}", vaultCluster, "${vault.namespace}", claims.VaultNamespace, "${vault.role}", claims.VaultRole,
	)
	extra := map[string]string{}
	for name, text := range c.VaultClaims {
		extra[name] = references.Replace(text)
	}
	return extra
}

func textOf(optional *string) string { return *cmp.Or(optional, new("")) }
