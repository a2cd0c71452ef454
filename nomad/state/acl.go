package state

import (
	"fmt"
	"iter"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

const (
	// bySecretHash keeps the time that a lookup takes from telling anything about a secret.
	bySecretHash = "secret"
	byExpiry     = "expiry"
	byRoleName   = "name"
	byWorkload   = "workload"

	bootstrapMark = "acl-bootstrap"
)

var (
	aclPolicies = &table.Table[model.ACLPolicy]{
		Name:     "acl_policies",
		Key:      func(p *model.ACLPolicy) string { return key(p.Name) },
		Modified: func(p *model.ACLPolicy) uint64 { return p.ModifyIndex },
		Indexes: map[string]func(*model.ACLPolicy) []string{
			byWorkload: func(p *model.ACLPolicy) []string {
				if to := p.JobACL; to != nil {
					return []string{key(to.Namespace, to.JobID, to.Group, to.Task)}
				}
				return nil
			},
		},
	}
	aclRoles = &table.Table[api.ACLRole]{
		Name:     "acl_roles",
		Key:      func(r *api.ACLRole) string { return key(r.ID) },
		Modified: func(r *api.ACLRole) uint64 { return r.ModifyIndex },
		Indexes: map[string]func(*api.ACLRole) []string{
			byRoleName: func(r *api.ACLRole) []string { return []string{key(r.Name)} },
		},
	}
	aclTokens = &table.Table[model.ACLToken]{
		Name:     "acl_tokens",
		Key:      func(t *model.ACLToken) string { return key(t.AccessorID) },
		Modified: func(t *model.ACLToken) uint64 { return t.ModifyIndex },
		Indexes: map[string]func(*model.ACLToken) []string{
			bySecretHash: func(t *model.ACLToken) []string { return []string{key(model.Hash(t.SecretID))} },
			byExpiry: func(t *model.ACLToken) []string {
				return keyIf(!t.Expires.IsZero(), fmt.Sprintf("%016x", t.Expires.UnixMicro()))
			},
		},
	}
	// A token has at most one, which goes with it, so these need no collecting.
	oneTimeTokens = &table.Table[model.OneTimeToken]{
		Name: "acl_one_time_tokens",
		Key:  func(t *model.OneTimeToken) string { return key(t.AccessorID) },
		Indexes: map[string]func(*model.OneTimeToken) []string{
			bySecretHash: func(t *model.OneTimeToken) []string { return []string{key(t.SecretHash)} },
		},
	}
)

// ACLPolicy returns one policy.
func (v *View) ACLPolicy(name string) *model.ACLPolicy { return aclPolicies.Get(v.txn, key(name)) }

// ACLPolicies yields every policy, by name.
func (v *View) ACLPolicies() iter.Seq[*model.ACLPolicy] { return aclPolicies.Scan(v.txn, primary, "") }

// ACLPoliciesOfWorkload returns those attached to a task, or to its group, job or namespace.
func (v *View) ACLPoliciesOfWorkload(w *api.JobACL) (found []*model.ACLPolicy) {
	for _, attached := range slices.Compact([]string{
		key(w.Namespace, "", "", ""), key(w.Namespace, w.JobID, "", ""),
		key(w.Namespace, w.JobID, w.Group, ""), key(w.Namespace, w.JobID, w.Group, w.Task),
	}) {
		found = slices.AppendSeq(found, aclPolicies.Scan(v.txn, byWorkload, attached))
	}
	return found
}

// ACLPoliciesOfToken returns those that a token or its roles name, and that exist.
func (v *View) ACLPoliciesOfToken(token *model.ACLToken) (found []*model.ACLPolicy) {
	names := slices.Clone(token.Policies)
	for _, role := range v.ACLRolesOfToken(token) {
		for _, link := range role.Policies {
			names = append(names, link.Name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if policy := v.ACLPolicy(name); policy != nil {
			found = append(found, policy)
		}
	}
	return found
}

// ACLRole returns one role.
func (v *View) ACLRole(id string) *api.ACLRole { return aclRoles.Get(v.txn, key(id)) }

// ACLRoleByName returns one role.
func (v *View) ACLRoleByName(name string) *api.ACLRole {
	return aclRoles.First(v.txn, byRoleName, key(name))
}

// ACLRoles yields every role, by ID.
func (v *View) ACLRoles() iter.Seq[*api.ACLRole] { return aclRoles.Scan(v.txn, primary, "") }

// ACLRolesOfToken returns those of a token's roles that still exist.
func (v *View) ACLRolesOfToken(token *model.ACLToken) (found []*api.ACLRole) {
	for _, id := range token.RoleIDs {
		if role := v.ACLRole(id); role != nil {
			found = append(found, role)
		}
	}
	return found
}

// ACLToken returns one token.
func (v *View) ACLToken(accessorID string) *model.ACLToken {
	return aclTokens.Get(v.txn, key(accessorID))
}

// ACLTokenBySecret returns one token, also if it has expired.
func (v *View) ACLTokenBySecret(secret string) *model.ACLToken {
	return aclTokens.First(v.txn, bySecretHash, key(model.Hash(secret)))
}

// ACLTokens yields every token, by accessor.
func (v *View) ACLTokens() iter.Seq[*model.ACLToken] { return aclTokens.Scan(v.txn, primary, "") }

// ACLTokensByExpiry yields the tokens that expire, the earliest first.
func (v *View) ACLTokensByExpiry() iter.Seq[*model.ACLToken] {
	return aclTokens.Scan(v.txn, byExpiry, "")
}

// OneTimeToken returns the one whose secret has this Hash.
func (v *View) OneTimeToken(secretHash string) *model.OneTimeToken {
	return oneTimeTokens.First(v.txn, bySecretHash, key(secretHash))
}

// ACLsBootstrapped reports whether ACLs are on for the whole cluster.
func (v *View) ACLsBootstrapped() bool { return v.txn.Mark(bootstrapMark) != 0 }

// CheckBootstrap says why ACLs may not be bootstrapped, or returns nil.
func (v *View) CheckBootstrap(resetIndex uint64) error {
	switch done := v.txn.Mark(bootstrapMark); {
	case done == 0 || done == resetIndex:
		return nil
	case resetIndex == 0:
		return model.Invalid.Errorf("ACL bootstrap already done (reset index: %d)", done)
	default:
		return model.Invalid.Errorf("Invalid bootstrap reset index (specified %d, reset index: %d)", resetIndex, done)
	}
}

func putACLPolicy(w *write, cmd *model.PutACLPolicy) error {
	policy := &cmd.Policy
	policy.CreateIndex, policy.ModifyIndex = w.index, w.index
	if stored := w.ACLPolicy(policy.Name); stored != nil {
		policy.CreateIndex = stored.CreateIndex
	}
	aclPolicies.Put(w.txn, policy)
	return nil
}

func deleteACLPolicy(w *write, cmd *model.DeleteACLPolicy) error {
	if stored := w.ACLPolicy(cmd.Name); stored != nil {
		aclPolicies.Delete(w.txn, stored)
	}
	return nil
}

func putACLRole(w *write, cmd *model.PutACLRole) error {
	role := &cmd.Role
	role.CreateIndex, role.ModifyIndex = w.index, w.index
	if stored := w.ACLRole(role.ID); stored != nil {
		role.CreateIndex = stored.CreateIndex
	} else if cmd.Update {
		return model.Invalid.Errorf("cannot find role %s", role.ID)
	}
	if other := w.ACLRoleByName(role.Name); other != nil && other.ID != role.ID {
		return model.Invalid.Errorf("role with name %s already exists", role.Name)
	}
	for _, link := range role.Policies {
		if w.ACLPolicy(link.Name) == nil {
			return model.Invalid.Errorf("cannot find policy %s", link.Name)
		}
	}
	aclRoles.Put(w.txn, role)
	return nil
}

func deleteACLRole(w *write, cmd *model.DeleteACLRole) error {
	stored := w.ACLRole(cmd.ID)
	if stored == nil {
		return model.NotFound.Errorf("ACL role not found")
	}
	aclRoles.Delete(w.txn, stored)
	return nil
}

func createACLToken(w *write, cmd *model.CreateACLToken) error {
	token := &cmd.Token
	if cmd.Bootstrap {
		if err := w.CheckBootstrap(cmd.ResetIndex); err != nil {
			return err
		}
		w.txn.SetMark(bootstrapMark)
	}
	// Accessors are shown in lists, so none may be any token's secret.
	for _, id := range []string{token.AccessorID, token.SecretID} {
		if w.ACLToken(id) != nil || w.ACLTokenBySecret(id) != nil {
			return model.Invalid.Errorf("another token has this accessor or secret")
		}
	}
	token.CreateIndex, token.ModifyIndex = w.index, w.index
	aclTokens.Put(w.txn, token)
	return nil
}

func updateACLToken(w *write, cmd *model.UpdateACLToken) error {
	stored := w.ACLToken(cmd.AccessorID)
	if stored == nil {
		return model.Invalid.Errorf("cannot find the token")
	}
	token := edit(stored)
	token.Name, token.Type, token.Policies, token.RoleIDs, token.ModifyIndex = cmd.Name, cmd.Type, cmd.Policies, cmd.RoleIDs, w.index
	aclTokens.Put(w.txn, token)
	return nil
}

func deleteACLTokens(w *write, cmd *model.DeleteACLTokens) error {
	ids := cmd.AccessorIDs
	if cmd.Disable {
		ids = nil
		for token := range w.ACLTokens() {
			ids = append(ids, token.AccessorID)
		}
		if mark := table.Marks.Get(w.txn, key(bootstrapMark)); mark != nil {
			table.Marks.Delete(w.txn, mark)
		}
	}
	for _, id := range ids {
		stored := w.ACLToken(id)
		if stored == nil {
			// The ID is left out: it may be a secret that was given by mistake.
			return model.Invalid.Errorf("Cannot delete nonexistent tokens: no token has this accessor ID")
		}
		aclTokens.Delete(w.txn, stored)
		if once := oneTimeTokens.Get(w.txn, key(id)); once != nil {
			oneTimeTokens.Delete(w.txn, once)
		}
	}
	return nil
}

func putOneTimeToken(w *write, cmd *model.PutOneTimeToken) error {
	if w.ACLToken(cmd.Token.AccessorID) == nil {
		return model.ErrDenied
	}
	oneTimeTokens.Put(w.txn, &cmd.Token)
	return nil
}

func spendOneTimeToken(w *write, cmd *model.SpendOneTimeToken) error {
	once := w.OneTimeToken(cmd.SecretHash)
	if once == nil || !w.now.Before(once.Expires) {
		return model.ErrDenied
	}
	oneTimeTokens.Delete(w.txn, once)
	return nil
}
