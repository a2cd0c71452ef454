package config

// Volumes configures host volumes.
type Volumes struct{}
