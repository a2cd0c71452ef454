package httpapi

import (
	"slices"
	"strings"

	"github.com/drover/drover/acl"
	"github.com/drover/drover/nomad/state"
)

// Permission is what a route asks of a token, in the terms of upstream's ACL
// policies. Any one of the capabilities will do. guard.go enforces it.
type Permission struct {
	Scope        Scope
	Capabilities []acl.Capability
	// subject or owner says in which namespace it is checked. An AllocNode route uses the allocation's.
	subject Subject
	owner   Owner
	// workloads have the permission in their own namespace, without a policy.
	workloads bool
	// allOf are capabilities that together will do instead.
	allOf []acl.Capability
	// also is a second permission that is needed. Its scope must be one without names, such as node.
	also *Permission
}

// A Subject says where a route's namespace comes from. Without one, it is the one
// that the query names, or else the body. It cannot be "*".
type Subject int

const (
	// QueriedNamespace takes it from the query only, for a route whose body is the user's own data.
	QueriedNamespace Subject = iota + 1
	// ListedNamespaces may be "*". The handler leaves out the results for which Request.InScope is false.
	ListedNamespaces
	// NamedInBody is for a body with several objects. The handler requires the permission for each.
	NamedInBody
)

// A Scope is a kind of rule in a policy, or a kind of token.
type Scope string

// The values are what docs/reference/routes.md shows, and for rules what policies call them.
const (
	ScopeAnyone     Scope = "none"
	ScopeManagement Scope = "management"
	// ScopeOwnSecret takes no token: the handler checks a secret of its own, such as a one-time token.
	ScopeOwnSecret Scope = "its own proof"
	// ScopeSuccessor is the node that takes over an allocation's disk.
	ScopeSuccessor Scope = "successor's node"
	// ScopeResults admits any valid token, and requests without one. The handler
	// leaves out what the caller may not read.
	ScopeResults    Scope = "per result"
	ScopeNamespace  Scope = "namespace"
	ScopeNodePool   Scope = "node_pool"
	ScopeHostVolume Scope = "host_volume"
	ScopeNode       Scope = "node"
	ScopeAgent      Scope = "agent"
	ScopeOperator   Scope = "operator"
	ScopePlugin     Scope = "plugin"
	// ScopeVariables is a namespace's rule for a variable's path.
	ScopeVariables Scope = "variables"
)

// Allows makes a permission that any one of the capabilities meets.
func (s Scope) Allows(anyOf ...acl.Capability) Permission {
	return Permission{Scope: s, Capabilities: anyOf}
}

// In says where the route's namespace comes from.
func (p Permission) In(s Subject) Permission {
	p.subject = s
	return p
}

// Of checks the permission in the namespace of the object that the path names.
func (p Permission) Of(o Owner) Permission {
	p.owner = o
	return p
}

// And adds a second permission that is also needed.
func (p Permission) And(other Permission) Permission {
	p.also = &other
	return p
}

// OrAll also admits a caller who has every one of these capabilities.
func (p Permission) OrAll(capabilities ...acl.Capability) Permission {
	p.allOf = capabilities
	return p
}

// metBy reports whether the permission's capabilities are there, given a test for any of some.
func (p Permission) metBy(hasAny func(...acl.Capability) bool) bool {
	return hasAny(p.Capabilities...) || len(p.allOf) > 0 && !slices.ContainsFunc(p.allOf, func(c acl.Capability) bool { return !hasAny(c) })
}

// OrWorkload also admits the workloads of the namespace, without a policy.
func (p Permission) OrWorkload() Permission {
	p.workloads = true
	return p
}

// String is the permission as docs/reference/routes.md shows it.
func (p Permission) String() string {
	if len(p.Capabilities) == 0 {
		return string(p.Scope)
	}
	var each []string
	for _, c := range p.Capabilities {
		each = append(each, string(p.Scope)+":"+string(c))
	}
	var together []string
	for _, c := range p.allOf {
		together = append(together, string(p.Scope)+":"+string(c))
	}
	if len(together) > 0 {
		each = append(each, strings.Join(together, " with "))
	}
	if p.workloads {
		each = append(each, "a workload of the namespace")
	}
	if p.also != nil {
		return strings.Join(each, " or ") + "; and " + p.also.String()
	}
	return strings.Join(each, " or ")
}

// An Owner gives the namespace of the object with an ID, or "" if there is none.
type Owner func(v *state.View, id string) string
