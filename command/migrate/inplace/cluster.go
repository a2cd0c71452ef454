// Package inplace prepares a running upstream cluster for a takeover, and a Drover cluster for the way back.
package inplace

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/nomad/upstream"
)

// ErrDrover says that a cluster which should be upstream's is Drover's.
var ErrDrover = errors.New("the cluster runs Drover")

// Cluster is the one that the general flags name.
type Cluster struct {
	Client *api.Client
	Config api.Config
}

// The user's namespace and -stale must not reach these calls.
func query(ctx context.Context) *api.QueryOptions {
	return (&api.QueryOptions{Namespace: api.DefaultNamespace}).WithContext(ctx)
}

func write(ctx context.Context) *api.WriteOptions {
	return (&api.WriteOptions{Namespace: api.DefaultNamespace}).WithContext(ctx)
}

// server is one of raft's servers.
type server struct {
	upstream.MarkedServer
	release string
	alive   bool
	// node is set if the same agent is a client.
	node *api.Node
}

// members returns ErrDrover if one of them is Drover's.
func (c Cluster) members(ctx context.Context) (*api.ServerMembers, error) {
	gossip, err := c.Client.Agent().MembersOpts(query(ctx))
	if err == nil && slices.ContainsFunc(gossip.Members, func(m *api.AgentMember) bool { return m.Tags["drover"] != "" }) {
		return nil, ErrDrover
	}
	return gossip, err
}

// servers lists upstream's servers.
func (c Cluster) servers(ctx context.Context) (servers []*server, err error) {
	gossip, err := c.members(ctx)
	if err != nil {
		return nil, needsManagement(err)
	}
	raft, err := c.Client.Operator().RaftGetConfiguration(query(ctx))
	if err != nil {
		return nil, needsManagement(err)
	}
	nodes, _, err := c.Client.Nodes().List(query(ctx))
	if err != nil {
		return nil, err
	}
	for _, peer := range raft.Servers {
		s := &server{MarkedServer: upstream.MarkedServer{ID: peer.ID, Name: peer.Node, RPCAddress: peer.Address, Voter: peer.Voter}}
		for _, member := range gossip.Members {
			if member.Tags["id"] == peer.ID && !s.alive {
				s.Name, s.GossipAddress = member.Name, net.JoinHostPort(member.Addr, strconv.Itoa(int(member.Port)))
				s.release, s.alive = member.Tags["build"], member.Status == "alive"
			}
		}
		for _, node := range nodes {
			if node.Name+"."+gossip.ServerRegion == s.Name && (s.node == nil || node.Status == api.NodeStatusReady) {
				if s.node, _, err = c.Client.Nodes().Info(node.ID, query(ctx)); err != nil {
					return nil, err
				}
			}
		}
		servers = append(servers, s)
	}
	return servers, nil
}

func needsManagement(err error) error {
	if cli.IsDenied(err) {
		return fmt.Errorf("this needs a management token: %w", err)
	}
	return err
}

// marker returns nil if upstream has none.
func (c Cluster) marker(ctx context.Context) (*upstream.Marker, error) {
	variable, _, err := c.Client.Variables().Peek(upstream.MarkerPath, query(ctx))
	if variable == nil || err != nil {
		return nil, err
	}
	return upstream.ParseMarker(variable.Items)
}
