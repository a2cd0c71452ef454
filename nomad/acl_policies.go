package nomad

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/nomad/acl"
	"github.com/drover/drover/nomad/model"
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

// PutACLPolicy checks and stores a policy.
func (s *Server) PutACLPolicy(policy api.ACLPolicy) (model.Outcome, error) {
	if err := checkACLName("policy", policy.Name, policy.Description); err != nil {
		return model.Outcome{}, err
	}
	if _, err := acl.Parse(policy.Rules); err != nil {
		return model.Outcome{}, model.Invalid.Errorf("failed to parse rules: %v", err)
	}
	if to := policy.JobACL; to != nil && *to == (api.JobACL{}) {
		policy.JobACL = nil
	} else if err := checkAttachment(to); err != nil {
		return model.Outcome{}, err
	}
	return s.Apply(&model.PutACLPolicy{Policy: model.ACLPolicy{ACLPolicy: policy, RulesHash: model.Hash(policy.Rules)}})
}

func checkAttachment(to *api.JobACL) error {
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

// PutACLRole makes a role, or replaces the one with its ID. It returns the role as stored.
func (s *Server) PutACLRole(role api.ACLRole) (*api.ACLRole, error) {
	if err := checkACLName("role", role.Name, role.Description); err != nil {
		return nil, err
	}
	if len(role.Policies) == 0 || len(role.Policies) > maxACLLinks || slices.Contains(role.Policies, nil) {
		return nil, model.Invalid.Errorf("at least one policy should be specified, and at most %d", maxACLLinks)
	}
	cmd := &model.PutACLRole{Role: role, Update: role.ID != ""}
	if !cmd.Update {
		cmd.Role.ID = randomID()
	}
	cmd.Role.Policies = nil
	for _, link := range role.Policies {
		if !slices.ContainsFunc(cmd.Role.Policies, func(seen *api.ACLRolePolicyLink) bool { return *seen == *link }) {
			cmd.Role.Policies = append(cmd.Role.Policies, link)
		}
	}
	if _, err := s.Apply(cmd); err != nil {
		return nil, err
	}
	return stillThere(s.store.View().ACLRole(cmd.Role.ID))
}

func stillThere[T any](row *T) (*T, error) {
	if row == nil {
		return nil, model.Conflict.Errorf("it was stored, and has already been deleted")
	}
	return row, nil
}
