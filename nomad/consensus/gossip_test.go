package consensus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"github.com/hashicorp/serf/serf"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/rpc"
)

// gossiping starts real serf and raft on free loopback ports.
type gossiping struct {
	t       *testing.T
	servers sync.Map
}

func (g *gossiping) start(name string, expect int, edits ...func(*Config)) *server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.NoError(g.t, err)
	config := Config{
		Name: name, BootstrapExpect: expect, Logger: new(syncBuffer).logger(),
		Gossip: &GossipConfig{Bind: netip.MustParseAddrPort("127.0.0.1:0")},
	}
	config.Ask = func(_ context.Context, address string) (*Status, error) {
		if peer, found := g.servers.Load(address); found {
			return peer.(*server).Status(), nil
		}
		return nil, errors.New("no answer")
	}
	for _, edit := range edits {
		edit(&config)
	}
	s, err := open(g.t, config, listener, rpc.DialTCP)
	must.NoError(g.t, err)
	g.servers.Store(listener.Addr().String(), s)
	return s
}

func (s *server) join(other *server) error {
	_, err := s.Join([]string{other.Status().Gossip})
	return err
}

func TestALeaderLeavesGracefully(t *testing.T) {
	t.Parallel()
	g := &gossiping{t: t}
	key := func(c *Config) { c.Gossip.Key = bytes.Repeat([]byte{1}, 32) }
	servers := []*server{g.start("a", 3, key), g.start("b", 3, key), g.start("c", 3, key)}
	must.NoError(t, servers[1].join(servers[0]))
	must.NoError(t, servers[2].join(servers[0]))
	leaver := leaderOf(t, servers...)
	leaver.write(t, "x")
	awaitWrite(t, "x", servers...)

	must.NoError(t, leaver.Leave(t.Context()))
	leaver.stop()
	rest := slices.DeleteFunc(servers, func(s *server) bool { return s == leaver })
	leader := leaderOf(t, rest...)
	leader.awaitVoters(t, rest...)
	member, _ := leader.Member(leaver.config.Name)
	must.Eq(t, statusLeft, member.Status)

	must.ErrorContains(t, leader.ForceLeave("nobody", false), `no server is called "nobody"`)
	must.NoError(t, leader.ForceLeave(member.Name, true))
	await(t, "the pruning", func() bool { return len(leader.Members()) == 2 })
}

func TestALeaveCountsAlsoIfItsNoticeIsLost(t *testing.T) {
	t.Parallel()
	g := &gossiping{t: t}
	stays, leaver := g.start("a", 1), g.start("b", 0)
	must.NoError(t, leaver.join(stays))
	leaver.gossip.announce(leaver.Replica, true)
	seen := func() Member {
		member, _ := stays.Member("b")
		return member
	}
	await(t, "the tag", func() bool { return seen().Tags[tagLeaving] != "" })
	leaver.stop()
	await(t, "b to have left", func() bool { return seen().Status == statusLeft })
}

func TestJoinSaysWhyItIsRefused(t *testing.T) {
	t.Parallel()
	g := &gossiping{t: t}
	a := g.start("a", 1)
	must.ErrorContains(t, a.join(g.start("b", 1)), "server b.global belongs to another cluster")
	must.ErrorContains(t, a.join(g.start("c", 0, func(c *Config) { c.Region = "mars" })), `server c.mars is in region "mars"`)
	secret := g.start("d", 0, func(c *Config) { c.Gossip.Key = bytes.Repeat([]byte{1}, 16) })
	must.ErrorContains(t, a.join(secret), "same server.encrypt key")
	must.ErrorContains(t, secret.join(a), "same server.encrypt key")

	// This is serf as upstream runs it: without a label.
	settings := serf.DefaultConfig()
	settings.NodeName, settings.LogOutput = "upstream.global", io.Discard
	list := settings.MemberlistConfig
	list.BindAddr, list.BindPort, list.LogOutput = "127.0.0.1", 0, io.Discard
	upstream, err := serf.Create(settings)
	must.NoError(t, err)
	defer func() { must.NoError(t, upstream.Shutdown()) }()
	_, err = a.Join([]string{fmt.Sprint("127.0.0.1:", upstream.LocalMember().Port)})
	must.ErrorContains(t, err, "cannot share a cluster with upstream")
	_, err = upstream.Join([]string{a.Status().Gossip}, true)
	must.Error(t, err)

	must.Len(t, 1, upstream.Members())
	must.Len(t, 1, a.Members())
}
