package config

// Template configures templates.
type Template struct{}
