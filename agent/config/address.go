package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	sockaddr "github.com/hashicorp/go-sockaddr"
	socktemplate "github.com/hashicorp/go-sockaddr/template"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/schema"
)

var hostName = regexp.MustCompile(`^[a-zA-Z0-9_.-]+$`)

// endpoint holds the entries of the addresses, advertise and ports blocks for one listener.
type endpoint struct {
	name      string
	bind      string
	advertise string
	port      int
}

// resolve fills in what depends on this machine.
func (l *loader) resolve() {
	c := l.config
	if c.NodeName == "" {
		var err error
		if c.NodeName, err = os.Hostname(); err != nil {
			l.Fail("name", "is not set, and the host name is unknown: %v", err)
		}
	}
	if c.Client.Enabled {
		l.resolveNetworks(&c.Client)
	}
	c.Consul.Address = l.evaluateOne("consul.address", c.Consul.Address)
	c.BindAddr = l.evaluate("bind_addr", c.BindAddr)
	if l.OK() {
		l.resolveBind(&c.Bind)
	}
	if l.OK() {
		l.resolveAdvertise(&c.Advertise)
	}
}

func (l *loader) resolveNetworks(c *Client) {
	c.NetworkInterface = l.evaluateOne("client.network_interface", c.NetworkInterface)
	for i := range c.HostNetworks {
		network := &c.HostNetworks[i]
		path := schema.ChildPath("client.host_network", network.Name)
		network.Interface = l.evaluateOne(path+".interface", network.Interface)
		network.CIDR = l.evaluateOne(path+".cidr", network.CIDR)
		if _, err := cidr(network.CIDR); err != nil {
			l.Fail(path+".cidr", "%v", err)
		}
	}
}

// resolveBind stops at the first error, since one bind_addr serves all three.
func (l *loader) resolveBind(bind *Listeners) {
	var found [][]netip.AddrPort
	for _, e := range []endpoint{l.http, l.rpc, l.serf} {
		addrs := l.bindAddresses(e)
		if !l.OK() {
			return
		}
		found = append(found, addrs)
	}
	*bind = Listeners{HTTP: found[0], RPC: found[1][0], Serf: found[2][0]}
}

func (l *loader) bindAddresses(e endpoint) []netip.AddrPort {
	path := l.FirstSet("addresses."+e.name, "bind_addr")
	var addrs []netip.AddrPort
	for host := range strings.FieldsSeq(l.evaluate(path, cmp.Or(e.bind, l.config.BindAddr))) {
		ip, err := localIP(host)
		if err != nil {
			l.Fail(path, "%v", err)
			return nil
		}
		if addr := netip.AddrPortFrom(ip, uint16(e.port)); !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	if len(addrs) > 1 && path != "addresses.http" {
		l.Fail(path, "gives %d addresses; only addresses.http takes more than one", len(addrs))
	}
	return addrs
}

// hostsFileOnly resolves names without sending a packet.
var hostsFileOnly = net.Resolver{
	PreferGo: true,
	Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.ErrUnsupported
	},
}

func localIP(host string) (netip.Addr, error) {
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return ip.Unmap(), nil
	}
	if host == "localhost" {
		return loopback, nil
	}
	if _, _, err := net.SplitHostPort(host); err == nil {
		return netip.Addr{}, fmt.Errorf("%s has a port; set ports in the ports block", schema.Quote(host))
	}
	ips, err := hostsFileOnly.LookupNetIP(context.Background(), "ip", host)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("%s is neither an IP address nor a name in the hosts file", schema.Quote(host))
	}
	firstIPv4 := slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() })
	return ips[max(firstIPv4, 0)].Unmap(), nil
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

func (l *loader) resolveAdvertise(advertise *Advertise) {
	c := l.config
	privateIP := sync.OnceValues(sockaddr.GetPrivateIP)
	find := func(e endpoint, bound netip.AddrPort) (addr string) {
		path := "advertise." + e.name
		var err error
		if e.advertise == "" {
			addr, err = defaultAdvertise(bound, c.Dev, privateIP)
		} else if given := l.evaluateOne(path, e.advertise); given != "" {
			addr, err = explicitAdvertise(given, e.port, c.Server.Enabled && e.name != "http")
		}
		if err != nil {
			l.Fail(path, "%v", err)
		}
		return addr
	}
	advertise.HTTP = find(l.http, c.Bind.HTTP[0])
	advertise.RPC = find(l.rpc, c.Bind.RPC)
	if c.Server.Enabled {
		advertise.Serf = find(l.serf, c.Bind.Serf)
	}
}

func defaultAdvertise(bound netip.AddrPort, dev bool, privateIP func() (string, error)) (string, error) {
	ip := bound.Addr()
	if ip.IsLoopback() && !dev {
		return "", fmt.Errorf("must be set, because no other machine can reach the bind address %s", ip)
	}
	if ip.IsUnspecified() {
		private, err := privateIP()
		if err != nil {
			return "", fmt.Errorf("must be set, because looking for a private address failed: %w", err)
		}
		if ip, err = netip.ParseAddr(private); err != nil {
			if !dev {
				return "", errors.New("must be set, because this machine has no private IP address")
			}
			ip = loopback
		}
	}
	return netip.AddrPortFrom(ip, bound.Port()).String(), nil
}

func explicitAdvertise(addr string, defaultPort int, dialedByPeers bool) (string, error) {
	host, portText, err := net.SplitHostPort(addr)
	if err != nil {
		host, portText = strings.Trim(addr, "[]"), strconv.Itoa(defaultPort)
	}
	ip, errIP := netip.ParseAddr(host)
	number, errPort := strconv.ParseUint(portText, 10, 16)
	if (errIP != nil && !hostName.MatchString(host)) || errPort != nil || number == 0 {
		return "", fmt.Errorf("must be HOST or HOST:PORT, not %s", schema.Quote(addr))
	}
	if dialedByPeers && ip.IsUnspecified() {
		return "", fmt.Errorf("other agents cannot connect to %s", host)
	}
	return net.JoinHostPort(host, portText), nil
}

// evaluate runs a template. One that finds nothing is an error, since falling
// back to a default could expose the agent on the wrong network.
func (l *loader) evaluate(path, s string) string {
	if !section.IsTemplate(s) {
		return s
	}
	result, err := socktemplate.Parse(s)
	if result = strings.TrimSpace(result); err != nil {
		l.Fail(path, "%v", err)
	} else if result == "" || result == "<nil>" {
		l.Fail(path, "the template %s finds nothing on this machine", schema.Quote(s))
		return ""
	}
	return result
}

func (l *loader) evaluateOne(path, s string) string {
	results := slices.Compact(strings.Fields(l.evaluate(path, s)))
	if len(results) > 1 {
		l.Fail(path, "must be one value, not %s", schema.Quote(strings.Join(results, " ")))
	}
	if len(results) != 1 {
		return ""
	}
	return results[0]
}
