package config

// Services configures the nomad service provider.
type Services struct{}
