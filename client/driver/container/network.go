package container

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"

	"github.com/drover/drover/model"
)

func (s *spec) joinsGroup() bool { return s.judged().JoinsGroup() }

// setNetwork leaves joining the group's namespace to the dialect.
func (s *spec) setNetwork() error {
	c := s.c
	s.host.NetworkMode, s.host.ExtraHosts = container.NetworkMode(c.NetworkMode), c.ExtraHosts
	if c.MAC != nil || c.IPv4.IsValid() || c.IPv6.IsValid() || len(c.Aliases) > 0 {
		if s.joinsGroup() {
			return invalidf("a task in its group's network cannot have an address or alias of its own")
		}
		endpoint := &network.EndpointSettings{Aliases: c.Aliases, MacAddress: network.HardwareAddr(c.MAC)}
		if c.IPv4.IsValid() || c.IPv6.IsValid() {
			endpoint.IPAMConfig = &network.EndpointIPAMConfig{IPv4Address: c.IPv4, IPv6Address: c.IPv6}
		}
		s.request.MacAddress = c.MAC.String()
		s.request.NetworkingConfig = &network.NetworkingConfig{
			EndpointsConfig: map[string]*network.EndpointSettings{cmp.Or(c.NetworkMode, "default"): endpoint},
		}
	}
	if err := s.setDNS(); err != nil {
		return err
	}
	return s.setPorts()
}

// setDNS takes each setting from the task, else from the group, else from the plugin.
func (s *spec) setDNS() error {
	host, servers := s.host, s.plugin.DNSServers
	if dns := s.task.DNS; dns != nil {
		servers, host.DNSSearch, host.DNSOptions = firstGiven(dns.Servers, servers), dns.Searches, dns.Options
	}
	for _, server := range servers {
		if server == "" {
			continue
		}
		ip, err := netip.ParseAddr(server)
		if err != nil {
			return invalidf("the DNS server %q is not an IP address", server)
		}
		host.DNS = append(host.DNS, ip)
	}
	host.DNS = firstGiven(s.c.DNSServers, host.DNS)
	host.DNSSearch, host.DNSOptions = firstGiven(s.c.DNSSearch, host.DNSSearch), firstGiven(s.c.DNSOptions, host.DNSOptions)
	return nil
}

func firstGiven[T any](list, fallback []T) []T {
	if len(list) > 0 {
		return list
	}
	return fallback
}

func (s *spec) setPorts() error {
	c, ports := s.c, map[string]model.Port{}
	labels := slices.Concat(c.Ports, slices.Collect(maps.Keys(c.PortMap)))
	for _, port := range s.task.Ports {
		if _, taken := ports[port.Label]; port.Task == "" && !taken {
			ports[port.Label] = port
		} else if port.Task == s.task.ID.Task { // those of the task's own network block need no mention
			ports[port.Label], labels = port, append(labels, port.Label)
		}
	}
	kind, _, _ := strings.Cut(c.NetworkMode, ":")
	publishes := !s.joinsGroup() && !slices.Contains([]string{"host", "none", "container", "task", "ns"}, kind)
	s.config.ExposedPorts, s.host.PortBindings = network.PortSet{}, network.PortMap{}
	slices.Sort(labels)
	for _, label := range slices.Compact(labels) {
		port, found := ports[label]
		inside, mapped := c.PortMap[label]
		if mapped {
			if s.address.Ports == nil {
				s.address.Ports = map[string]int{}
			}
			s.address.Ports[label] = int(inside)
			s.env["NOMAD_PORT_"+strings.ReplaceAll(label, "-", "_")] = strconv.FormatInt(inside, 10)
		}
		if !found && slices.Contains(c.Ports, label) {
			return invalidf("port %q not found, check the network block", label)
		} else if found && publishes {
			s.publish(port, cmp.Or(int(inside), max(port.To, 0), port.Value))
		}
	}
	return nil
}

func (s *spec) publish(port model.Port, inside int) {
	ip, _ := netip.ParseAddr(port.HostIP) // without one, the engine takes every address
	for _, protocol := range []network.IPProtocol{network.TCP, network.UDP} {
		exposed, _ := network.PortFrom(uint16(inside), protocol)
		s.config.ExposedPorts[exposed] = struct{}{}
		s.host.PortBindings[exposed] = append(s.host.PortBindings[exposed], network.PortBinding{HostIP: ip, HostPort: strconv.Itoa(port.Value)})
	}
}
