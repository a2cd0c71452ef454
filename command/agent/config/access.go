package config

// Access configures what users may do inside running tasks.
type Access struct{}
