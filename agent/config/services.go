package config

// Services configures the nomad service provider.
type Services struct {
	// Enabled is client.nomad_service_discovery.
	Enabled bool
}

var _ = addSection(section{
	defaults: func(c *Config) { c.Services.Enabled = true },
	client: func(l *loader) keys {
		return keys{"nomad_service_discovery": override(&l.config.Services.Enabled, boolean)}
	},
})
