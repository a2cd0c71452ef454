package consensus

import (
	"bytes"
	"context"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus/archive"
	"github.com/drover/drover/rpc"
)

func withACLs(c *Config) { c.ACLs = true }

// proving makes a server's questions depend on its proofs, as they do over real sessions, and gossip current.
func (w *world) proving(c *Config) {
	ask, name := c.Ask, c.Name
	c.Ask = func(ctx context.Context, to string) (*Status, error) {
		w.gossip()
		w.mu.Lock()
		self := w.running[name+":1"]
		w.mu.Unlock()
		conn, err := self.config.Layer.Dial(raft.ServerAddress(to), time.Second)
		if err != nil {
			return nil, err
		}
		conn.Close()
		return ask(ctx, to)
	}
}

func (w *world) gossip() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.running {
		if s.ctx.Err() == nil {
			w.members[s.config.Name] = s.Self()
		}
	}
}

func awaitSealed(t *testing.T, servers ...*server) {
	t.Helper()
	for _, s := range servers {
		await(t, s.config.Name+" to require the secret", s.trust.sealed)
	}
}

func (s *server) awaitWaiting(t *testing.T) {
	t.Helper()
	await(t, s.config.Name+" to wait for approval", func() bool { return s.Self().Tags[tagWaiting] != "" })
}

// speakRaftAsTheFirstRelease returns the connection if the server takes it.
func (w *world) speakRaftAsTheFirstRelease(to *server) (io.ReadCloser, error) {
	port := rpc.NewPort(w.network.Listen("stranger:1"), "stranger:1", w.network.Dialer("stranger:1"), to.logger)
	w.t.Cleanup(port.Close)
	self := &identity{cluster: w.running["a:1"].identity.clusterID()}
	return checkedLayer{port.RaftLayer(), self}.dial(to.ID(), to.Self().Address(), time.Second)
}

func TestANewServerWaitsForApproval(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		servers := w.trio(withACLs, w.proving)
		leader := servers[0]
		for _, s := range servers {
			must.True(t, s.trust.sealed())
			_, err := w.speakRaftAsTheFirstRelease(s)
			must.ErrorContains(t, err, "only servers may speak raft")
		}
		leader.write(t, "x")

		joiner := w.start("d", 3, w.proving)
		joiner.awaitWaiting(t)
		time.Sleep(3 * stabilization)
		must.Len(t, 3, leader.Peers())
		must.Zero(t, joiner.raft.LastIndex())
		_, err := w.speakRaftAsTheFirstRelease(joiner)
		must.ErrorContains(t, err, "awaits approval")

		// It takes only the secret that it waits for, and only it can be given that.
		other := rpc.Handover{To: joiner.ID(), Cluster: leader.identity.clusterID(), Secret: make([]byte, secretBytes), Seal: true}
		must.ErrorContains(t, joiner.trust.Receive(rpc.Peer{Key: "k"}, &other), "does not take the sender")
		must.ErrorContains(t, leader.Access().Approve(t.Context(), "d", leader.config.Peering.Key()), "another key")
		must.ErrorContains(t, leader.Access().Approve(t.Context(), "e", ""), "no server is called")

		must.NoError(t, leader.Access().Approve(t.Context(), "d", joiner.config.Peering.Key()))
		leader.awaitVoters(t, append(servers, joiner)...)
		awaitWrite(t, "x", joiner)
		must.False(t, joiner.Access().Waiting())
	})
}

func TestARemovedServerReturnsWithoutApproval(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		dirs := map[string]string{"a": t.TempDir(), "b": t.TempDir(), "c": t.TempDir()}
		onDisk := func(c *Config) { c.Dir = dirs[c.Name] }
		servers := w.trio(withACLs, w.proving, onDisk)
		w.end(servers[0], statusFailed)
		leader := leaderOf(t, servers[1:]...)
		leader.awaitVoters(t, servers[1:]...)

		servers[0] = w.start(servers[0].config.Name, 3, w.proving, onDisk)
		must.True(t, servers[0].Access().HadACLs())
		leader.awaitVoters(t, servers...)
	})
}

func TestTheSecretIsRequiredOnceTheLastServerIsUpgraded(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.versions["a"], w.versions["b"] = model.FirstVersion, model.FirstVersion
		servers := w.trio(withACLs, w.proving)
		stranger, err := w.speakRaftAsTheFirstRelease(servers[1])
		must.NoError(t, err)

		// A server that misses the secret is not locked out: the others wait for it.
		w.network.Cut(servers[0].Self().Address(), servers[2].Self().Address())
		w.mu.Lock()
		clear(w.versions)
		w.mu.Unlock()
		await(t, "a follower to have the secret", func() bool { return servers[1].trust.secret.Load().Value != nil })
		time.Sleep(stabilization)
		must.False(t, slices.ContainsFunc(servers, func(s *server) bool { return s.trust.sealed() }))

		// The next leader goes on with the same secret.
		first := servers[1].trust.secret.Load().Value
		must.NoError(t, servers[0].TransferLeadership(servers[1].Self().server()))
		w.network.Heal()
		awaitSealed(t, servers...)
		for _, s := range servers {
			must.Eq(t, first, s.trust.secret.Load().Value)
		}
		leaderOf(t, servers...).write(t, "x")
		awaitWrite(t, "x", servers...)
		_, err = stranger.Read(make([]byte, 1))
		must.ErrorIs(t, err, io.EOF)
	})
}

func TestARestoreKeepsTheSecretAndTheBootstrap(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		servers := w.trio(w.proving)
		leader := servers[0]
		var file bytes.Buffer
		_, err := leader.SaveArchive(&file)
		must.NoError(t, err)
		saved, err := archive.Read(&file)
		must.NoError(t, err)
		must.False(t, leader.trust.sealed())

		_, err = leader.Submit(&model.CreateACLToken{Bootstrap: true, Token: model.ACLToken{AccessorID: "a", SecretID: "s", Type: model.ManagementToken}})()
		must.NoError(t, err)
		awaitSealed(t, servers...)
		leader.write(t, "undone")
		must.NoError(t, leader.Restore(saved))
		leader.write(t, "x")
		awaitWrite(t, "x", servers...)
		for _, s := range servers {
			must.False(t, s.has("undone"))
			must.True(t, s.store.View().ACLsBootstrapped())
			must.NotNil(t, s.store.View().ACLTokenBySecret("s"))
		}

		// With ACLs off again, a new server needs nobody's approval.
		_, err = leader.Submit(&model.DeleteACLTokens{Disable: true})()
		must.NoError(t, err)
		must.Nil(t, leader.store.View().ACLTokenBySecret("s"))
		leader.awaitVoters(t, append(servers, w.start("d", 0, w.proving))...)
	})
}

func TestABootstrapIsFoundInALogThatIsNotApplied(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		dirs := map[string]string{"a": t.TempDir(), "b": t.TempDir(), "c": t.TempDir()}
		onDisk := func(c *Config) { c.Dir = dirs[c.Name] }
		w.versions["a"], w.versions["b"] = model.FirstVersion, model.FirstVersion
		servers := w.trio(onDisk)
		_, err := servers[0].Submit(&model.CreateACLToken{Bootstrap: true, Token: model.ACLToken{AccessorID: "a", SecretID: "s"}})()
		must.NoError(t, err)
		for _, s := range servers {
			w.end(s, statusFailed)
		}
		alone := w.start(servers[0].config.Name, 3, onDisk)
		must.False(t, alone.store.View().ACLsBootstrapped() || alone.trust.sealed())
		must.True(t, alone.Access().HadACLs())
	})
}

func TestTheGossipKeyAdmitsAServer(t *testing.T) {
	t.Parallel()
	g := &gossiping{t: t}
	key := func(c *Config) { c.Gossip.Key = bytes.Repeat([]byte{1}, 32) }
	leader, joiner := leaderOf(t, g.start("a", 1, key, withACLs)), g.start("b", 0, key)
	must.NotNil(t, joiner.trust.Admit(rpc.Peer{Key: "k"}))
	leader.write(t, "x")
	must.NoError(t, joiner.join(leader))
	awaitWrite(t, "x", joiner)
	must.Eq(t, leader.trust.secret.Load(), joiner.trust.secret.Load())
}

func TestGossipAloneNeitherMovesNorRemovesAServer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		servers := w.trio(withACLs)
		leader, victim := servers[0], servers[1]
		forged := victim.Self()
		forged.Tags[tagHost] = "elsewhere"
		w.mu.Lock()
		w.members[victim.config.Name] = forged
		w.mu.Unlock()
		leader.write(t, "x")
		awaitWrite(t, "x", victim)
		leader.awaitVoters(t, servers...)
	})
	g := &gossiping{t: t}
	leader, stays := leaderOf(t, g.start("a", 1)), g.start("b", 0)
	must.True(t, newPilot(leader.Replica).deniesLeaving(t.Context(), stays.Self().server()))
}
