package httpapi

import "strings"

// permission is what a route asks of a token, in the terms of upstream's ACL
// policies. Any one of the capabilities will do.
type permission struct {
	scope        scope
	capabilities []capability
}

// A scope is a kind of rule in a policy, or a kind of token.
type scope string

const (
	scopeAnyone     scope = "none"
	scopeManagement scope = "management"
	// scopeResults admits everyone, and leaves out what the token may not read.
	scopeResults   scope = "per result"
	scopeNamespace scope = "namespace"
	scopeNodePool  scope = "node_pool"
	scopeNode      scope = "node"
	scopeAgent     scope = "agent"
	scopeOperator  scope = "operator"
	scopePlugin    scope = "plugin"
	// scopeVariables is a namespace's rule for a variable's path.
	scopeVariables scope = "variables"
)

type capability string

const (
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

	readJob        = scopeNamespace.allows(capReadJob)
	submitJob      = scopeNamespace.allows(capSubmitJob)
	allocLifecycle = scopeNamespace.allows(capAllocLifecycle)
	nodeRead       = scopeNode.allows(capRead)
	nodeWrite      = scopeNode.allows(capWrite)
	poolRead       = scopeNodePool.allows(capRead)
	poolWrite      = scopeNodePool.allows(capWrite)
	agentRead      = scopeAgent.allows(capRead)
	agentWrite     = scopeAgent.allows(capWrite)
	operatorRead   = scopeOperator.allows(capRead)
	operatorWrite  = scopeOperator.allows(capWrite)
)

func (s scope) allows(anyOf ...capability) permission { return permission{s, anyOf} }

func (p permission) String() string {
	if len(p.capabilities) == 0 {
		return string(p.scope)
	}
	var each []string
	for _, c := range p.capabilities {
		each = append(each, string(p.scope)+":"+string(c))
	}
	return strings.Join(each, " or ")
}
