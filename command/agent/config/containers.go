package config

// Containers configures the docker and podman drivers.
type Containers struct{}
