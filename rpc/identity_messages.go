package rpc

import (
	"time"
)

// IdentityRequest asks for a token for an allocation of the calling node.
type IdentityRequest struct {
	AllocID string
	// Task is empty for a service of the group.
	Task string `json:",omitempty"`
	// Name is that of one of the task's identity blocks. Without such a block,
	// "vault_default" and "consul_default" take the servers' configured ones.
	Name string `json:",omitempty"`
	// Service, in place of Name, is the name of a Consul service as the job spells it.
	Service string `json:",omitempty"`
	// ServiceAs is that name with its references filled in, as Consul will know it.
	ServiceAs string `json:",omitempty"`
}

// SignedIdentity is a JWT. The error is of kind NotFound if neither the job nor
// the servers define the identity.
type SignedIdentity struct {
	Token string
	// Expires is zero for an identity with no ttl.
	Expires time.Time `json:",omitzero"`
}

// IdentityToken is a token that a caller presented.
type IdentityToken struct{ Token string }
