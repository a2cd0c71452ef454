package config

import (
	"github.com/drover/drover/internal/schema"
)

// Services configures the nomad service provider.
type Services struct {
	// Enabled is client.nomad_service_discovery.
	Enabled bool
}

var _ = addSection(section{
	defaults: func(c *Config) { c.Services.Enabled = true },
	client: func(l *loader) schema.Keys {
		return schema.Keys{"nomad_service_discovery": schema.Override(&l.config.Services.Enabled, schema.Bool)}
	},
})
