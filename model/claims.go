package model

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

// IdentityToken is a token that a caller presented.
type IdentityToken struct{ Token string }
