package consensus

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/raft"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc/rpctest"
)

func TestASoleServerLeadsAndStopsAtOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		began := time.Now()
		s := leaderOf(t, w.start("a", 1))
		s.write(t, "x")
		s.stop()
		must.Less(t, 50*time.Millisecond, time.Since(began))
		_, err := s.Submit(&model.InitCluster{})()
		must.ErrorIs(t, err, model.ErrNoLeader)
	})
}

func TestThreeServersFormAndOutliveTheirLeader(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b := w.start("a", 3), w.start("b", 3)
		time.Sleep(time.Minute)
		must.SliceEmpty(t, slices.Concat(a.Peers(), b.Peers()))

		servers := []*server{a, b, w.start("c", 3)}
		first := leaderOf(t, servers...)
		first.write(t, "before")
		w.end(first, statusFailed)
		rest := slices.DeleteFunc(servers, func(s *server) bool { return s == first })
		leaderOf(t, rest...).write(t, "after")
		awaitWrite(t, "before", rest...)
		awaitWrite(t, "after", rest...)
	})
}

func TestMoreServersThanExpectedFormOneCluster(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var servers []*server
		for i := range 7 {
			servers = append(servers, w.start(fmt.Sprint("s", i), 3))
			time.Sleep(retryPause / 2)
		}
		leaderOf(t, servers...).awaitVoters(t, servers...)
	})
}

type syncBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *syncBuffer) logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Output: &b.Buffer, Mutex: &b.Mutex})
}

func (b *syncBuffer) text() string {
	b.Lock()
	defer b.Unlock()
	return b.String()
}

func TestConflictingExpectationsFormNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var log syncBuffer
		a := w.start("a", 2, func(c *Config) { c.Logger = log.logger() })
		w.start("b", 3)
		time.Sleep(time.Minute)
		must.SliceEmpty(t, a.Peers())
		must.StrContains(t, log.text(), "bootstrap_expect is 2 here and 3 on b.global")
	})
}

func TestNewServersNeverBootstrapBesideACluster(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		old := w.trio()
		w.end(old[0], statusFailed)
		w.end(old[1], statusFailed)
		fresh := []*server{w.start("d", 3), w.start("e", 3), w.start("f", 3)}
		time.Sleep(time.Minute)
		for _, s := range fresh {
			must.SliceEmpty(t, s.Peers())
		}
	})
}

func TestANewServerVotesOnlyAfterItIsStable(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a := leaderOf(t, w.start("a", 1))
		time.Sleep(time.Minute)
		began, b := time.Now(), w.start("b", 0)
		await(t, "b to be added", func() bool { return len(a.Peers()) == 2 })
		must.ErrorContains(t, a.TransferLeadership(a.Peers()[1]), "not a voter")
		a.awaitVoters(t, a, b)
		must.GreaterEq(t, stabilization, time.Since(began))

		must.NoError(t, a.TransferLeadership(a.Peers()[1]))
		leaderOf(t, b).write(t, "x")
		must.False(t, a.Leadership().Local)
	})
}

func TestRequestsAreHeldDuringATransfer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.trio()
		w.network.Cut(s[1].Self().Address(), rpctest.Everyone)
		target, _ := s[0].peer(s[1].ID())
		failed := make(chan error)
		go func() { failed <- s[0].TransferLeadership(target) }()
		synctest.Wait()
		during := s[0].Leadership()
		must.False(t, during.Local)

		must.ErrorContains(t, <-failed, "transferring leadership")
		<-during.Changed
		must.True(t, s[0].Leadership().Local)
	})
}

func TestAutopilotRemovesADeadServerAfterAWhile(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.trio()
		await(t, "health", func() bool {
			health, err := s[0].Health()
			return err == nil && health.Healthy && health.FailureTolerance == 1
		})
		w.end(s[2], statusFailed)
		time.Sleep(2 * stabilization)
		health, err := s[0].Health()
		must.NoError(t, err)
		must.False(t, health.Healthy)
		must.Len(t, 3, s[0].Peers())
		s[0].awaitVoters(t, s[0], s[1])
	})
}

func TestStoredSettingsKeepADeadServer(t *testing.T) {
	for name, config := range map[string]api.AutopilotConfiguration{
		"no clean-up": {},
		"min_quorum":  {CleanupDeadServers: true, MinQuorum: 3},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				s := w.trio()
				_, err := s[0].Submit(&model.SetAutopilotConfig{Config: config})()
				must.NoError(t, err)
				w.end(s[2], statusFailed)
				time.Sleep(time.Minute)
				must.Len(t, 3, s[0].Peers())

				w.end(s[2], statusLeft)
				s[0].awaitVoters(t, s[0], s[1])
			})
		})
	}
}

func TestAWipedServerComesBackAsANewOne(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.trio()
		s[0].write(t, "x")
		w.end(s[2], statusFailed)
		wiped := w.start(s[2].config.Name, 3)
		s[0].awaitVoters(t, s[0], s[1], wiped)
		awaitWrite(t, "x", wiped)
	})
}

// With its log went the writes that it had acknowledged, so it must not help a
// server that lacks them to lead.
func TestAWipedServerDoesNotVoteForItsOldSelf(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.trio()
		w.network.Cut(s[1].Self().Address(), rpctest.Everyone)
		s[0].write(t, "x")
		w.end(s[0], statusFailed)
		w.end(s[2], statusFailed)
		w.start(s[2].config.Name, 3)
		w.network.Heal()
		time.Sleep(time.Minute)
		must.Eq(t, "", s[1].LeaderAddress())
	})
}

func TestTwoClustersThatMeetStayApart(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, b := leaderOf(t, w.start("a", 1)), leaderOf(t, w.start("b", 1))
		a.write(t, "a")
		b.write(t, "b")
		time.Sleep(time.Minute)
		must.Len(t, 1, a.Peers())

		// Even if raft is told to.
		must.NoError(t, a.addPeer(b.Peers()[0].ID, b.Peers()[0].Address))
		for i := range 20 {
			a.write(t, fmt.Sprint("more", i))
		}
		time.Sleep(5 * time.Second)
		b.write(t, "still")
		must.Len(t, 1, b.Peers())
		must.False(t, b.has("a"))
		must.True(t, b.has("b"))
	})
}

func TestCloseWithoutAQuorumEndsEveryWrite(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.trio()
		w.network.Cut(s[0].Self().Address(), rpctest.Everyone)
		var waits []func() (model.Outcome, error)
		for range 200 {
			waits = append(waits, s[0].Submit(&model.InitCluster{}))
		}
		began := time.Now()
		s[0].stop()
		must.LessEq(t, closeGrace, time.Since(began))
		for _, wait := range waits {
			_, err := wait()
			must.Error(t, err)
		}
	})
}

func TestAnUnknownCommandStopsTheServer(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := leaderOf(t, w.start("a", 1))
		must.NoError(t, s.raft.Apply([]byte{1, 250, '{', '}'}, 0).Error())
		must.ErrorContains(t, <-s.Fatal(), "command kind 250 is unknown; it was written by a newer Drover, so upgrade this server")
		_, err := s.Submit(&model.PutNamespace{Namespace: api.Namespace{Name: "later"}})()
		must.Error(t, err)
		must.False(t, s.has("later"))
		must.Error(t, s.raft.Snapshot().Error(), must.Sprint("a snapshot would skip the entry for good"))
	})
}

// With raft's pipelining, a refusal that arrives late often leaves the leader unable to stop.
func TestADeposedLeaderCanStop(t *testing.T) {
	for range 10 {
		inWorld(t, func(t *testing.T, w *world) {
			servers := w.trio()
			old := servers[0]
			old.write(t, "before")
			awaitWrite(t, "before", servers...)
			synctest.Wait()
			w.network.Cut(old.config.Name+":1", rpctest.Everyone)
			// These are still under way when the followers have moved on to a new term.
			for range 3 {
				old.Submit(&model.PutNamespace{Namespace: api.Namespace{Name: "late"}})
				time.Sleep(100 * time.Millisecond)
			}
			leaderOf(t, servers[1:]...)
			w.network.Heal()
			time.Sleep(time.Second)
			watchdog := time.AfterFunc(time.Minute, func() { panic("the deposed leader does not stop") })
			old.stop()
			watchdog.Stop()
		})
	}
}

func TestTheEntriesAfterASnapshotCanBeSentTwice(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		servers := w.trio(func(config *Config) { config.TrailingLogs = 1 })
		leader, follower := servers[0], servers[2]
		// A follower that learns the cluster version late would take a snapshot of its own, after the leader's.
		await(t, "the follower's first snapshot", func() bool { return follower.Stats()["last_snapshot_index"] != "0" })
		w.network.Cut(follower.config.Name+":1", rpctest.Everyone)
		for i := range 5 {
			leader.write(t, fmt.Sprint("missed", i))
		}
		must.NoError(t, leader.raft.Snapshot().Error())
		time.Sleep(2 * transportTimeout)
		w.network.Heal()
		var entry raft.Log
		must.NoError(t, leader.storage.logs.GetLog(leader.write(t, "after"), &entry))
		awaitWrite(t, "after", follower)
		must.Eq(t, fmt.Sprint(entry.Index-1), follower.Stats()["last_snapshot_index"])

		// This is what the leader sends if it did not hear the answer.
		again := &raft.AppendEntriesRequest{
			RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader.ID()), Addr: []byte(leader.transport.LocalAddr())},
			Term:      entry.Term, PrevLogEntry: entry.Index - 1, PrevLogTerm: entry.Term, Entries: []*raft.Log{&entry},
		}
		var answer raft.AppendEntriesResponse
		id, address := raft.ServerID(follower.ID()), follower.transport.LocalAddr()
		must.NoError(t, leader.transport.NetworkTransport.AppendEntries(id, leader.transport.route(id, address), again, &answer))
		must.False(t, answer.Success, must.Sprint("raft takes it by itself now, so the second offer can go"))
		must.NoError(t, leader.transport.AppendEntries(id, address, again, &answer))
		must.True(t, answer.Success)
	})
}
