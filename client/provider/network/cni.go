package network

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/containerd/go-cni"
	"github.com/containernetworking/cni/libcni"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/internal/blocking"
	"github.com/drover/drover/client/taskenv"
	"github.com/drover/drover/model"
)

// adminChain is the firewall chain that operators know from upstream.
const adminChain = "NOMAD-ADMIN"

// leaseDir is where the host-local plugin records the addresses in use, in a folder for each network.
const leaseDir = "/var/run/cni"

// attachment is the input of the CNI plugins. It is saved.
type attachment struct {
	List   json.RawMessage
	Ports  []cni.PortMapping `json:",omitempty"`
	Args   map[string]string
	Bridge bool `json:",omitempty"`
	// Leases are files that keep its addresses from Drover's pool, if upstream had another.
	Leases []string `json:",omitempty"`
}

// plan returns nil in mode none.
func (h *host) plan(env *taskenv.Env, alloc *model.Allocation, spec *api.NetworkResource) (*attachment, error) {
	plan := &attachment{Args: map[string]string{"IgnoreUnknown": "true"}, Bridge: spec.Mode == "bridge"}
	if plan.Bridge {
		plan.List = h.bridgeList()
	} else if listName, ok := strings.CutPrefix(spec.Mode, "cni/"); !ok {
		return nil, nil
	} else if plan.List = h.lists()[listName]; plan.List == nil {
		return nil, fmt.Errorf("%s holds no CNI network named %q", h.ConfigDir, listName)
	}
	for key, value := range map[string]string{
		"NOMAD_REGION": h.node.Region, "NOMAD_NAMESPACE": alloc.Namespace, "NOMAD_JOB_ID": alloc.JobID,
		"NOMAD_GROUP_NAME": alloc.GroupName, "NOMAD_ALLOC_ID": alloc.ID,
	} {
		// CNI has no way to quote these, and the name would pass for further arguments.
		if !strings.ContainsAny(value, ";=") {
			plan.Args[key] = value
		}
	}
	if spec.CNI != nil {
		for key, text := range spec.CNI.Args {
			value, err := env.Expand(text)
			if err != nil || strings.Contains(value, ";") {
				return nil, cmp.Or(err, fmt.Errorf("the CNI argument %q must not contain a semicolon", key))
			}
			plan.Args[key] = value
		}
	}
	for _, port := range alloc.Resources.Ports {
		mapping := cni.PortMapping{HostPort: int32(port.Value), ContainerPort: int32(insidePort(port)), HostIP: port.HostIP}
		if h.AnyAddress {
			mapping.HostIP = ""
		}
		for _, mapping.Protocol = range []string{"tcp", "udp"} {
			plan.Ports = append(plan.Ports, mapping)
		}
	}
	return plan, nil
}

func insidePort(port model.Port) int {
	if port.To > 0 {
		return port.To
	}
	return port.Value
}

// bridgeList has upstream's network name, under which addresses in use are recorded on the host.
func (h *host) bridgeList() json.RawMessage {
	ranges, routes := fmt.Sprintf(`[{"subnet":%q}]`, h.Subnet), `{"dst":"0.0.0.0/0"}`
	if h.SubnetIPv6 != "" {
		ranges, routes = ranges+fmt.Sprintf(`,[{"subnet":%q}]`, h.SubnetIPv6), routes+`,{"dst":"::/0"}`
	}
	return fmt.Appendf(nil, `{"cniVersion":"0.4.0","name":"nomad","plugins":[
		{"type":"bridge","bridge":%q,"isGateway":true,"ipMasq":true,"forceAddress":true,"hairpinMode":%t,
			"ipam":{"type":"host-local","dataDir":%q,"ranges":[%s],"routes":[%s]}},
		{"type":"firewall","backend":"iptables","iptablesAdminChainName":%q},
		{"type":"portmap","snat":true,"capabilities":{"portMappings":true}}]}`, h.BridgeName, h.Hairpin, leaseDir, ranges, routes, adminChain)
}

func (h *host) load(plan *attachment) (cni.CNI, []cni.NamespaceOpts, error) {
	plugins, err := cni.New(cni.WithPluginDir(h.PluginDirs), cni.WithConfListBytes(plan.List))
	options := []cni.NamespaceOpts{cni.WithLabels(plan.Args)}
	if len(plan.Ports) > 0 {
		options = append(options, cni.WithCapabilityPortMap(plan.Ports))
	}
	return plugins, options, err
}

func (h *host) attach(ctx context.Context, plan *attachment, allocID, path string) (*api.AllocNetworkStatus, error) {
	plugins, options, err := h.load(plan)
	if err != nil {
		return nil, err
	}
	defer h.takeTurn(plan)()
	// A child of a plugin can keep the call waiting after ctx has killed the plugin.
	result, err := blocking.Call(ctx, func() (*cni.Result, error) { return plugins.SetupSerially(ctx, allocID, path, options...) })
	if err == nil && plan.Bridge {
		err = h.allowForwarding(ctx, "iptables", h.Subnet)
	}
	if err == nil && plan.Bridge && h.SubnetIPv6 != "" {
		err = h.allowForwarding(ctx, "ip6tables", h.SubnetIPv6)
	}
	if err != nil {
		return nil, fmt.Errorf("attaching the network: %w", err)
	}
	h.attached.Store(string(plan.List), true)
	return statusOf(result), nil
}

// takeTurn waits for other first attachments, if this is one.
func (h *host) takeTurn(plan *attachment) (done func()) {
	if _, attached := h.attached.Load(string(plan.List)); !attached {
		select {
		case h.firstAttach <- struct{}{}:
			if _, attached = h.attached.Load(string(plan.List)); !attached {
				return func() { <-h.firstAttach }
			}
			<-h.firstAttach
		case <-time.After(turnTimeout):
		}
	}
	return func() {}
}

// allowForwarding lets mapped ports through a firewall that drops forwarded packets, as Docker's does.
func (h *host) allowForwarding(ctx context.Context, iptables, subnet string) error {
	run := func(verb string) ([]byte, error) {
		return exec.CommandContext(ctx, iptables, "-w", verb, adminChain, "-d", subnet, "-o", h.BridgeName, "-j", "ACCEPT").CombinedOutput()
	}
	if _, err := run("-C"); err == nil {
		return nil
	}
	if output, err := run("-A"); err != nil {
		return fmt.Errorf("%s: %w: %s", iptables, err, output)
	}
	return nil
}

func (h *host) detach(ctx context.Context, plan *attachment, allocID, path string) error {
	if !isPinned(path) {
		// The firewall plugin goes by the address, which after a reboot may be another allocation's.
		if path, plan = "", plan.only(func(plugin *libcni.PluginConfig) bool { return plugin.Network.Type != "firewall" }); plan == nil {
			return nil
		}
	}
	plugins, options, err := h.load(plan)
	if err == nil {
		err = blocking.Run(ctx, func() error { return plugins.Remove(ctx, allocID, path, options...) })
	}
	if err != nil {
		return fmt.Errorf("detaching the network: %w", err)
	}
	return nil
}

// detachEach asks each plugin alone, since a list ends at its first failure. A port mapping
// that a broken plugin left behind would take the traffic of the port's next user.
func (h *host) detachEach(ctx context.Context, plan *attachment, allocID, path string) {
	list, err := libcni.ConfListFromBytes(plan.List)
	if err != nil {
		return
	}
	for _, plugin := range slices.Backward(list.Plugins) {
		alone := plan.only(func(other *libcni.PluginConfig) bool { return bytes.Equal(other.Bytes, plugin.Bytes) })
		// A plugin that hangs may have used up ctx.
		bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout/6)
		_ = h.detach(bounded, alone, allocID, path) // the caller reports the first failure
		cancel()
	}
}

// only returns the attachment with some of its plugins, or nil if that leaves none.
func (a attachment) only(keep func(*libcni.PluginConfig) bool) *attachment {
	list, err := libcni.ConfListFromBytes(a.List)
	if err != nil {
		return &a // loading it says what is wrong
	}
	var kept [][]byte
	for _, plugin := range list.Plugins {
		if keep(plugin) {
			kept = append(kept, plugin.Bytes)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	a.List = fmt.Appendf(nil, `{"name":%q,"cniVersion":%q,"plugins":[%s]}`, list.Name, list.CNIVersion, bytes.Join(kept, []byte(",")))
	return &a
}

// statusOf prefers the addresses of an interface inside the namespace.
func statusOf(result *cni.Result) *api.AllocNetworkStatus {
	status := new(api.AllocNetworkStatus)
	names := slices.Sorted(maps.Keys(result.Interfaces))
	for _, inside := range []bool{true, false} {
		for _, name := range names {
			device := result.Interfaces[name]
			for _, address := range device.IPConfigs {
				if (device.Sandbox != "") != inside || address.IP.IsLoopback() || cmp.Or(status.InterfaceName, name) != name {
					continue
				}
				if status.InterfaceName = name; address.IP.To4() != nil {
					status.Address = cmp.Or(status.Address, address.IP.String())
				} else {
					status.AddressIPv6 = cmp.Or(status.AddressIPv6, address.IP.String())
				}
			}
		}
	}
	status.Address = cmp.Or(status.Address, status.AddressIPv6)
	for _, dns := range result.DNS {
		if len(dns.Nameservers) > 0 {
			status.DNS = &api.DNSConfig{Servers: dns.Nameservers, Searches: dns.Search, Options: dns.Options}
		}
	}
	return status
}
