package handover

import "time"

// Credentials are the tokens that upstream's client kept for an allocation.
type Credentials struct {
	Identities []Identity
	// ConsulServices holds the tokens of services, by the name of the identity that logged in. Older releases keep none.
	ConsulServices map[string]ConsulToken
	// ConsulTasks holds the latest token of each task.
	ConsulTasks map[string]ConsulToken
	// VaultTokenFile is where a task's directory has its token.
	VaultTokenFile string
}

// Identity is a signed workload identity.
type Identity struct {
	// It is either that of a Task, or that of a Service as its name is after interpolation.
	Task, Service, Name string
	Token               string
}

// ConsulToken is the result of a login. Expires is zero if it never does, or if that is not known.
type ConsulToken struct {
	Secret  string
	Expires time.Time
}
