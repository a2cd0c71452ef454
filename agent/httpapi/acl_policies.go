package httpapi

import (
	"crypto/sha256"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

var _ = addRoutes([]route{
	{get, "acl/policies", leaderOrStale, perResult, withACLs(reading(listPolicies))},
	{get, "acl/policy/self", leaderOrStale, perResult, reading(listOwnPolicies)},
	{get, "acl/policy/:name", leaderOrStale, perResult, withACLs(reading(getPolicy))},
	{put, "acl/policy/:name", leader, management, withACLs(taking(putPolicy))},
	{del, "acl/policy/:name", leader, management, withACLs(deletePolicy)},

	{get, "acl/roles", leaderOrStale, perResult, withACLs(reading(listRoles))},
	{put, "acl/role", leader, management, withACLs(taking(putRole))},
	{get, "acl/role/:id", leaderOrStale, perResult, withACLs(reading(getRole))},
	{get, "acl/role/name/:name", leaderOrStale, perResult, withACLs(reading(getRoleByName))},
	{put, "acl/role/:id", leader, management, withACLs(taking(putRole))},
	{del, "acl/role/:id", leader, management, withACLs(deleteRole)},
})

// withACLs wraps a handler that has no meaning while ACLs are off.
func withACLs(handle handler) handler {
	return func(r *request) (any, error) {
		if !r.Agent.ACL.Enabled {
			return nil, badRequest("ACL support disabled")
		}
		value, err := handle(r)
		return value, blameCaller(err)
	}
}

// digest is the Hash by which clients tell that an object has changed.
func digest[T any](content T) []byte {
	sum := sha256.Sum256([]byte(model.Hash(content)))
	return sum[:]
}

type policyStub struct {
	api.ACLPolicyListStub
	Hash []byte
}

func showPolicyStub(p *model.ACLPolicy) policyStub {
	stub := api.ACLPolicyListStub{Name: p.Name, Description: p.Description, JobACL: p.JobACL}
	hash := digest([]string{model.Hash(stub), p.RulesHash})
	stub.CreateIndex, stub.ModifyIndex = p.CreateIndex, p.ModifyIndex
	return policyStub{stub, hash}
}

func (c *caller) mayReadPolicy(name string) bool {
	return c.Management || slices.ContainsFunc(c.Policies, func(p *model.ACLPolicy) bool { return p.Name == name })
}

func listPolicies(r *request, v *state.View) (any, error) {
	show := func(p *model.ACLPolicy) any { return showPolicyStub(p) }
	return listing[*model.ACLPolicy]{
		position: func(p *model.ACLPolicy) position { return position{id: p.Name} },
		whole:    show,
		stub:     show,
	}.page(r, keep(v.ACLPolicies(), func(p *model.ACLPolicy) bool { return r.caller.mayReadPolicy(p.Name) }))
}

func listOwnPolicies(r *request, v *state.View) (any, error) {
	if r.guard == nil || r.caller.AccessorID == model.Anonymous {
		return nil, model.ErrDenied
	}
	return listPolicies(r, v)
}

func getPolicy(r *request, v *state.View) (any, error) {
	if !r.caller.mayReadPolicy(r.id()) {
		return nil, model.ErrDenied
	}
	policy := v.ACLPolicy(r.id())
	if policy == nil {
		return nil, notFound("ACL policy not found")
	}
	return struct {
		policyStub
		Rules string
	}{showPolicyStub(policy), policy.Rules}, nil
}

func putPolicy(r *request, policy *api.ACLPolicy) (any, error) {
	if policy.Name != r.id() {
		return nil, badRequest("ACL policy name does not match request path")
	}
	return r.indexOnly(r.Server.Auth.PutPolicy(*policy))
}

func deletePolicy(r *request) (any, error) { return r.indexOnly(r.Server.Auth.DeletePolicy(r.id())) }

func showRole(role *api.ACLRole) any {
	return struct {
		*api.ACLRole
		Hash []byte
	}{role, digest(api.ACLRole{Name: role.Name, Description: role.Description, Policies: role.Policies})}
}

func (r *request) mayReadRole(v *state.View, role *api.ACLRole) bool {
	if r.caller.Management {
		return true
	}
	token := v.ACLToken(r.caller.AccessorID)
	return role != nil && token != nil && slices.Contains(token.RoleIDs, role.ID)
}

func listRoles(r *request, v *state.View) (any, error) {
	return listing[*api.ACLRole]{
		position: func(role *api.ACLRole) position { return position{id: role.ID} },
		whole:    showRole,
		stub:     showRole,
	}.page(r, keep(v.ACLRoles(), func(role *api.ACLRole) bool { return r.mayReadRole(v, role) }))
}

func getRole(r *request, v *state.View) (any, error) { return r.oneRole(v, v.ACLRole(r.id())) }

func getRoleByName(r *request, v *state.View) (any, error) {
	return r.oneRole(v, v.ACLRoleByName(r.id()))
}

func (r *request) oneRole(v *state.View, role *api.ACLRole) (any, error) {
	switch {
	case !r.mayReadRole(v, role):
		return nil, model.ErrDenied
	case role == nil:
		return nil, notFound("ACL role not found")
	}
	return showRole(role), nil
}

type roleRequest struct {
	api.ACLRole
	// KeepID makes a role with the given ID, for one that comes from another cluster.
	KeepID bool
}

func putRole(r *request, in *roleRequest) (any, error) {
	if len(r.path) > 0 && in.ID != r.id() {
		return nil, badRequest("ACL role ID does not match request path")
	}
	role, err := r.Server.Auth.PutRole(in.ACLRole, in.KeepID)
	if err != nil {
		return nil, err
	}
	r.setIndex(role.ModifyIndex)
	return showRole(role), nil
}

func deleteRole(r *request) (any, error) { return r.indexOnly(r.Server.Auth.DeleteRole(r.id())) }
