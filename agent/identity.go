package agent

import (
	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/identity"
	"github.com/drover/drover/nomad"
)

var _ = addServerSettings(func(c *config.Config, server *nomad.Config) {
	server.Identity = nomad.IdentityConfig{
		Issuer:        c.Identity.OIDCIssuer,
		RotateAfter:   c.Identity.RootKeyRotationThreshold,
		KeepFor:       c.Identity.RootKeyGCThreshold,
		GCInterval:    c.Identity.RootKeyGCInterval,
		Vault:         c.Vault.DefaultIdentity,
		VaultClaims:   c.Vault.ExtraClaims,
		ConsulTask:    c.Consul.TaskIdentity,
		ConsulService: c.Consul.ServiceIdentity,
	}
})

var _ = addProvider(stageIdentity, func(_ *agent, node *provide.Node) (*provide.Provider, error) {
	return identity.New(node), nil
})
