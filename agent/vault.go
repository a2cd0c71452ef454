package agent

import (
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/vault"
)

var _ = addProvider(stageVault, func(a *agent, node *provide.Node) (*provide.Provider, error) {
	c := a.config.Vault
	return vault.Provider(node, vault.Config{
		Enabled: c.Enabled, Fingerprint: !a.config.Client.DeniesFingerprint("vault"), AuthPath: c.AuthPath, Role: c.Role,
		Endpoint: provide.Endpoint{
			Address: c.Address, Namespace: c.Namespace, SkipVerify: c.SkipVerify,
			CAFile: c.CAFile, CAPath: c.CAPath, CertFile: c.CertFile, KeyFile: c.KeyFile, ServerName: c.ServerName,
		},
	})
})
