package httpapi

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/acl"
	"github.com/drover/drover/model"
)

// caller is who makes a request, at one moment. It never changes.
type caller struct {
	*model.Grant
	rules *acl.Rules
}

var (
	// unrestricted makes every request while ACLs are off.
	unrestricted = &caller{&model.Grant{Management: true}, new(acl.Rules)}
	// nobody makes a request until its token has been read.
	nobody = &caller{new(model.Grant), new(acl.Rules)}
)

// may reports whether the caller has a permission over the namespace, pool or
// volume of this name. Other scopes have no names.
func (c *caller) may(p permission, name string) bool {
	switch {
	case c.Management:
		return true
	case p.also != nil && !c.may(*p.also, ""), name == api.AllNamespacesNamespace:
		return false
	case p.workloads && c.Workload != nil && c.Workload.Namespace == name:
		return true
	}
	switch p.scope {
	case scopeAnyone, scopeOwnSecret, scopeResults:
		return true
	case scopeSuccessor:
		return name != "" && name == c.DiskOf
	}
	return c.rules.Allows(acl.Scope(p.scope), name, p.capabilities...)
}

// maySomewhere reports whether there could be a name over which the caller has a permission.
func (c *caller) maySomewhere(p permission) bool {
	if c.may(p, "") || (p.workloads || p.scope == scopeVariables) && c.Workload != nil {
		return true
	}
	return (p.also == nil || c.may(*p.also, "")) && c.rules.AllowsSome(acl.Scope(p.scope), p.capabilities...)
}

// mayList is may for a list, which can be of every namespace.
func (c *caller) mayList(p permission, namespace string) bool {
	if namespace == api.AllNamespacesNamespace {
		return c.maySomewhere(p)
	}
	return c.may(p, namespace)
}

func (c *caller) mayUseVariable(name model.VariableKey, anyOf ...capability) bool {
	return c.Management || c.rules.AllowsVariable(name.Namespace, name.Path, c.OwnsVariable(name.Namespace, name.Path), anyOf...)
}
