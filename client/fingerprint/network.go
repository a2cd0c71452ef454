package fingerprint

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/drover/drover/model"
)

// HostNetwork names the addresses that match its CIDR and its interface.
type HostNetwork struct {
	Name          string
	CIDR          string
	Interface     string
	ReservedPorts []int
}

type address struct {
	device string
	ip     netip.Addr
}

func addresses(opts Options) ([]model.NodeAddress, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("listing network interfaces: %w", err)
	}
	var all []address
	for _, device := range interfaces {
		if device.Flags&net.FlagUp == 0 {
			continue
		}
		// An interface that vanishes meanwhile has no addresses.
		found, _ := device.Addrs()
		for _, addr := range found {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				all = append(all, address{device.Name, prefix.Addr()})
			}
		}
	}
	return choose(all, defaultRouteDevice(), opts)
}

// choose lists the default network's addresses first, the preferred one at the front.
func choose(all []address, routeDevice string, opts Options) (chosen []model.NodeAddress, err error) {
	slices.SortStableFunc(all, func(a, b address) int { return cmp.Compare(a.rank(opts), b.rank(opts)) })
	device := opts.Interface
	if device == "" && len(all) > 0 {
		device = all[max(0, slices.IndexFunc(all, func(a address) bool { return a.device == routeDevice }))].device
	}
	networks := opts.HostNetworks
	isDefault := func(n HostNetwork) bool { return n.Name == model.DefaultNetwork }
	if !slices.ContainsFunc(networks, isDefault) {
		networks = append([]HostNetwork{{Name: model.DefaultNetwork, Interface: device}}, networks...)
	}
	var others []model.NodeAddress
	for _, network := range networks {
		matched, err := network.match(all)
		if err != nil {
			return nil, err
		}
		if isDefault(network) {
			chosen = append(chosen, matched...)
		} else {
			others = append(others, matched...)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("the default network has no address: network_interface %q is missing, down or without one", device)
	}
	return append(chosen, others...), nil
}

func (a address) rank(opts Options) int {
	rank := 0
	if a.ip.IsLoopback() {
		rank += 2
	}
	if a.ip.Is6() != (opts.PreferredFamily == "ipv6") {
		rank++
	}
	return rank
}

// match takes link-local addresses only if there are no others.
func (n HostNetwork) match(all []address) (matched []model.NodeAddress, err error) {
	var prefix netip.Prefix
	if n.CIDR != "" {
		if prefix, err = netip.ParsePrefix(n.CIDR); err != nil {
			return nil, fmt.Errorf("host_network %q: %w", n.Name, err)
		}
	}
	for _, linkLocal := range []bool{false, true} {
		for _, a := range all {
			if a.ip.IsLinkLocalUnicast() == linkLocal && cmp.Or(n.Interface, a.device) == a.device && (n.CIDR == "" || prefix.Contains(a.ip)) {
				matched = append(matched, model.NodeAddress{
					Network: n.Name, Device: a.device, IP: a.ip.String(),
					CIDR: netip.PrefixFrom(a.ip, a.ip.BitLen()).String(), ReservedPorts: n.ReservedPorts,
				})
			}
		}
		if len(matched) > 0 {
			break
		}
	}
	return matched, nil
}
