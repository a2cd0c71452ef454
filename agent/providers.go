package agent

import (
	"cmp"
	"path/filepath"

	"github.com/drover/drover/client/driver/exec"
	"github.com/drover/drover/client/fingerprint"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/artifact"
	"github.com/drover/drover/client/provider/consul"
	"github.com/drover/drover/client/provider/cores"
	"github.com/drover/drover/client/provider/csi"
	"github.com/drover/drover/client/provider/hostvolume"
	"github.com/drover/drover/client/provider/identity"
	"github.com/drover/drover/client/provider/network"
	"github.com/drover/drover/client/provider/secrets"
	"github.com/drover/drover/client/provider/service"
	"github.com/drover/drover/client/provider/template"
	"github.com/drover/drover/client/provider/vault"
	"github.com/drover/drover/model"
)

// makeProviders builds the client's providers. An allocation acquires and prepares
// in this order, and withdraws and releases in the reverse one.
func (a *agent) makeProviders(node *provide.Node) (all []*provide.Provider, err error) {
	rendering := new(provide.Rendering)
	for _, build := range []func(*agent, *provide.Node) (*provide.Provider, error){
		secretsProvider,
		coresProvider,
		networkProvider,
		hostVolumeProvider,
		csiVolumeProvider,
		csiPluginProvider,
		identityProvider,
		vaultProvider,
		consulProvider,
		artifactProvider,
		func(a *agent, node *provide.Node) (*provide.Provider, error) {
			return templateProvider(a, node, rendering), nil
		},
		func(a *agent, node *provide.Node) (*provide.Provider, error) {
			return serviceProvider(a, node, rendering), nil
		},
	} {
		provider, err := build(a, node)
		if err != nil {
			return nil, err
		}
		all = append(all, provider)
	}
	return all, nil
}

func secretsProvider(_ *agent, node *provide.Node) (*provide.Provider, error) {
	return secrets.Provider(node.Logger), nil
}

func coresProvider(_ *agent, node *provide.Node) (*provide.Provider, error) {
	host, err := fingerprint.HostCores()
	return cores.Provider(node, host), err
}

func networkProvider(a *agent, node *provide.Node) (*provide.Provider, error) {
	c := a.config.Network
	return network.Provider(node, network.Config{
		PluginDirs: filepath.SplitList(c.CNIPath), ConfigDir: c.CNIConfigDir,
		BridgeName: c.BridgeName, Subnet: c.BridgeSubnet, SubnetIPv6: c.BridgeSubnetIPv6, Hairpin: c.BridgeHairpin,
		AnyAddress: c.BindWildcard && len(a.config.Client.HostNetworks) == 0,
	}), nil
}

func hostVolumeProvider(a *agent, node *provide.Node) (*provide.Provider, error) {
	static := map[string]model.HostVolume{}
	for name, volume := range a.config.Volumes.Static {
		static[name] = model.HostVolume{Path: volume.Path, ReadOnly: volume.ReadOnly}
	}
	dir := cmp.Or(a.config.Volumes.Dir, filepath.Join(cmp.Or(a.config.DataDir, filepath.Dir(node.AllocDir)), "host_volumes"))
	return hostvolume.Provider(node, hostvolume.Config{Static: static, Dir: dir})
}

func csiVolumeProvider(a *agent, node *provide.Node) (_ *provide.Provider, err error) {
	a.csi, err = csi.New(node, csi.Config{UnmountGrace: a.config.CSI.UnmountGrace, MaxKillTimeout: a.config.Client.MaxKillTimeout})
	if err != nil {
		return nil, err
	}
	if a.config.Client.StateDir == "" {
		// A dev agent's directory is removed when it ends.
		a.closers = append(a.closers, a.csi.AbandonMounts)
	}
	return a.csi.Volumes(), nil
}

// csiPluginProvider uses the manager that csiVolumeProvider has made.
func csiPluginProvider(a *agent, _ *provide.Node) (*provide.Provider, error) {
	return a.csi.Plugins(), nil
}

func identityProvider(_ *agent, node *provide.Node) (*provide.Provider, error) {
	return identity.New(node), nil
}

func vaultProvider(a *agent, node *provide.Node) (*provide.Provider, error) {
	c := a.config.Vault
	return vault.Provider(node, vault.Config{
		Enabled: c.Enabled, Fingerprint: !a.config.Client.DeniesFingerprint("vault"), AuthPath: c.AuthPath, Role: c.Role,
		Endpoint: provide.Endpoint{
			Address: c.Address, Namespace: c.Namespace, SkipVerify: c.SkipVerify,
			CAFile: c.CAFile, CAPath: c.CAPath, CertFile: c.CertFile, KeyFile: c.KeyFile, ServerName: c.ServerName,
		},
	})
}

func consulProvider(a *agent, node *provide.Node) (_ *provide.Provider, err error) {
	c := a.config.Consul
	options := consul.Options{Fingerprint: !a.config.Client.DeniesFingerprint("consul"), ServiceAuthMethod: c.ServiceAuthMethod, TaskAuthMethod: c.TaskAuthMethod}
	if a.consul.client, err = consul.NewClient(a.consul.agent, node, options); err != nil {
		return nil, err
	}
	return a.consul.client.Provider(), nil
}

func artifactProvider(a *agent, _ *provide.Node) (*provide.Provider, error) {
	c := a.config.Artifact
	return artifact.Provider(artifact.Config{
		AllowOutsideLinks: c.DisableInspection, Environment: c.Environment,
		Limits: artifact.Limits{
			HTTPTimeout: c.HTTPReadTimeout, GitTimeout: c.GitTimeout, HgTimeout: c.HgTimeout,
			HTTPBytes: c.HTTPMaxSize, UnpackedBytes: c.DecompressionSizeLimit, UnpackedFiles: c.DecompressionFileCountLimit,
		},
	}), nil
}

func templateProvider(a *agent, node *provide.Node, rendering *provide.Rendering) *provide.Provider {
	c := a.config.Template
	template.CaptureLog(a.logger)
	return template.New(node, rendering, template.Config{
		FunctionDenylist: c.FunctionDenylist, DisableFileSandbox: c.DisableFileSandbox,
		ChrootEnv: exec.Config{ChrootEnv: a.config.Exec.ChrootEnv}.System(),
		MaxStale:  c.MaxStale, BlockQueryWait: c.BlockQueryWait,
		Wait: template.Wait(c.Wait), WaitBounds: template.Wait(c.WaitBounds),
		ConsulRetry: template.Retry(c.ConsulRetry), VaultRetry: template.Retry(c.VaultRetry), NomadRetry: template.Retry(c.NomadRetry),
	})
}

// serviceProvider uses the Consul client that consulProvider has made.
func serviceProvider(a *agent, node *provide.Node, rendering *provide.Rendering) *provide.Provider {
	return service.New(node, a.consul.client, rendering, a.config.Services.Enabled)
}
