package upstream

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

func putPolicies(r *replay, e *struct {
	request
	Policies []*policy
}) {
	for _, p := range e.Policies {
		p.CreateIndex, p.ModifyIndex = r.created(value(r.policies.get(p.Name)).CreateIndex), r.index
		r.policies.put(p)
	}
}

func deletePolicies(r *replay, e *names) { r.policies.removeAll(e.Names) }

func putRoles(r *replay, e *struct {
	request
	ACLRoles             []*role
	AllowMissingPolicies bool
}) {
	for _, given := range e.ACLRoles {
		missing := slices.ContainsFunc(given.Policies, func(link *api.ACLRolePolicyLink) bool { return r.policies.get(link.Name) == nil })
		if missing && !e.AllowMissingPolicies || r.roles.any(func(other *role) bool { return other.Name == given.Name && other.ID != given.ID }) {
			return
		}
	}
	for _, given := range e.ACLRoles {
		if old := value(r.roles.get(given.ID)); old.ID == "" || old.Hash != given.Hash {
			given.CreateIndex, given.ModifyIndex = r.created(old.CreateIndex), r.index
			r.roles.put(given)
		}
	}
}

func deleteRoles(r *replay, e *struct {
	request
	ACLRoleIDs []string
}) {
	if r.roles.hasAll(e.ACLRoleIDs) {
		r.roles.removeAll(e.ACLRoleIDs)
	}
}

func putTokens(r *replay, e *struct {
	request
	Tokens []*aclToken
}) {
	for _, t := range e.Tokens {
		t.CreateIndex, t.ModifyIndex = r.index, r.index
		if old := r.tokens.get(t.AccessorID); old != nil {
			t.SecretID, t.CreateTime, t.CreateIndex = old.SecretID, old.CreateTime, old.CreateIndex
		}
		r.tokens.put(t)
	}
}

type accessors struct {
	request
	AccessorIDs []string
}

func deleteTokens(r *replay, e *accessors) { r.tokens.removeAll(e.AccessorIDs) }

func bootstrapACLs(r *replay, e *struct {
	request
	Token      aclToken
	ResetIndex uint64
	// The token has it.
	BootstrapSecret dropped
}) {
	if done := r.indexes.get(bootstrapIndex); done == nil || done.Value == e.ResetIndex {
		e.Token.CreateIndex, e.Token.ModifyIndex = r.index, r.index
		r.tokens.put(&e.Token)
		r.indexes.put(&tableIndex{bootstrapIndex, r.index})
	}
}

func putOneTimeToken(r *replay, t *oneTimeToken) { r.oneTimeTokens.put(t) }

func deleteOneTimeTokens(r *replay, e *accessors) { r.oneTimeTokens.removeAll(e.AccessorIDs) }

func expireOneTimeTokens(r *replay, e *struct {
	request
	Timestamp time.Time
}) {
	r.oneTimeTokens.removeIf(func(t *oneTimeToken) bool { return t.ExpiresAt.Before(e.Timestamp) })
}

func putAuthMethods(r *replay, e *struct {
	request
	AuthMethods []*authMethod
}) {
	for _, method := range e.AuthMethods {
		r.authMethods.put(method)
	}
}

func deleteAuthMethods(r *replay, e *names) {
	if r.authMethods.hasAll(e.Names) {
		r.authMethods.removeAll(e.Names)
	}
}

func putBindingRules(r *replay, e *struct {
	request
	ACLBindingRules         []*bindingRule
	AllowMissingAuthMethods dropped
}) {
	for _, rule := range e.ACLBindingRules {
		r.bindingRules.put(rule)
	}
}

func deleteBindingRules(r *replay, e *struct {
	request
	ACLBindingRuleIDs []string
}) {
	if r.bindingRules.hasAll(e.ACLBindingRuleIDs) {
		r.bindingRules.removeAll(e.ACLBindingRuleIDs)
	}
}
