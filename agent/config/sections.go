package config

import (
	"github.com/drover/drover/agent/config/section"
)

// sections lists every subject that declares its own keys. It sets their
// defaults in c, and binds their keys to c. The order is that of the messages
// from their Finish functions.
func sections(c *Config) []section.Section {
	return []section.Section{
		c.ACL.section(),
		c.Artifact.Section(),
		c.Connections.section(),
		c.Consul.Section(),
		c.Containers.section(),
		c.CSI.Section(),
		c.Exec.section(),
		c.Identity.section(),
		c.Logs.section(),
		c.Network.Section(),
		c.Services.Section(),
		c.Telemetry.section(c.Dev),
		c.Template.Section(),
		c.TLS.section(),
		c.UI.section(),
		c.Vault.Section(),
		c.Volumes.Section(),
	}
}
