package transfer

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/command/internal/ptr"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
)

const (
	kindPolicy = "policy"
	kindRole   = "role"
	kindToken  = "token"
)

func policyPath(name string) string { return "acl/policy/" + escape(name) }

func rolePath(name string) string { return "acl/role/name/" + escape(name) }

func tokenPath(accessor string) string { return "acl/token/" + escape(accessor) }

var policies = kind{
	name: kindPolicy, path: policyPath, acl: true,
	list: func(ctx context.Context, s *source) ([]Ref, error) {
		refs, err := listNames(ctx, s, kindPolicy, "acl/policies")
		for _, ref := range refs {
			s.policies = append(s.policies, ref.Name)
		}
		return refs, err
	},
	read: func(ctx context.Context, s *source, ref Ref) (*object, error) {
		policy, err := get[api.ACLPolicy](ctx, s.reader, "", policyPath(ref.Name))
		if policy == nil {
			return nil, err
		}
		refusal := validate.ACLPolicy(policy)
		return plainObject(ref, policyPath(ref.Name), policy, func(p api.ACLPolicy) api.ACLPolicy {
			p.CreateIndex, p.ModifyIndex = 0, 0
			return p
		}).refuseOn(refusal), nil
	},
}

var roles = kind{
	name: kindRole, path: rolePath, acl: true, read: readRole,
	list: func(ctx context.Context, s *source) ([]Ref, error) { return listNames(ctx, s, kindRole, "acl/roles") },
}

func readRole(ctx context.Context, s *source, ref Ref) (*object, error) {
	role, err := get[api.ACLRole](ctx, s.reader, "", rolePath(ref.Name))
	if role == nil {
		return nil, err
	}
	var needs []Ref
	var notes []Entry
	role.Policies = slices.DeleteFunc(role.Policies, func(link *api.ACLRolePolicyLink) bool {
		name := ptr.Deref(link).Name
		if !slices.Contains(s.policies, name) {
			notes = append(notes, ref.entry(Warning, "its link to the deleted policy %q is left out", name))
			return true
		}
		needs = append(needs, Ref{Kind: kindPolicy, Name: name})
		return false
	})
	o := plainObject(ref, rolePath(ref.Name), role, func(r api.ACLRole) api.ACLRole {
		return api.ACLRole{Name: r.Name, Description: r.Description, Policies: r.Policies}
	})
	o.needs, o.notes = needs, notes
	o.write = func(ctx context.Context, t *target, _ *targetState) (uint64, error) { return t.putRole(ctx, *role) }
	if len(role.Policies) == 0 {
		return o.exclude(Skipped, "it has no policy left, and grants nothing"), nil
	}
	return o.refuseOn(validate.ACLRole(role)), nil
}

// putRole writes a role under its ID on the source, unless the target already uses the name or the ID.
func (t *target) putRole(ctx context.Context, role api.ACLRole) (uint64, error) {
	named, err := get[api.ACLRole](ctx, t.reader, "", rolePath(role.Name))
	if err != nil {
		return 0, err
	}
	holder, err := get[api.ACLRole](ctx, t.reader, "", "acl/role/"+escape(role.ID))
	if err != nil {
		return 0, err
	}
	keepID := named == nil && holder == nil
	if !keepID {
		role.ID = ptr.Deref(named).ID
	}
	return t.put(ctx, "", "acl/role", struct {
		api.ACLRole
		KeepID bool
	}{role, keepID}, nil)
}

var tokens = kind{name: kindToken, path: tokenPath, acl: true, list: listTokens, read: readToken}

func listTokens(ctx context.Context, s *source) (refs []Ref, err error) {
	stubs, err := list[api.ACLTokenListStub](ctx, s.reader, "", "acl/tokens")
	for _, stub := range stubs {
		refs = append(refs, Ref{Kind: kindToken, Name: stub.AccessorID})
	}
	return refs, err
}

func readToken(ctx context.Context, s *source, ref Ref) (*object, error) {
	token, err := get[api.ACLToken](ctx, s.reader, "", tokenPath(ref.Name))
	if token == nil {
		return nil, err
	}
	// Roles go by name, as the target may have them under other IDs.
	var links []*api.ACLTokenRoleLink
	var needs []Ref
	for _, link := range token.Roles {
		role, err := get[api.ACLRole](ctx, s.reader, "", "acl/role/"+escape(ptr.Deref(link).ID))
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(ptr.Deref(role).Policies, func(p *api.ACLRolePolicyLink) bool { return slices.Contains(s.policies, ptr.Deref(p).Name) }) {
			links, needs = append(links, &api.ACLTokenRoleLink{Name: role.Name}), append(needs, Ref{Kind: kindRole, Name: role.Name})
		}
	}
	for _, name := range token.Policies {
		needs = append(needs, Ref{Kind: kindPolicy, Name: name})
	}
	token.Roles = links
	o := plainObject(ref, tokenPath(ref.Name), token, normalizeToken)
	o.needs = needs
	find := o.find
	o.find = func(ctx context.Context, t *target) (*targetState, error) {
		found, err := find(ctx, t)
		if found == nil && err == nil && token.Type == model.ManagementToken && t.ownSecret == token.SecretID {
			// The target was bootstrapped with this secret, and so has it under another accessor.
			found = &targetState{same: true}
		}
		return found, err
	}
	switch {
	case token.ExpirationTime != nil && token.ExpirationTime.Before(time.Now()):
		return o.exclude(Skipped, "it has expired"), nil
	case token.Type == model.ClientToken && len(needs) == 0:
		return o.exclude(Skipped, "it has no role left, and grants nothing"), nil
	}
	return o.refuseOn(validate.ACLToken(token)), nil
}

func normalizeToken(t api.ACLToken) api.ACLToken {
	normal := api.ACLToken{SecretID: t.SecretID, Name: t.Name, Type: t.Type, Policies: slices.Sorted(slices.Values(t.Policies))}
	for _, link := range t.Roles {
		normal.Roles = append(normal.Roles, &api.ACLTokenRoleLink{Name: link.Name})
	}
	slices.SortFunc(normal.Roles, func(a, b *api.ACLTokenRoleLink) int { return strings.Compare(a.Name, b.Name) })
	return normal
}
