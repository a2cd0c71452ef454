package upstream

import (
	"fmt"
	"reflect"

	"github.com/hashicorp/nomad/api"
)

// recordKind is the byte in front of a record.
type recordKind byte

const (
	kindNode           recordKind = 0
	kindJob            recordKind = 1
	kindIndex          recordKind = 2
	kindEval           recordKind = 3
	kindAlloc          recordKind = 4
	kindTimeTable      recordKind = 5
	kindLaunch         recordKind = 6
	kindSummary        recordKind = 7
	kindVaultAccessor  recordKind = 8
	kindVersion        recordKind = 9
	kindDeployment     recordKind = 10
	kindPolicy         recordKind = 11
	kindToken          recordKind = 12
	kindScheduler      recordKind = 13
	kindCluster        recordKind = 14
	kindScalingPolicy  recordKind = 16
	kindCSIPlugin      recordKind = 17
	kindCSIVolume      recordKind = 18
	kindScalingEvents  recordKind = 19
	kindService        recordKind = 21
	kindVariable       recordKind = 22
	kindVariablesSize  recordKind = 23
	kindKeyDescription recordKind = 24
	kindRole           recordKind = 25
	kindAuthMethod     recordKind = 26
	kindBindingRule    recordKind = 27
	kindPool           recordKind = 28
	kindSource         recordKind = 29
	kindKey            recordKind = 30
	kindHostVolume     recordKind = 31
	kindNamespace      recordKind = 64
)

// kindNames has every kind that is known. Most have the name of Drover's table for them.
var kindNames = map[recordKind]string{
	kindNode: "nodes", kindJob: "jobs", kindIndex: "indexes", kindEval: "evaluations", kindAlloc: "allocations",
	kindTimeTable: "time_table", kindLaunch: "periodic_launches", kindSummary: "job_summaries", kindVersion: "job_versions",
	kindDeployment: "deployments", kindPolicy: "acl_policies", kindToken: "acl_tokens", kindScheduler: "scheduler_config",
	kindCluster: "cluster_id", kindScalingPolicy: "scaling_policies", kindCSIPlugin: "csi_plugins", kindCSIVolume: "csi_volumes",
	kindScalingEvents: "scaling_events", kindService: "services", kindVariable: "variables", kindVariablesSize: "variable_sizes",
	kindKeyDescription: "root_key_descriptions", kindRole: "acl_roles", kindAuthMethod: "acl_auth_methods",
	kindBindingRule: "acl_binding_rules", kindPool: "node_pools", kindSource: "job_sources", kindKey: "root_keys",
	kindHostVolume: "host_volumes", kindNamespace: "namespaces",
	// These serve only to revoke tokens, and LegacyVault keeps their tasks from being taken over.
	kindVaultAccessor: "vault_accessors",
}

func (k recordKind) String() string {
	if name, known := kindNames[k]; known {
		return name
	}
	return fmt.Sprint("unknown_", byte(k))
}

// storedNames lists the fields that upstream stores within a type of its API, and that the
// type has under another name. A field without one is dropped on purpose.
var storedNames = map[reflect.Type]map[string]string{
	// It is the group's consul.namespace again.
	reflect.TypeFor[api.Service](): {"Namespace": ""},
	// The scheduler's notes on a plan.
	reflect.TypeFor[api.PlanAnnotations](): {"PreemptedAllocs": ""},
}
