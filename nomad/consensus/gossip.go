package consensus

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/serf/serf"

	"github.com/drover/drover/nomad/consensus/gossipio"
)

// gossipLabel marks every packet. Upstream's servers and Drover's drop each
// other's packets because of it, so neither ever lists the other.
const gossipLabel = "drover"

// GossipConfig describes the serf port, over which servers find each other.
type GossipConfig struct {
	Bind netip.AddrPort
	// Advertise is "host:port". If empty, Bind is advertised.
	Advertise string
	// Key encrypts gossip, unless it is empty or there is a keyring file.
	Key              []byte
	RejoinAfterLeave bool
}

type gossip struct {
	serf *serf.Serf
	// keyring is nil unless gossip is encrypted.
	keyring *memberlist.Keyring
	closed  chan struct{}

	// announcing is held while the tags change.
	announcing sync.Mutex
	leaving    bool
}

func startGossip(r *Replica) (*gossip, error) {
	events := make(chan serf.Event, 64)
	settings, err := serfSettings(r, events)
	if err != nil {
		return nil, err
	}
	g := &gossip{closed: make(chan struct{})}
	port, err := gossipio.OpenPort(settings.MemberlistConfig)
	if err != nil {
		return nil, fmt.Errorf("opening the serf port: %w", err)
	}
	if g.serf, err = serf.Create(settings); err != nil {
		return nil, errors.Join(fmt.Errorf("starting serf: %w", err), port.Shutdown())
	}
	g.keyring = settings.MemberlistConfig.Keyring
	r.running.Go(func() {
		for {
			select {
			case event := <-events:
				g.finishLeaves(r, event)
				select {
				case r.membersChanged <- struct{}{}:
				default:
				}
			case <-g.closed:
				return
			}
		}
	})
	if settings.Tags[tagCluster] == "" {
		go g.announceCluster(r)
	}
	return g, nil
}

// announceCluster adds the cluster's tag once there is one. SetTags cannot be
// interrupted, so Close does not wait for this.
func (g *gossip) announceCluster(r *Replica) {
	select {
	case <-r.identity.enrolled:
		g.announce(r, false)
	case <-g.closed:
	}
}

func (g *gossip) announce(r *Replica, leaving bool) {
	g.announcing.Lock()
	defer g.announcing.Unlock()
	tags := r.tags()
	if g.leaving = g.leaving || leaving; g.leaving {
		tags[tagLeaving] = "1"
	}
	if err := g.serf.SetTags(tags); err != nil {
		r.logger.Debug("this server's tags have not spread yet", "error", err)
	}
}

// finishLeaves makes up for a race in serf: a state exchange that overtakes a
// server's notice of leaving voids the notice, and the server then counts as failed.
func (g *gossip) finishLeaves(r *Replica, event serf.Event) {
	failure, ok := event.(serf.MemberEvent)
	if !ok || failure.Type != serf.EventMemberFailed {
		return
	}
	for _, member := range failure.Members {
		if member.Tags[tagLeaving] == "" {
			continue
		}
		// It waits for its broadcast, and events must keep flowing.
		go func() {
			if err := g.serf.RemoveFailedNode(member.Name); err != nil {
				r.logger.Debug("a server's leave has not spread yet", "name", member.Name, "error", err)
			}
		}()
	}
}

func serfSettings(r *Replica, events chan<- serf.Event) (*serf.Config, error) {
	config, logger := r.config.Gossip, gossipio.NewLogger(r.logger)
	settings := serf.DefaultConfig()
	settings.NodeName, settings.Tags, settings.EventCh = r.config.memberName(), r.tags(), events
	settings.LogOutput, settings.Logger = nil, logger
	settings.Merge = mergeFilter{r.config.Region, r.identity}
	settings.RejoinAfterLeave = config.RejoinAfterLeave
	settings.DisableCoordinates = true
	// The loser of a name conflict would stop gossiping, though it may be the
	// same server at a new address.
	settings.EnableNameConflictResolution = false
	settings.ReconnectInterval = 5 * time.Second
	settings.LeavePropagateDelay = 250 * time.Millisecond
	if r.config.Dir != "" {
		settings.SnapshotPath = filepath.Join(r.config.Dir, "serf", "snapshot")
		if err := os.MkdirAll(filepath.Dir(settings.SnapshotPath), 0o700); err != nil {
			return nil, err
		}
	}

	list := settings.MemberlistConfig
	list.Logger, list.Label = logger, gossipLabel
	list.BindAddr, list.BindPort = config.Bind.Addr().String(), int(config.Bind.Port())
	list.PushPullInterval = 5 * time.Second
	list.DeadNodeReclaimTime = time.Millisecond
	list.ProbeInterval, list.ProbeTimeout = r.config.stretch(list.ProbeInterval), r.config.stretch(list.ProbeTimeout)
	if config.Advertise != "" {
		address, err := net.ResolveTCPAddr("tcp", config.Advertise)
		if err != nil {
			return nil, fmt.Errorf("resolving the advertised serf address: %w", err)
		}
		list.AdvertiseAddr, list.AdvertisePort = address.IP.String(), address.Port
	}
	return settings, loadKeyring(r, settings)
}

func (g *gossip) close() error {
	defer close(g.closed)
	return g.serf.Shutdown()
}

// join returns how many servers it reached. It fails only if that is none.
func (g *gossip) join(addresses []string) (int, error) {
	total := 0
	var errs []error
	for _, address := range addresses {
		joined, err := g.serf.Join([]string{address}, true)
		if total += joined; err != nil {
			errs = append(errs, gossipio.ExplainJoin(err))
		}
	}
	if total > 0 {
		return total, nil
	}
	return 0, errors.Join(errs...)
}

// mergeFilter keeps servers out of the gossip that could never be peers.
type mergeFilter struct {
	region string
	self   *identity
}

func (d mergeFilter) NotifyMerge(members []*serf.Member) error {
	for _, member := range members {
		switch region := member.Tags[tagRegion]; {
		case region != d.region:
			return fmt.Errorf("server %s is in region %q and this one is in %q; Drover does not federate regions", member.Name, region, d.region)
		case member.Tags[tagID] == d.self.id && d.self.clusterID() == member.Tags[tagCluster]:
		case member.Tags[tagCluster] == undecided, d.self.clusterID() == undecided:
			return fmt.Errorf("server %s cannot join yet: it, or this one, waits to take over from upstream", member.Name)
		case d.self.foreign(member.Tags[tagCluster]):
			return fmt.Errorf("server %s belongs to another cluster, and clusters cannot be merged; "+
				"to move a server, stop it, delete its server data and start it with a bootstrap_expect other than 1", member.Name)
		}
	}
	return nil
}

func memberOf(m serf.Member) Member {
	return Member{
		Name: m.Name, Addr: m.Addr.String(), Port: m.Port, Tags: m.Tags, Status: m.Status.String(),
		ProtocolMin: m.ProtocolMin, ProtocolMax: m.ProtocolMax, ProtocolCur: m.ProtocolCur,
		DelegateMin: m.DelegateMin, DelegateMax: m.DelegateMax, DelegateCur: m.DelegateCur,
	}
}
