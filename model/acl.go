package model

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

// The types of ACL token.
const (
	ClientToken     = "client"
	ManagementToken = "management"
)

// Anonymous names the policy of requests without a token, and their accessor.
const Anonymous = "anonymous"

// ErrDenied has the text that clients look for.
var ErrDenied = Denied.Errorf("Permission denied")

// ACLPolicy is a named set of rules.
type ACLPolicy struct {
	api.ACLPolicy
	// RulesHash is equal for policies with the same rules.
	RulesHash string
}

// ACLToken is a secret with what it may do.
type ACLToken struct {
	AccessorID string
	SecretID   string
	Name       string
	Type       string
	Policies   []string `json:",omitempty"`
	RoleIDs    []string `json:",omitempty"`
	Global     bool

	CreateTime time.Time
	// Expires is zero for a token that lasts. TTL is set if that is how it was given.
	Expires time.Time     `json:",omitzero"`
	TTL     time.Duration `json:",omitempty"`

	CreateIndex uint64
	ModifyIndex uint64
}

// Expired reports whether the token's time is up.
func (t *ACLToken) Expired(now time.Time) bool { return !t.Expires.IsZero() && !now.Before(t.Expires) }

// OneTimeToken can be exchanged once for the ACL token that made it.
type OneTimeToken struct {
	// SecretHash is the Hash of its secret, which is not kept.
	SecretHash string
	AccessorID string
	Expires    time.Time
}

// The commands that change policies, roles and tokens.
type (
	// PutACLPolicy makes or replaces a policy.
	PutACLPolicy struct {
		command
		Policy ACLPolicy
	}
	// DeleteACLPolicy succeeds if there is none.
	DeleteACLPolicy struct {
		command
		Name string
	}
	// PutACLRole makes a role, or with Update replaces one.
	PutACLRole struct {
		command
		Role   api.ACLRole
		Update bool
	}
	// DeleteACLRole takes the role from every token.
	DeleteACLRole struct {
		command
		ID string
	}
	// CreateACLToken stores a new token.
	CreateACLToken struct {
		command
		Token ACLToken
		// Bootstrap is refused a second time, unless ResetIndex is the index of the last.
		Bootstrap  bool
		ResetIndex uint64
	}
	// UpdateACLToken changes what may change of a token.
	UpdateACLToken struct {
		command
		AccessorID, Name, Type string
		Policies, RoleIDs      []string
	}
	// DeleteACLTokens revokes tokens, all of which must exist.
	DeleteACLTokens struct {
		command
		AccessorIDs []string
		// Disable revokes all tokens instead, and undoes the bootstrap.
		Disable bool `json:",omitzero" since:"2"`
	}
	// PutOneTimeToken replaces the one-time token of an ACL token.
	PutOneTimeToken struct {
		command
		Token OneTimeToken
	}
	// SpendOneTimeToken is Denied unless the one-time token is still good.
	SpendOneTimeToken struct {
		command
		SecretHash string
	}
)

// MaxGrantWait is the longest that a server holds a GrantRequest, waiting for a change.
const MaxGrantWait = 5 * time.Minute

// GrantRequest asks what a caller's secret stands for. An empty one is anonymous.
type GrantRequest struct {
	Secret string
	// Known is the Hash of an earlier answer. If set, the servers answer when
	// the grant changes, or after some minutes.
	Known string `json:",omitempty"`
}

// Grant is what a secret stands for at one moment. It holds no secret.
type Grant struct {
	// AccessorID is set for an ACL token.
	AccessorID string       `json:",omitempty"`
	Management bool         `json:",omitempty"`
	Policies   []*ACLPolicy `json:",omitempty"`
	// Workload is set for a workload identity.
	Workload *api.JobACL `json:",omitempty"`
	// DiskOf is set for a migration token: the allocation whose data it may fetch.
	DiskOf  string    `json:",omitempty"`
	Expires time.Time `json:",omitzero"`
}

// Expired reports whether the secret's time is up.
func (g *Grant) Expired(now time.Time) bool { return !g.Expires.IsZero() && !now.Before(g.Expires) }

// OwnsVariable reports whether a variable is meant for the grant's workload.
func (g *Grant) OwnsVariable(namespace, path string) bool {
	if g.Workload == nil || g.Workload.Namespace != namespace {
		return false
	}
	const root = "nomad/jobs"
	if g.Workload.JobID == "" {
		return path == root
	}
	job := root + "/" + g.Workload.JobID
	group := job + "/" + g.Workload.Group
	return slices.Contains([]string{root, job, group}, path) || g.Workload.Task != "" && path == group+"/"+g.Workload.Task
}

const migrationPrefix = "migrate:"

// MigrationToken proves that it is this node which asks for an allocation's data.
// Only the node and the servers know the Hash of the node's secret.
func MigrationToken(nodeID, secretHash, allocID string) string {
	claim := migrationPrefix + nodeID + ":" + allocID
	mac := hmac.New(sha256.New, []byte(secretHash))
	mac.Write([]byte(claim))
	return claim + ":" + hex.EncodeToString(mac.Sum(nil))
}

// MigrationClaim returns what a migration token says, unchecked.
func MigrationClaim(token string) (nodeID, allocID string, ok bool) {
	claim, ok := strings.CutPrefix(token, migrationPrefix)
	nodeID, claim, _ = strings.Cut(claim, ":")
	allocID, _, _ = strings.Cut(claim, ":")
	return nodeID, allocID, ok
}

// IsUUID reports whether text has the form of an ID, or of an ACL token's secret.
func IsUUID(text string) bool {
	raw, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	return err == nil && len(raw) == 16 && strings.EqualFold(FormatID([16]byte(raw)), text)
}

// IsJWT reports whether text has the form of a workload identity.
func IsJWT(text string) bool { return strings.HasPrefix(text, "eyJ") && strings.Count(text, ".") == 2 }

// DefaultIdentity names the identity with which a task calls Nomad itself.
const DefaultIdentity = "default"

// WorkloadClaims say whose a workload identity is. The names are upstream's.
type WorkloadClaims struct {
	Namespace string `json:"nomad_namespace"`
	// JobID is the parent's, for a periodic or dispatched job.
	JobID   string `json:"nomad_job_id"`
	AllocID string `json:"nomad_allocation_id"`
	Task    string `json:"nomad_task,omitempty"`
	Service string `json:"nomad_service,omitempty"`

	ConsulNamespace string            `json:"consul_namespace,omitempty"`
	VaultNamespace  string            `json:"vault_namespace,omitempty"`
	VaultRole       string            `json:"vault_role,omitempty"`
	Extra           map[string]string `json:"extra_claims,omitempty"`
}
