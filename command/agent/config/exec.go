package config

// Exec configures the exec and java drivers.
type Exec struct{}
