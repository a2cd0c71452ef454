// Package network gives an allocation in mode bridge, none or cni/NAME a network
// namespace that its tasks share, and attaches that through CNI plugins.
package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/taskenv"
	"github.com/drover/drover/model"
)

// ID is the provider's ID.
const ID = "network"

const (
	// A step is not cancelled by a stop: a plugin that is killed leaves things half made.
	stepTimeout = time.Minute
	// detachAttempts bounds how long a broken plugin holds an allocation's release.
	detachAttempts = 10
	// turnTimeout bounds how long one allocation's slow plugin holds up the first attachment of another network.
	turnTimeout = 5 * time.Second
)

// Config is the client's part in networks.
type Config struct {
	PluginDirs []string
	ConfigDir  string

	BridgeName, Subnet, SubnetIPv6 string
	Hairpin                        bool
	// AnyAddress maps ports on all the host's addresses, not only the one that was assigned.
	AnyAddress bool
}

// host is what all networks of a node share.
type host struct {
	Config
	node *provide.Node
	// firstAttach is a lock for attachments that may make a bridge or chains, since plugins
	// that do so concurrently fail. attached holds the lists that are past that.
	firstAttach chan struct{}
	attached    sync.Map
	// warned holds the problems in ConfigDir that have been logged.
	warned sync.Map
}

// Provider returns the provider of networks.
func Provider(node *provide.Node, config Config) *provide.Provider {
	h := &host{Config: config, node: node, firstAttach: make(chan struct{}, 1)}
	h.fingerprint(nil)
	return &provide.Provider{ID: ID, Title: "its network", Adopt: h.adopt, For: h.provision, Run: h.keepFingerprint}
}

// allocNetwork is one allocation's network.
type allocNetwork struct {
	*host
	alloc provide.Alloc
	id    string
	spec  *api.NetworkResource
	// reported is what the servers had heard of the network when the allocation arrived.
	reported *api.AllocNetworkStatus

	mu       sync.Mutex
	saved    record
	failures int
}

// record is a disk format.
type record struct {
	// Attachment is saved before it is tried, so that it is undone as it was done.
	Attachment *attachment `json:",omitempty"`
	// Network and Status are set once all is in place.
	Network *driver.Network         `json:",omitempty"`
	Status  *api.AllocNetworkStatus `json:",omitempty"`
	// Inherited says that upstream made it, and so any container that holds it.
	Inherited bool `json:",omitempty"`
}

func (h *host) provision(alloc provide.Alloc) *provide.Provision {
	assigned := alloc.Look().Alloc
	networks := assigned.TaskGroup().Networks
	if len(networks) == 0 {
		return nil
	}
	s := &allocNetwork{host: h, alloc: alloc, id: assigned.ID, spec: networks[0], reported: assigned.Observed.Network}
	if model.NetworkMode(assigned.TaskGroup()) == model.HostMode {
		if s.spec.DNS == nil {
			return nil
		}
		return &provide.Provision{Prepare: func(context.Context, string) error { return s.grant() }}
	}
	_, err := alloc.Load(ID, &s.saved)
	if err = errors.Join(err, s.grant()); err != nil {
		h.node.Logger.Warn("cannot restore an allocation's network", "alloc_id", s.id, "error", err)
	}
	return &provide.Provision{
		Acquire: s.ensure, Release: s.release,
		Prepare: func(ctx context.Context, _ string) error { return s.ensure(ctx) },
		Run:     s.holderAdopter(),
	}
}

// ensure makes the network, or makes it anew if a reboot or an engine took it away.
func (s *allocNetwork) ensure(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	env, err := s.alloc.Env("")
	if err != nil {
		return err
	}
	hostname, err := env.Expand(s.spec.Hostname)
	if err != nil {
		return err
	}
	origin := new(driver.Network)
	if owner := s.owner(); owner != nil {
		if err = s.adoptHolder(ctx); err == nil {
			origin, err = owner.CreateNetwork(ctx, s.id, hostname)
		}
		if err != nil {
			return fmt.Errorf("making the network namespace: %w", err)
		}
	}
	// The timeout starts only here, because the owner may have had to pull an image.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
	defer cancel()
	s.recoverRecord(&driver.Network{Path: pathOf(s.id), Holder: origin.Holder, Hostname: hostname})
	before := s.saved.Network
	if before != nil && before.Holder == origin.Holder && isPinned(before.Path) {
		return nil
	}
	if err := s.tearDown(ctx); err != nil {
		return err
	}
	if err := s.build(ctx, env, &driver.Network{Path: pathOf(s.id), Holder: origin.Holder, Hostname: hostname}, origin.Path); err != nil {
		return err
	}
	if before != nil {
		for task := range s.alloc.Look().Tasks {
			// Only those that still run in the old namespace can be restarted.
			_ = s.alloc.Restart(task, "The group's network was lost and has been made anew", false)
		}
	}
	return s.grant()
}

func (s *allocNetwork) build(ctx context.Context, env *taskenv.Env, network *driver.Network, origin string) (err error) {
	plan, err := s.plan(env, s.alloc.Look().Alloc, s.spec)
	if err == nil {
		err = s.save(record{Attachment: plan})
	}
	if err != nil {
		return err
	}
	if err := pin(network.Path, origin); err != nil {
		return fmt.Errorf("making the network namespace: %w", err)
	}
	made := record{Attachment: plan, Network: network}
	if plan != nil {
		if made.Status, err = s.attach(ctx, plan, s.id, network.Path); err != nil {
			return err
		}
		network.IP = made.Status.Address
	}
	return s.save(made)
}

func (s *allocNetwork) save(r record) error {
	if err := s.alloc.Save(ID, r); err != nil {
		return err
	}
	s.saved = r
	return nil
}

// owner is the driver, if any, whose tasks cannot join a namespace of our making.
func (s *allocNetwork) owner() driver.NetworkOwner {
	for _, task := range s.alloc.Look().Alloc.TaskGroup().Tasks {
		if owner, ok := s.node.Drivers[task.Driver].(driver.NetworkOwner); ok {
			return owner
		}
	}
	return nil
}

func (s *allocNetwork) grant() error {
	grant := provide.Grant{Env: map[string]string{}}
	grant.Network = s.saved.Network
	if status := s.saved.Status; status != nil {
		grant.DNS = status.DNS
		for _, port := range s.alloc.Look().Alloc.Resources.Ports {
			grant.Env["NOMAD_ALLOC_INTERFACE_"+port.Label] = status.InterfaceName
			grant.Env["NOMAD_ALLOC_IP_"+port.Label] = status.Address
			grant.Env["NOMAD_ALLOC_ADDR_"+port.Label] = net.JoinHostPort(status.Address, strconv.Itoa(insidePort(port)))
		}
	}
	var err error
	if s.spec.DNS != nil {
		grant.DNS, err = s.dns()
	}
	s.alloc.Grant(ID, "", grant)
	s.alloc.Publish(func(p *model.Provided) { p.Network = s.saved.Status })
	return err
}

func (s *allocNetwork) dns() (*api.DNSConfig, error) {
	env, err := s.alloc.Env("")
	expand := func(texts []string) (expanded []string) {
		for _, text := range texts {
			if err == nil {
				// An entry may be empty on some nodes, such as one from their metadata.
				if text, err = env.Expand(text); text != "" {
					expanded = append(expanded, text)
				}
			}
		}
		return expanded
	}
	given := s.spec.DNS
	dns := &api.DNSConfig{Servers: expand(given.Servers), Searches: expand(given.Searches), Options: expand(given.Options)}
	return dns, err
}

// tearDown detaches the network and removes the namespace, as far as they exist.
func (s *allocNetwork) tearDown(ctx context.Context) error {
	if s.saved.Attachment != nil {
		if err := s.detach(ctx, s.saved.Attachment, s.id, pathOf(s.id)); err != nil {
			if s.failures++; s.failures < detachAttempts {
				return err
			}
			s.detachEach(ctx, s.saved.Attachment, s.id, pathOf(s.id))
			s.alloc.Note("", api.TaskSetupFailure, "Giving up on detaching the network, so its address or firewall rules may be left: "+err.Error())
		}
		if err := s.saved.Attachment.dropLeases(s.id); err != nil {
			return err
		}
		s.saved.Attachment, s.failures = nil, 0
	}
	return unpin(pathOf(s.id))
}

// recoverRecord works out again how a namespace that is still pinned was attached, after the
// client has lost its state. One that was reported as complete is kept, since tasks may live in it.
func (s *allocNetwork) recoverRecord(network *driver.Network) {
	if s.saved != (record{}) || !isPinned(pathOf(s.id)) {
		return
	}
	var found record
	env, err := s.alloc.Env("")
	if err == nil {
		found.Attachment, err = s.plan(env, s.alloc.Look().Alloc, s.spec)
	}
	if s.reported != nil && network.Path != "" {
		found.Network, found.Status, network.IP = network, s.reported, s.reported.Address
	}
	s.saved = found
	if err = errors.Join(err, s.save(found), s.grant()); err != nil {
		s.alloc.Note("", api.TaskSetupFailure, "Cannot recover the network's record, so its address or firewall rules may be left: "+err.Error())
	}
}

func (s *allocNetwork) release(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
	defer cancel()
	s.recoverRecord(new(driver.Network))
	if err := s.tearDown(ctx); err != nil {
		return err
	}
	if owner := s.owner(); owner != nil {
		if err := s.adoptHolder(ctx); err != nil {
			return err
		}
		return owner.DestroyNetwork(ctx, s.id)
	}
	return nil
}
