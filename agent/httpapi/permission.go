package httpapi

import (
	"strings"

	"github.com/drover/drover/acl"
)

// permission is what a route asks of a token, in the terms of upstream's ACL
// policies. Any one of the capabilities will do. guard.go enforces it.
type permission struct {
	scope        scope
	capabilities []capability
	// subject or owner says which namespace counts. On an allocation's node, it is the allocation's.
	subject subject
	owner   owner
	// workloads have the permission in their own namespace, without a policy.
	workloads bool
	// also is needed as well. Its scope has no names.
	also *permission
}

// Without a subject, the namespace is the one that the query names, or else the body. It cannot be "*".
type subject int

const (
	// queriedNamespace is for a route whose body is the user's own data.
	queriedNamespace subject = iota + 1
	// listedNamespaces may be "*". The handler leaves out what covers does not pass.
	listedNamespaces
	// namedInBody is for a body with several objects. The handler requires the permission for each.
	namedInBody
)

// A scope is a kind of rule in a policy, or a kind of token.
type scope string

const (
	scopeAnyone     scope = "none"
	scopeManagement scope = "management"
	// scopeOwnSecret takes no token: the route has a proof of its own.
	scopeOwnSecret scope = "its own proof"
	// scopeSuccessor is the node that takes over an allocation's disk.
	scopeSuccessor scope = "successor's node"
	// scopeResults admits every valid token, and none, and leaves out what the token may not read.
	scopeResults    scope = "per result"
	scopeNamespace  scope = "namespace"
	scopeNodePool   scope = "node_pool"
	scopeHostVolume scope = "host_volume"
	scopeNode       scope = "node"
	scopeAgent      scope = "agent"
	scopeOperator   scope = "operator"
	scopePlugin     scope = "plugin"
	// scopeVariables is a namespace's rule for a variable's path.
	scopeVariables scope = "variables"
)

type capability = acl.Capability

const (
	capList                capability = "list"
	capRead                capability = "read"
	capWrite               capability = "write"
	capDelete              capability = "delete"
	capListJobs            capability = "list-jobs"
	capParseJob            capability = "parse-job"
	capReadJob             capability = "read-job"
	capSubmitJob           capability = "submit-job"
	capDispatchJob         capability = "dispatch-job"
	capScaleJob            capability = "scale-job"
	capReadJobScaling      capability = "read-job-scaling"
	capListScalingPolicies capability = "list-scaling-policies"
	capReadScalingPolicy   capability = "read-scaling-policy"
	capReadLogs            capability = "read-logs"
	capReadFS              capability = "read-fs"
	capAllocLifecycle      capability = "alloc-lifecycle"
)

var (
	anyone     = permission{scope: scopeAnyone}
	management = permission{scope: scopeManagement}
	perResult  = permission{scope: scopeResults}
	ownSecret  = permission{scope: scopeOwnSecret}
	successor  = permission{scope: scopeSuccessor}

	// useNamespace is any capability at all.
	useNamespace = scopeNamespace.allows()

	readJob        = scopeNamespace.allows(capReadJob)
	allocLifecycle = scopeNamespace.allows(capAllocLifecycle)
	pluginList     = scopePlugin.allows(capList, capRead)
	pluginRead     = scopePlugin.allows(capRead)
	nodeRead       = scopeNode.allows(capRead)
	nodeWrite      = scopeNode.allows(capWrite)
	poolRead       = scopeNodePool.allows(capRead)
	poolWrite      = scopeNodePool.allows(capWrite)
	agentRead      = scopeAgent.allows(capRead)
	agentWrite     = scopeAgent.allows(capWrite)
	operatorRead   = scopeOperator.allows(capRead)
	operatorWrite  = scopeOperator.allows(capWrite)
)

func (s scope) allows(anyOf ...capability) permission {
	return permission{scope: s, capabilities: anyOf}
}

// submitOr is submit-job, or a capability for just one of its uses.
func submitOr(narrow ...capability) permission {
	return scopeNamespace.allows(append([]capability{capSubmitJob}, narrow...)...)
}

func (p permission) in(s subject) permission {
	p.subject = s
	return p
}

func (p permission) of(o owner) permission {
	p.owner = o
	return p
}

func (p permission) and(other permission) permission {
	p.also = &other
	return p
}

func (p permission) orWorkload() permission {
	p.workloads = true
	return p
}

func (p permission) String() string {
	if len(p.capabilities) == 0 {
		return string(p.scope)
	}
	var each []string
	for _, c := range p.capabilities {
		each = append(each, string(p.scope)+":"+string(c))
	}
	if p.workloads {
		each = append(each, "a workload of the namespace")
	}
	if p.also != nil {
		return strings.Join(each, " or ") + "; and " + p.also.String()
	}
	return strings.Join(each, " or ")
}
