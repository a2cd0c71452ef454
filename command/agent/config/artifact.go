package config

// Artifact configures downloads.
type Artifact struct{}
