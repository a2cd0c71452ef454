package consensus

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/raft"

	"github.com/drover/drover/model"
	"github.com/drover/drover/version"
)

// Tools read upstream's tags. Those from tagVersion on are Drover's own.
const (
	tagID      = "id"
	tagRegion  = "region"
	tagHost    = "rpc_addr"
	tagPort    = "port"
	tagExpect  = "expect"
	tagBuild   = "build"
	tagVersion = "drover"
	tagCluster = "cluster"
	tagLeaving = "leaving"
	// tagKey is the fingerprint of the key with which the server encrypts its connections to others.
	tagKey = "key"
	// tagWaiting is on a server that needs an operator's approval to join.
	tagWaiting = "awaiting_approval"
	// tagClaims is on a waiting server whose data has management tokens.
	tagClaims = "claims"
	// tagACLs is on a server whose configuration turns ACLs on.
	tagACLs = "acl"

	raftProtocol = "3"

	statusAlive  = "alive"
	statusFailed = "failed"
	statusLeft   = "left"

	askTimeout = time.Second
)

// Member is a server as gossip knows it. Its name is NAME.REGION.
type Member api.AgentMember

// ID is the member's raft ID.
func (m Member) ID() string { return m.Tags[tagID] }

// Address is the member's RPC address.
func (m Member) Address() string {
	if m.Tags[tagPort] == "" {
		return m.Tags[tagHost]
	}
	return net.JoinHostPort(m.Tags[tagHost], m.Tags[tagPort])
}

// Alive reports whether the member has neither failed nor begun to leave.
func (m Member) Alive() bool { return m.Status == statusAlive }

// byID indexes members. A renamed server is listed twice; its living name wins.
func byID(members []Member) map[raft.ServerID]Member {
	index := make(map[raft.ServerID]Member, len(members))
	for _, member := range members {
		if id := raft.ServerID(member.ID()); !index[id].Alive() {
			index[id] = member
		}
	}
	return index
}

func (c *Config) memberName() string { return c.Name + "." + c.Region }

func (r *Replica) tags() map[string]string {
	address := r.config.Layer.Addr().String()
	host, port, _ := net.SplitHostPort(address)
	tags := map[string]string{
		"role": "nomad", "dc": r.config.Datacenter, "vsn": "1", "raft_vsn": raftProtocol,
		tagID: r.ID(), tagRegion: r.config.Region, tagHost: cmp.Or(host, address), tagPort: port,
		tagBuild: version.Full, tagVersion: strconv.Itoa(int(model.LatestVersion)),
	}
	if r.config.BootstrapExpect > 0 {
		tags[tagExpect] = strconv.Itoa(r.config.BootstrapExpect)
	}
	if r.config.BootstrapExpect == 1 {
		tags["bootstrap"] = "1"
	}
	if cluster := r.identity.clusterID(); cluster != "" {
		tags[tagCluster] = cluster
	}
	if r.config.Peering != nil {
		tags[tagKey] = r.config.Peering.Key()
	}
	if waiting := r.trust.rejection.Load(); waiting != nil {
		tags[tagWaiting] = "1"
		if waiting.claims != "" {
			tags[tagClaims] = waiting.claims
		}
	}
	if r.config.ACLs {
		tags[tagACLs] = "1"
	}
	return tags
}

// Self is this server as a member.
func (r *Replica) Self() Member {
	if r.gossip != nil {
		return memberOf(r.gossip.serf.LocalMember())
	}
	return Member{Name: r.config.memberName(), Tags: r.tags(), Status: statusAlive}
}

// Members lists the known servers by name, with this one and those that are gone.
func (r *Replica) Members() []Member {
	var members []Member
	switch {
	case r.gossip != nil:
		for _, member := range r.gossip.serf.Members() {
			members = append(members, memberOf(member))
		}
	case r.config.Members != nil:
		members = slices.Clone(r.config.Members())
	default:
		members = []Member{r.Self()}
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

// Status is what a server says of itself when another asks.
type Status struct {
	ID string
	// Cluster is empty while the server has no raft state.
	Cluster string
	// Founders are the IDs of the servers with which it would form a cluster.
	Founders []string
	// Address is the RPC address that it advertises. A server of 0.1.0 leaves it out.
	Address string
	// Gossip is the address at which it can be joined, if any.
	Gossip string

	// LastContact is negative if it has never heard from a leader.
	LastContact time.Duration
	LastTerm    uint64
	LastIndex   uint64
}

// Status answers Config.Ask.
func (r *Replica) Status() *Status {
	r.founding.Lock()
	status := &Status{ID: r.ID(), Address: r.config.Layer.Addr().String(), Cluster: r.identity.clusterID(), Founders: memberIDs(foundersOf(r))}
	r.founding.Unlock()

	if self := r.Self(); r.gossip != nil && self.Alive() {
		status.Gossip = net.JoinHostPort(self.Addr, strconv.Itoa(int(self.Port)))
	}
	status.LastContact, status.LastIndex = r.SinceLastContact(), r.raft.LastIndex()
	if r.raft.State() != raft.Leader && r.raft.LastContact().IsZero() {
		status.LastContact = -1
	}
	// Raft offers this number only as text.
	status.LastTerm, _ = strconv.ParseUint(r.raft.Stats()["last_log_term"], 10, 64)
	return status
}

// askAll returns the status of those servers that answer, each under its own ID.
func (r *Replica) askAll(ctx context.Context, addresses map[raft.ServerID]string) map[raft.ServerID]*Status {
	ctx, cancel := context.WithTimeout(ctx, r.config.stretch(askTimeout))
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	answers := map[raft.ServerID]*Status{}
	for id, address := range addresses {
		asking.Go(func() {
			if status, err := askServer(ctx, r, id, address); err == nil && status.ID == string(id) {
				mu.Lock()
				defer mu.Unlock()
				answers[id] = status
			}
		})
	}
	asking.Wait()
	return answers
}

func askServer(ctx context.Context, r *Replica, id raft.ServerID, address string) (*Status, error) {
	if string(id) == r.ID() {
		return r.Status(), nil
	}
	return r.config.Ask(ctx, address)
}
