package httpapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/acl"
	"github.com/drover/drover/model"
)

// Caller is what a request's token allows, at one moment. It is immutable.
type Caller struct {
	*model.Grant
	rules *acl.Rules
}

var (
	// unrestricted is the caller of every request while ACLs are off.
	unrestricted = &Caller{&model.Grant{Management: true}, new(acl.Rules)}
	// unidentified is a request's caller until its token has been read.
	unidentified = &Caller{new(model.Grant), new(acl.Rules)}
)

// May reports whether the caller has a permission over the namespace, pool or
// volume of this name. Other scopes have no names.
func (c *Caller) May(p Permission, name string) bool {
	switch {
	case c.Management:
		return true
	case p.also != nil && !c.May(*p.also, ""), name == api.AllNamespacesNamespace:
		return false
	case p.workloads && c.Workload != nil && c.Workload.Namespace == name:
		return true
	}
	switch p.Scope {
	case ScopeAnyone, ScopeOwnSecret, ScopeResults:
		return true
	case ScopeSuccessor:
		return name != "" && name == c.DiskOf
	}
	return p.metBy(func(anyOf ...acl.Capability) bool { return c.rules.Allows(acl.Scope(p.Scope), name, anyOf...) })
}

// MaySomewhere reports whether the caller may have the permission for any name at all.
func (c *Caller) MaySomewhere(p Permission) bool {
	if c.May(p, "") || (p.workloads || p.Scope == ScopeVariables) && c.Workload != nil {
		return true
	}
	return (p.also == nil || c.May(*p.also, "")) &&
		p.metBy(func(anyOf ...acl.Capability) bool { return c.rules.AllowsSome(acl.Scope(p.Scope), anyOf...) })
}

// MayList is like May, but also takes "*", for which any one namespace is enough.
func (c *Caller) MayList(p Permission, namespace string) bool {
	if namespace == api.AllNamespacesNamespace {
		return c.MaySomewhere(p)
	}
	return c.May(p, namespace)
}

// MayUseVariable reports whether the caller has one of the capabilities for a variable's path.
func (c *Caller) MayUseVariable(name model.VariableKey, anyOf ...acl.Capability) bool {
	return c.Management || c.rules.AllowsVariable(name.Namespace, name.Path, c.OwnsVariable(name.Namespace, name.Path), anyOf...)
}
