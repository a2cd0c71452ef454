package config

import (
	"cmp"
	"errors"
	"net/netip"
	"os"
	"regexp"
)

// Network configures bridge and CNI networks.
type Network struct {
	// CNIPath lists directories, with colons between them.
	CNIPath, CNIConfigDir string

	BridgeName, BridgeSubnet, BridgeSubnetIPv6 string
	BridgeHairpin                              bool
	BindWildcard                               bool
}

var _ = addSection(section{
	defaults: func(c *Config) {
		c.Network = Network{
			CNIPath: cmp.Or(os.Getenv("CNI_PATH"), "/opt/cni/bin:/usr/lib/cni"), CNIConfigDir: "/opt/cni/config",
			BridgeName: "nomad", BridgeSubnet: "172.26.64.0/20", BindWildcard: true,
		}
	},
	client: func(l *loader) keys {
		n := &l.config.Network
		return keys{
			"cni_path":                           setting(&n.CNIPath, line),
			"cni_config_dir":                     setting(&n.CNIConfigDir, line),
			"bridge_network_name":                setting(&n.BridgeName, deviceName),
			"bridge_network_subnet":              setting(&n.BridgeSubnet, subnet(netip.Addr.Is4, "IPv4")),
			"bridge_network_subnet_ipv6":         setting(&n.BridgeSubnetIPv6, subnet(netip.Addr.Is6, "IPv6")),
			"bridge_network_hairpin_mode":        setting(&n.BridgeHairpin, boolean),
			"bind_wildcard_default_host_network": override(&n.BindWildcard, boolean),
		}
	},
})

func deviceName(s string) (string, error) {
	if !regexp.MustCompile(`^(\w[\w.-]{0,14})?$`).MatchString(s) {
		return "", errors.New("must be the name of a network device: at most 15 letters, digits, dots, dashes and underscores")
	}
	return s, nil
}

func subnet(inFamily func(netip.Addr) bool, family string) func(string) (string, error) {
	return func(s string) (string, error) {
		if prefix, err := netip.ParsePrefix(s); s != "" && (err != nil || !inFamily(prefix.Addr())) {
			return "", errors.New("must be an " + family + " subnet in CIDR notation")
		}
		return s, nil
	}
}
