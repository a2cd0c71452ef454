package auth

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/acl"
	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
)

// PutPolicy checks and stores a policy.
func (s *Service) PutPolicy(policy api.ACLPolicy) (model.Outcome, error) {
	if err := validate.ACLPolicy(&policy); err != nil {
		return model.Outcome{}, err
	}
	if s.core.View().ClusterVersion() < 2 && acl.HasUnlabeledNamespace(policy.Rules) {
		return model.Outcome{}, model.Invalid.Errorf(`a namespace block needs a name, as in namespace "default" { ... }, until every server is upgraded`)
	}
	return s.core.Apply(&model.PutACLPolicy{Policy: model.ACLPolicy{ACLPolicy: policy, RulesHash: model.Hash(policy.Rules)}})
}

// DeletePolicy removes a policy.
func (s *Service) DeletePolicy(name string) (model.Outcome, error) {
	return s.core.Apply(&model.DeleteACLPolicy{Name: name})
}

// PutRole makes a role, or replaces the one with its ID. With keepID, a new role
// keeps the ID that is given. It returns the role as stored.
func (s *Service) PutRole(role api.ACLRole, keepID bool) (*api.ACLRole, error) {
	if err := validate.ACLRole(&role); err != nil {
		return nil, err
	}
	if keepID && !model.IsUUID(role.ID) {
		return nil, model.Invalid.Errorf("with KeepID, a role's ID must be a UUID")
	}
	cmd := &model.PutACLRole{Role: role, Update: role.ID != "" && !keepID}
	if role.ID == "" {
		cmd.Role.ID = randomID()
	}
	cmd.Role.Policies = nil
	for _, link := range role.Policies {
		if !slices.ContainsFunc(cmd.Role.Policies, func(seen *api.ACLRolePolicyLink) bool { return *seen == *link }) {
			cmd.Role.Policies = append(cmd.Role.Policies, link)
		}
	}
	if _, err := s.core.Apply(cmd); err != nil {
		return nil, err
	}
	return requireStored(s.core.View().ACLRole(cmd.Role.ID))
}

// DeleteRole removes a role.
func (s *Service) DeleteRole(id string) (model.Outcome, error) {
	return s.core.Apply(&model.DeleteACLRole{ID: id})
}

// requireStored checks a row that is read back after its write, since a delete may come in between.
func requireStored[T any](row *T) (*T, error) {
	if row == nil {
		return nil, model.Conflict.Errorf("it was stored, and has already been deleted")
	}
	return row, nil
}
