package config

// Identity configures root keys and workload identities.
type Identity struct{}
