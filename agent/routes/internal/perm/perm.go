// Package perm names the capabilities and permissions that route tables use.
package perm

import (
	"github.com/drover/drover/acl"
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/nomad/state"
)

// Capabilities, as policies spell them.
const (
	CapList                acl.Capability = "list"
	CapRead                acl.Capability = "read"
	CapWrite               acl.Capability = "write"
	CapDelete              acl.Capability = "delete"
	CapListJobs            acl.Capability = "list-jobs"
	CapParseJob            acl.Capability = "parse-job"
	CapReadJob             acl.Capability = "read-job"
	CapSubmitJob           acl.Capability = "submit-job"
	CapDispatchJob         acl.Capability = "dispatch-job"
	CapScaleJob            acl.Capability = "scale-job"
	CapReadJobScaling      acl.Capability = "read-job-scaling"
	CapListScalingPolicies acl.Capability = "list-scaling-policies"
	CapReadScalingPolicy   acl.Capability = "read-scaling-policy"
	CapReadLogs            acl.Capability = "read-logs"
	CapReadFS              acl.Capability = "read-fs"
	CapAllocLifecycle      acl.Capability = "alloc-lifecycle"
	CapDestroy             acl.Capability = "destroy"
	CapCSIListVolume       acl.Capability = "csi-list-volume"
	CapCSIReadVolume       acl.Capability = "csi-read-volume"
	CapCSIWriteVolume      acl.Capability = "csi-write-volume"
	CapCSIMountVolume      acl.Capability = "csi-mount-volume"
)

// Permissions that several routes need.
var (
	Anyone     = httpapi.Permission{Scope: httpapi.ScopeAnyone}
	Management = httpapi.Permission{Scope: httpapi.ScopeManagement}
	PerResult  = httpapi.Permission{Scope: httpapi.ScopeResults}
	OwnSecret  = httpapi.Permission{Scope: httpapi.ScopeOwnSecret}
	Successor  = httpapi.Permission{Scope: httpapi.ScopeSuccessor}

	// UseNamespace is met by any capability in the namespace.
	UseNamespace = httpapi.ScopeNamespace.Allows()

	ReadJob        = httpapi.ScopeNamespace.Allows(CapReadJob)
	AllocLifecycle = httpapi.ScopeNamespace.Allows(CapAllocLifecycle)
	PluginList     = httpapi.ScopePlugin.Allows(CapList, CapRead)
	PluginRead     = httpapi.ScopePlugin.Allows(CapRead)
	NodeRead       = httpapi.ScopeNode.Allows(CapRead)
	NodeWrite      = httpapi.ScopeNode.Allows(CapWrite)
	PoolRead       = httpapi.ScopeNodePool.Allows(CapRead)
	PoolWrite      = httpapi.ScopeNodePool.Allows(CapWrite)
	AgentRead      = httpapi.ScopeAgent.Allows(CapRead)
	AgentWrite     = httpapi.ScopeAgent.Allows(CapWrite)
	OperatorRead   = httpapi.ScopeOperator.Allows(CapRead)
	OperatorWrite  = httpapi.ScopeOperator.Allows(CapWrite)
	HostVolumeRead = httpapi.ScopeNamespace.Allows("host-volume-read")
	CSIList        = httpapi.ScopeNamespace.Allows(CapCSIListVolume, CapCSIReadVolume, CapCSIMountVolume, CapListJobs)
	ReadServices   = ReadJob.OrWorkload().In(httpapi.ListedNamespaces)
)

// SubmitOr is met by submit-job, or by one of the narrower capabilities that cover a part of it.
func SubmitOr(narrow ...acl.Capability) httpapi.Permission {
	return httpapi.ScopeNamespace.Allows(append([]acl.Capability{CapSubmitJob}, narrow...)...)
}

// AllocNamespace is the httpapi.Owner of an allocation.
func AllocNamespace(v *state.View, id string) string {
	if alloc := v.Alloc(id); alloc != nil {
		return alloc.Namespace
	}
	return ""
}
