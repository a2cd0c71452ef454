package acl

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

func showRole(role *api.ACLRole) any {
	return struct {
		*api.ACLRole
		Hash []byte
	}{role, digest(api.ACLRole{Name: role.Name, Description: role.Description, Policies: role.Policies})}
}

func mayReadRole(r *httpapi.Request, v *state.View, role *api.ACLRole) bool {
	if r.Caller.Management {
		return true
	}
	token := v.ACLToken(r.Caller.AccessorID)
	return role != nil && token != nil && slices.Contains(token.RoleIDs, role.ID)
}

func listRoles(r *httpapi.Request, v *state.View) (any, error) {
	return httpapi.Listing[*api.ACLRole]{
		Position: func(role *api.ACLRole) httpapi.Position { return httpapi.Position{ID: role.ID} },
		Full:     showRole,
		Stub:     showRole,
	}.Page(r, httpapi.Select(v.ACLRoles(), func(role *api.ACLRole) bool { return mayReadRole(r, v, role) }))
}

func getRole(r *httpapi.Request, v *state.View) (any, error) { return oneRole(r, v, v.ACLRole(r.ID())) }

func getRoleByName(r *httpapi.Request, v *state.View) (any, error) {
	return oneRole(r, v, v.ACLRoleByName(r.ID()))
}

func oneRole(r *httpapi.Request, v *state.View, role *api.ACLRole) (any, error) {
	switch {
	case !mayReadRole(r, v, role):
		return nil, model.ErrDenied
	case role == nil:
		return nil, httpapi.NotFound("ACL role not found")
	}
	return showRole(role), nil
}

type roleRequest struct {
	api.ACLRole
	// KeepID makes a role with the given ID, for one that comes from another cluster.
	KeepID bool
}

func (d Deps) putRole(r *httpapi.Request, in *roleRequest) (any, error) {
	if len(r.PathValues) > 0 && in.ID != r.ID() {
		return nil, httpapi.BadRequest("ACL role ID does not match request path")
	}
	role, err := d.Auth.PutRole(in.ACLRole, in.KeepID)
	if err != nil {
		return nil, err
	}
	r.SetIndex(role.ModifyIndex)
	return showRole(role), nil
}

func (d Deps) deleteRole(r *httpapi.Request) (any, error) {
	return r.IndexOnly(d.Auth.DeleteRole(r.ID()))
}
