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

func (p *policy) describe() string { return named("ACL policy", p.Name) }

type role struct {
	api.ACLRole
	Hash dropped
}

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

func (t *aclToken) describe() string { return named("ACL token", t.AccessorID) }

// loginRule is enough of an auth method or a binding rule to name it.
type loginRule struct{ ID, Name, AuthMethod string }

func (c *converter) readACLs() {
	for p := range each[policy](c, kindPolicy) {
		c.refuse(p.describe(), validate.ACLPolicy(&p.ACLPolicy))
		c.out.Policies = append(c.out.Policies, &model.ACLPolicy{ACLPolicy: p.ACLPolicy, RulesHash: model.Hash(p.Rules)})
	}
	for r := range each[role](c, kindRole) {
		c.out.Roles = append(c.out.Roles, &r.ACLRole)
	}
	for t := range each[aclToken](c, kindToken) {
		c.addToken(t)
	}
	unsupported := errors.New("this version of Drover has no auth methods")
	for _, encoded := range c.records[kindAuthMethod] {
		method, _ := decode[loginRule](&c.decoder, encoded) // it is refused either way
		c.refuse(named("auth method", method.Name), unsupported)
	}
	for _, encoded := range c.records[kindBindingRule] {
		rule, _ := decode[loginRule](&c.decoder, encoded)
		c.refuse(named("binding rule", rule.ID)+named(" of auth method", rule.AuthMethod), unsupported)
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
