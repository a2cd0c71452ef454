package network

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/containerd/go-cni"
	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/types"
	current "github.com/containernetworking/cni/pkg/types/100"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

// insideInterface is the name that go-cni gives the first network's interface.
const insideInterface = "eth0"

// adopt records a network that upstream made. It changes nothing that a packet passes through.
func (h *host) adopt(alloc provide.Alloc, from *handover.Alloc) error {
	group := from.Assigned.TaskGroup()
	if model.NetworkMode(group) == model.HostMode {
		return nil
	}
	s := &allocNetwork{host: h, alloc: alloc, id: from.Assigned.ID, spec: group.Networks[0]}
	env, err := alloc.Env("")
	if err != nil {
		return err
	}
	cached, err := readCache(s.id)
	if err != nil {
		return fmt.Errorf("reading CNI's cache: %w", err)
	}
	made := record{Inherited: true, Attachment: cached.attachment, Status: cmp.Or(from.Assigned.Observed.Network, cached.status)}
	network := &driver.Network{Path: pathOf(s.id)}
	origin := cached.sandbox
	if from.Network != nil {
		origin, network.Holder = from.Network.Path, from.Network.Holder
	}
	if !isPinned(network.Path) && isPinned(origin) {
		if err := pin(network.Path, origin); err != nil {
			return fmt.Errorf("pinning the network namespace: %w", err)
		}
	}
	if made.Attachment == nil && isPinned(network.Path) {
		// Upstream was cut short while it attached the network, or the cache was deleted.
		if made.Attachment, err = h.plan(env, from.Assigned, s.spec); err != nil {
			alloc.Note("", api.TaskSetupFailure, "Cannot tell how the network was attached, so its address or firewall rules may be left: "+err.Error())
		}
	}
	if made.Attachment != nil {
		if made.Attachment.Bridge = s.spec.Mode == "bridge"; made.Attachment.Bridge && made.Status != nil && isPinned(network.Path) {
			if err := made.Attachment.copyLeases(s.id, made.Status); err != nil {
				return fmt.Errorf("reserving its address: %w", err)
			}
		}
	}
	// Any other has no task in it, and is made anew.
	if from.Prepared && (network.Holder != "" || s.owner() == nil) {
		if network.Hostname, err = env.Expand(s.spec.Hostname); err != nil {
			return err
		}
		if made.Network = network; made.Status != nil {
			network.IP = made.Status.Address
		}
	}
	return s.save(made)
}

// cachedAttachment is what libcni keeps of an attachment until it is undone. All of it may be unset.
type cachedAttachment struct {
	attachment *attachment
	status     *api.AllocNetworkStatus
	sandbox    string
}

// readCache finds exactly what upstream gave the plugins, whatever its release and its configuration were then.
func readCache(allocID string) (found cachedAttachment, _ error) {
	cache := libcni.NewCNIConfig(nil, nil)
	all, err := cache.GetCachedAttachments(allocID)
	i := slices.IndexFunc(all, func(a *libcni.NetworkAttachment) bool { return a.IfName == insideInterface })
	if i < 0 {
		return found, err
	}
	found.attachment = &attachment{List: all[i].Config, Args: map[string]string{}}
	for _, pair := range all[i].CniArgs {
		found.attachment.Args[pair[0]] = pair[1]
	}
	ports, err := json.Marshal(all[i].CapabilityArgs["portMappings"])
	if err = errors.Join(err, json.Unmarshal(ports, &found.attachment.Ports)); err != nil {
		return found, err
	}
	list, err := libcni.ConfListFromBytes(all[i].Config)
	if err != nil {
		return found, err
	}
	cached, err := cache.GetNetworkListCachedResult(list, &libcni.RuntimeConf{ContainerID: allocID, IfName: insideInterface})
	if cached == nil || err != nil {
		return found, err
	}
	result, err := current.NewResultFromResult(cached)
	if err != nil {
		return found, err
	}
	inside := &cni.Config{Sandbox: pathOf(allocID)}
	for _, address := range result.IPs {
		inside.IPConfigs = append(inside.IPConfigs, &cni.IPConfig{IP: address.Address.IP})
	}
	for _, device := range result.Interfaces {
		found.sandbox = cmp.Or(found.sandbox, device.Sandbox)
	}
	found.status = statusOf(&cni.Result{Interfaces: map[string]*cni.Config{insideInterface: inside}, DNS: []types.DNS{result.DNS}})
	return found, nil
}

// copyLeases keeps new allocations from the addresses of one that has its lease elsewhere, as under upstream 1.7.
// A lease that upstream made in the same place is left as it is.
func (a *attachment) copyLeases(allocID string, status *api.AllocNetworkStatus) error {
	dir := filepath.Join(leaseDir, "nomad")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, address := range []string{status.Address, status.AddressIPv6} {
		if net.ParseIP(address) == nil {
			continue
		}
		path := filepath.Join(dir, address)
		if a.Leases = append(a.Leases, path); !isLeaseOf(allocID, path) {
			if err := os.WriteFile(path, []byte(allocID+"\r\n"+insideInterface), 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}

// dropLeases spares those that a plugin has released since, and given to another.
func (a *attachment) dropLeases(allocID string) error {
	for _, path := range a.Leases {
		if isLeaseOf(allocID, path) {
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

func isLeaseOf(allocID, path string) bool {
	text, err := os.ReadFile(path)
	return err == nil && strings.HasPrefix(string(text), allocID)
}

// adoptHolder needs the lock. It comes before each other call to the network's owner.
func (s *allocNetwork) adoptHolder(ctx context.Context) error {
	adopter, can := s.owner().(driver.NetworkAdopter)
	if !s.saved.Inherited || !can {
		return nil
	}
	var holder string
	if s.saved.Network != nil {
		holder = s.saved.Network.Holder
	}
	if err := adopter.AdoptNetwork(ctx, s.id, holder); err != nil {
		return fmt.Errorf("adopting the container that holds the network: %w", err)
	}
	return nil
}

// holderAdopter returns what adopts the holder without waiting for a task's next start, or nil if there is none to adopt.
func (s *allocNetwork) holderAdopter() func(context.Context) {
	if !s.saved.Inherited || s.owner() == nil {
		return nil
	}
	try := func(ctx context.Context) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.adoptHolder(ctx)
	}
	return func(ctx context.Context) {
		// The adoption of the tasks reports an engine that is away.
		for backoff := (retry.Backoff{First: time.Second, Max: time.Minute}); try(ctx) != nil; {
			if !backoff.Wait(ctx) {
				return
			}
		}
	}
}
