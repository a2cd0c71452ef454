package agent

import (
	"path/filepath"

	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/network"
)

var _ = addProvider(stageNetwork, func(a *agent, node *provide.Node) (*provide.Provider, error) {
	c := a.config.Network
	return network.Provider(node, network.Config{
		PluginDirs: filepath.SplitList(c.CNIPath), ConfigDir: c.CNIConfigDir,
		BridgeName: c.BridgeName, Subnet: c.BridgeSubnet, SubnetIPv6: c.BridgeSubnetIPv6, Hairpin: c.BridgeHairpin,
		AnyAddress: c.BindWildcard && len(a.config.Client.HostNetworks) == 0,
	}), nil
})
