// Package acl reads policies and says what a set of them allows. It does no I/O.
package acl

import "strings"

// A Scope is a kind of rule in a policy.
type Scope string

// The scopes. Variables is nested in Namespace; the others are blocks of a policy.
const (
	Namespace  Scope = "namespace"
	Variables  Scope = "variables"
	NodePool   Scope = "node_pool"
	HostVolume Scope = "host_volume"
	Node       Scope = "node"
	Agent      Scope = "agent"
	Operator   Scope = "operator"
	Plugin     Scope = "plugin"
	Quota      Scope = "quota"
	Sentinel   Scope = "sentinel"
)

// A Capability is one thing that a rule allows.
type Capability string

// The capabilities that several scopes share.
const (
	// Deny overrides every other capability of the rules for the same name.
	Deny  Capability = "deny"
	List  Capability = "list"
	Read  Capability = "read"
	Write Capability = "write"
)

// A grammar defines the valid rules of one scope. Its lists of capabilities are separated by spaces.
type grammar struct {
	named bool
	// shorthands gives the capabilities of each value of "policy", apart from deny.
	shorthands map[string]string
	// capabilities may be listed by name, as may deny. Without any, a rule has no such list.
	capabilities string
}

const (
	namespaceRead = `list-jobs parse-job read-job csi-list-volume csi-read-volume read-job-scaling
		list-scaling-policies read-scaling-policy host-volume-read`
	namespaceWrite = namespaceRead + ` scale-job submit-job dispatch-job read-logs read-fs alloc-exec
		alloc-lifecycle csi-mount-volume csi-write-volume submit-recommendation host-volume-create`
	namespaceScale = `list-scaling-policies read-scaling-policy read-job-scaling scale-job read-job submit-recommendation`
	// namespaceOthers are in no shorthand.
	namespaceOthers = ` alloc-node-exec csi-register-plugin sentinel-override
		host-volume-register host-volume-write host-volume-delete
		register-job revert-job deregister-job purge-job evaluate-job plan-job tag-job-version stable-job
		fail-deployment pause-deployment promote-deployment unblock-deployment cancel-deployment
		set-alloc-health-deployment gc-allocation pause-allocation force-periodic-job delete-service-registration`

	operatorWrite = "snapshot-save license-read keyring-read keyring-rotate keyring-delete"
	sentinelWrite = "sentinel-read sentinel-submit sentinel-delete"
)

func grammarOf(scope Scope) (g grammar, known bool) {
	readWrite := func(read, write string) map[string]string { return map[string]string{"read": read, "write": write} }
	switch scope {
	case Namespace:
		return grammar{true, map[string]string{"read": namespaceRead, "write": namespaceWrite, "scale": namespaceScale}, namespaceWrite + namespaceOthers}, true
	case Variables:
		return grammar{true, nil, "list read write destroy"}, true
	case NodePool:
		return grammar{true, readWrite("read", "read write delete"), "read write delete"}, true
	case HostVolume:
		return grammar{true, readWrite("mount-readonly", "mount-readonly mount-readwrite"), "mount-readonly mount-readwrite"}, true
	case Node, Agent, Quota:
		return grammar{shorthands: readWrite("read", "read write")}, true
	case Operator:
		return grammar{false, readWrite("read license-read keyring-read", "read write "+operatorWrite), operatorWrite}, true
	case Sentinel:
		return grammar{false, readWrite("sentinel-read", sentinelWrite), sentinelWrite}, true
	case Plugin:
		return grammar{shorthands: map[string]string{"list": "list", "read": "list read", "write": "list read write"}}, true
	}
	return g, false
}

// implied returns a capability with those that come with it.
func implied(scope Scope, name string) []Capability {
	switch {
	case scope == Variables && name == "read":
		name += " list"
	case name == "host-volume-create":
		name += " host-volume-read"
	case name == "host-volume-register":
		name += " host-volume-create host-volume-read"
	case name == "host-volume-write":
		name += " host-volume-register host-volume-create host-volume-delete host-volume-read"
	}
	return capabilitiesIn(name)
}

func capabilitiesIn(list string) (all []Capability) {
	for name := range strings.FieldsSeq(list) {
		all = append(all, Capability(name))
	}
	return all
}
