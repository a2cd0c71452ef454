package agent

import (
	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/nomad"
)

var _ = addServerSettings(func(c *config.Config, server *nomad.Config) {
	server.ACL = nomad.ACLConfig{
		Enabled: c.ACL.Enabled, MinTTL: c.ACL.TokenMinExpirationTTL, MaxTTL: c.ACL.TokenMaxExpirationTTL, KeepExpired: c.ACL.TokenGCThreshold,
	}
})
