package config

import "github.com/hashicorp/nomad/api"

// Vault configures the use of Vault.
type Vault struct {
	// DefaultIdentity stands in where a task has no identity for Vault. It may be nil.
	DefaultIdentity *api.WorkloadIdentity
}
