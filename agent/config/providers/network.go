package providers

import (
	"cmp"
	"errors"
	"net/netip"
	"os"
	"regexp"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/schema"
)

// Network configures bridge and CNI networks.
type Network struct {
	// CNIPath lists directories, with colons between them.
	CNIPath, CNIConfigDir string

	BridgeName, BridgeSubnet, BridgeSubnetIPv6 string
	BridgeHairpin                              bool
	BindWildcard                               bool
}

// Section sets the defaults and returns the keys that change them.
func (n *Network) Section() section.Section {
	*n = Network{
		CNIPath: cmp.Or(os.Getenv("CNI_PATH"), "/opt/cni/bin:/usr/lib/cni:/usr/libexec/cni"), CNIConfigDir: "/opt/cni/config",
		BridgeName: "nomad", BridgeSubnet: "172.26.64.0/20", BindWildcard: true,
	}
	return section.Section{
		Client: schema.Keys{
			"cni_path":                           schema.NonZero(&n.CNIPath, schema.Line),
			"cni_config_dir":                     schema.NonZero(&n.CNIConfigDir, schema.Line),
			"bridge_network_name":                schema.NonZero(&n.BridgeName, deviceName),
			"bridge_network_subnet":              schema.NonZero(&n.BridgeSubnet, subnet(netip.Addr.Is4, "IPv4")),
			"bridge_network_subnet_ipv6":         schema.NonZero(&n.BridgeSubnetIPv6, subnet(netip.Addr.Is6, "IPv6")),
			"bridge_network_hairpin_mode":        schema.NonZero(&n.BridgeHairpin, schema.Bool),
			"bind_wildcard_default_host_network": schema.Override(&n.BindWildcard, schema.Bool),
		},
	}
}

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
