package validate

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/acl"
	"github.com/drover/drover/model"
)

const (
	maxACLNameBytes = 128
	// maxACLTextBytes bounds descriptions, and the names of tokens.
	maxACLTextBytes = 256
	// maxACLLinks bounds the policies of a role or token, and the roles of a token.
	maxACLLinks = 1000
)

func checkACLName(kind, name, description string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
	switch {
	case name == "" || len(name) > maxACLNameBytes || strings.Trim(name, allowed) != "":
		return model.Invalid.Errorf("invalid name %.140q: that of a %s has 1 to %d letters, digits and dashes", name, kind, maxACLNameBytes)
	case len(description) > maxACLTextBytes:
		return model.Invalid.Errorf("the description is longer than %d bytes", maxACLTextBytes)
	}
	return nil
}

// ACLPolicy checks a policy, and replaces an empty JobACL by nil.
func ACLPolicy(policy *api.ACLPolicy) error {
	if err := checkACLName("policy", policy.Name, policy.Description); err != nil {
		return err
	}
	if _, err := acl.Parse(policy.Rules); err != nil {
		return model.Invalid.Errorf("failed to parse rules: %v", err)
	}
	if to := policy.JobACL; to != nil && *to == (api.JobACL{}) {
		policy.JobACL = nil
	}
	return checkJobACL(policy.JobACL)
}

func checkJobACL(to *api.JobACL) error {
	switch {
	case to == nil:
		return nil
	case to.Task != "" && to.Group == "":
		return model.Invalid.Errorf("group must be set to set task")
	case to.Group != "" && to.JobID == "":
		return model.Invalid.Errorf("job ID must be set to set group")
	case to.Namespace == "":
		return model.Invalid.Errorf("namespace must be set to set job ID")
	case to.Namespace == api.AllNamespacesNamespace:
		return model.Invalid.Errorf("a policy is attached to workloads of one namespace, not of %q", to.Namespace)
	case strings.ContainsRune(to.Namespace+to.JobID+to.Group+to.Task, 0):
		return model.Invalid.Errorf("the workload's names hold a NUL character")
	}
	return nil
}

// ACLRole checks a role, but not that its policies exist.
func ACLRole(role *api.ACLRole) error {
	if err := checkACLName("role", role.Name, role.Description); err != nil {
		return err
	}
	if len(role.Policies) == 0 || len(role.Policies) > maxACLLinks || slices.Contains(role.Policies, nil) {
		return model.Invalid.Errorf("at least one policy should be specified, and at most %d", maxACLLinks)
	}
	return nil
}

// ACLToken checks a token's name, type and links, but not that its roles exist.
func ACLToken(token *api.ACLToken) error {
	switch links := len(token.Policies) + len(token.Roles); {
	case len(token.Name) > maxACLTextBytes:
		return model.Invalid.Errorf("the token's name is longer than %d bytes", maxACLTextBytes)
	case token.Type != model.ClientToken && token.Type != model.ManagementToken:
		return model.Invalid.Errorf("token type must be client or management")
	case token.Type == model.ClientToken && links == 0:
		return model.Invalid.Errorf("client token missing policies or roles")
	case token.Type == model.ManagementToken && links > 0:
		return model.Invalid.Errorf("management token cannot be associated with policies or roles")
	case links > maxACLLinks:
		return model.Invalid.Errorf("a token has at most %d policies and roles", maxACLLinks)
	}
	return nil
}
