package config

import "github.com/hashicorp/nomad/api"

// Consul configures the use of a Consul agent.
type Consul struct {
	// These stand in where a job has no identity for Consul. They may be nil.
	ServiceIdentity, TaskIdentity *api.WorkloadIdentity
}
