package config

// Network configures bridge and CNI networks.
type Network struct{}
