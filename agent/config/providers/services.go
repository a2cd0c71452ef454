package providers

import (
	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/schema"
)

// Services configures the nomad service provider.
type Services struct {
	// Enabled is client.nomad_service_discovery.
	Enabled bool
}

// Section sets the defaults and returns the keys that change them.
func (s *Services) Section() section.Section {
	s.Enabled = true
	return section.Section{
		Client: schema.Keys{"nomad_service_discovery": schema.Override(&s.Enabled, schema.Bool)},
	}
}
