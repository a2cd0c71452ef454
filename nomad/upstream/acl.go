package upstream

import (
	"errors"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
)

type policy struct {
	api.ACLPolicy
	// Both follow from the rules.
	Hash, RulesJSON dropped
}

func (p *policy) key() key { return key{ID: p.Name} }

func (p *policy) describe() string { return named("ACL policy", p.Name) }

type role struct {
	api.ACLRole
	// Hash tells whether a write changes anything.
	Hash string
}

func (r *role) key() key { return key{ID: r.ID} }

func (r *role) describe() string { return named("ACL role", r.Name) }

type aclToken struct {
	AccessorID, SecretID, Name, Type string
	Policies                         []string
	Roles                            []api.ACLTokenRoleLink
	Global                           bool
	CreateTime, ExpirationTime       time.Time
	ExpirationTTL                    time.Duration
	CreateIndex, ModifyIndex         uint64
	Hash                             dropped
}

func (t *aclToken) key() key { return key{ID: t.AccessorID} }

func (t *aclToken) describe() string { return named("ACL token", t.AccessorID) }

// authMethod and bindingRule are enough of either to name it.
type authMethod struct {
	partial
	Name string
}

func (m *authMethod) key() key { return key{ID: m.Name} }

func (m *authMethod) describe() string { return named("auth method", m.Name) }

type bindingRule struct {
	partial
	ID, AuthMethod string
}

func (r *bindingRule) key() key { return key{ID: r.ID} }

func (r *bindingRule) describe() string {
	return named("binding rule", r.ID) + named(" of auth method", r.AuthMethod)
}

type oneTimeToken struct {
	OneTimeSecretID, AccessorID string
	ExpiresAt                   time.Time
	CreateIndex, ModifyIndex    dropped
}

func (t *oneTimeToken) key() key { return key{ID: t.AccessorID} }

func (t *oneTimeToken) describe() string {
	return named("the one-time token of ACL token", t.AccessorID)
}

func (c *converter) readACLs() {
	for p := range c.in.policies.each(c) {
		c.refuse(p.describe(), validate.ACLPolicy(&p.ACLPolicy))
		c.out.Policies = append(c.out.Policies, &model.ACLPolicy{ACLPolicy: p.ACLPolicy, RulesHash: model.Hash(p.Rules)})
	}
	for r := range c.in.roles.each(c) {
		c.out.Roles = append(c.out.Roles, &r.ACLRole)
	}
	for t := range c.in.tokens.each(c) {
		c.addToken(t)
	}
	for t := range c.in.oneTimeTokens.each(c) {
		if c.in.tokens.get(t.AccessorID) != nil {
			c.out.OneTimeTokens = append(c.out.OneTimeTokens, &model.OneTimeToken{SecretHash: model.Hash(t.OneTimeSecretID), AccessorID: t.AccessorID, Expires: t.ExpiresAt})
		}
	}
	unsupported := errors.New("this version of Drover has no auth methods")
	for method := range c.in.authMethods.each(c) {
		c.refuse(method.describe(), unsupported)
	}
	for rule := range c.in.bindingRules.each(c) {
		c.refuse(rule.describe(), unsupported)
	}
}

func (c *converter) addToken(t *aclToken) {
	c.refuse(t.describe(), oneOf("type", t.Type, "client", model.ManagementToken))
	if t.SecretID == "" {
		c.refuse(t.describe(), errors.New("it has no secret"))
	}
	token := &model.ACLToken{
		AccessorID: t.AccessorID, SecretID: t.SecretID, Name: t.Name, Type: t.Type, Policies: t.Policies, Global: t.Global,
		CreateTime: t.CreateTime, Expires: t.ExpirationTime, TTL: t.ExpirationTTL, CreateIndex: t.CreateIndex, ModifyIndex: t.ModifyIndex,
	}
	for _, link := range t.Roles {
		token.RoleIDs = append(token.RoleIDs, link.ID)
	}
	c.out.Tokens = append(c.out.Tokens, token)
	// Tokens without a bootstrap came from another region. Nobody may bootstrap beside them.
	if c.out.BootstrapIndex == 0 && t.Type == model.ManagementToken {
		c.out.BootstrapIndex = max(t.CreateIndex, 1)
	}
}
