package election

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/state"
)

// voters has a server for each letter.
func voters(ids string) (servers []Server) {
	for id := range strings.SplitSeq(ids, "") {
		servers = append(servers, Server{ID: id, Name: id, Address: id, Voter: true})
	}
	return servers
}

func TestWhoMustBeSwapped(t *testing.T) {
	for _, c := range []struct{ marked, raft, swapped, left, lacks string }{
		{"a", "a", "a", "a", ""},
		{"abc", "abc", "a", "", "1 of b, c"},
		{"abc", "abc", "ab", "ab", ""},
		{"abc", "bc", "ab", "a", ""},
		{"abc", "bc", "ab", "b", "c"},
		{"abc", "c", "ab", "", "c"},
		{"abc", "c", "c", "", "1 of a, b"},
		{"abc", "bc", "b", "", "1 of a, c"},
		{"abcde", "cde", "abc", "", "1 of d, e"},
		{"abcde", "bcde", "abc", "", ""},
		{"abc", "cde", "a", "", "1 of b, c, and on 2 of c, d, e"},
	} {
		swapped := map[string]*Log{}
		for id := range strings.SplitSeq(c.swapped, "") {
			swapped[id] = &Log{Left: strings.Contains(c.left, id)}
		}
		log := Log{Marked: voters(c.marked), Servers: voters(c.raft)}
		test.Eq(t, c.lacks, log.lacks(swapped), test.Sprint(c))
	}
}

func TestWhichWritesASeedMisses(t *testing.T) {
	seed := Seed{Log: Log{End: Position{Index: 10, Term: 2}}, Founders: voters("ab")}
	for why, c := range map[string]struct {
		lastWrite Position
		raft      string
		missed    bool
	}{
		"it is behind":                     {Position{9, 2}, "abc", false},
		"a deposed leader wrote more":      {Position{20, 1}, "abc", false},
		"the leader had lost its quorum":   {Position{12, 2}, "bc", false},
		"the leader needed no founder":     {Position{12, 2}, "c", true},
		"upstream elected a leader afresh": {Position{12, 3}, "abc", true},
	} {
		test.Eq(t, c.missed, seed.misses(&Log{LastWrite: c.lastWrite, Servers: voters(c.raft)}), test.Sprint(why))
	}
}

// machine is a server's disk and raft, which outlast its elections.
type machine struct {
	Replica
	world *world
	dir   string
	log   Log

	// These are guarded by the world's lock.
	election *Election
	stop     func()
	cluster  string
	seeds    int
}

type world struct {
	mu       sync.Mutex
	random   *rand.Rand
	machines map[string]*machine
	// loss is the share of calls, and of answers, that never arrive.
	loss float64
}

func (m *machine) End() (*Position, error) { return &m.log.End, nil }
func (m *machine) Read() (*Legacy, error)  { return &Legacy{Log: m.log, State: state.New()}, nil }

func (m *machine) Enroll(cluster string, _ [][]byte) error {
	m.world.mu.Lock()
	defer m.world.mu.Unlock()
	m.cluster = cluster
	return nil
}

func (m *machine) Seed(*state.View, uint64, uint64, []raft.Server) error {
	m.world.mu.Lock()
	defer m.world.mu.Unlock()
	m.seeds++
	return nil
}

func (m *machine) HasState() bool {
	m.world.mu.Lock()
	defer m.world.mu.Unlock()
	return m.seeds > 0
}

func (*machine) Status() *consensus.Status   { return new(consensus.Status) }
func (*machine) Campaign() error             { return nil }
func (*machine) Keys() [][]byte              { return nil }
func (*machine) LeaderAddress() string       { return "" }
func (*machine) Peers() []raft.Server        { return nil }
func (*machine) Members() []consensus.Member { return nil }

func newWorld(t *testing.T, seed uint64, ids string) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), machines: map[string]*machine{}}
	for _, server := range voters(ids) {
		end := Position{Index: 10 + w.random.Uint64N(3), Term: 2}
		m := &machine{world: w, dir: t.TempDir(), log: Log{ServerID: server.ID, End: end, LastWrite: end, MarkerID: "first", Marked: voters(ids), Servers: voters(ids)}}
		w.machines[server.ID] = m
		t.Cleanup(m.halt)
	}
	return w
}

func (m *machine) start() error {
	m.halt()
	e, err := Open(Config{
		ServerDir: m.dir, Address: m.log.ServerID, Upstream: m, Logger: hclog.NewNullLogger(),
		Dial: func([][]byte) (CallFunc, func()) { return m.world.call, func() {} },
	})
	if err != nil {
		return err
	}
	stop := e.Start(m, m.world.call)
	m.world.mu.Lock()
	defer m.world.mu.Unlock()
	m.election, m.stop = e, stop
	return nil
}

func (m *machine) halt() {
	if m.stop != nil {
		m.stop()
	}
	m.world.mu.Lock()
	defer m.world.mu.Unlock()
	m.election, m.stop = nil, nil
}

var errLost = errors.New("lost")

// carry delays a message, or loses it.
func (w *world) carry(status *Status) (*Status, error) {
	w.mu.Lock()
	delay, lost := time.Duration(w.random.IntN(300))*time.Millisecond, w.random.Float64() < w.loss
	w.mu.Unlock()
	text, err := json.Marshal(status)
	if time.Sleep(delay); lost || err != nil {
		return nil, errLost
	}
	arrived := new(Status)
	return arrived, json.Unmarshal(text, arrived)
}

func (w *world) call(ctx context.Context, address string, own *Status) (*Status, error) {
	own, err := w.carry(own)
	w.mu.Lock()
	callee := w.machines[address].election
	w.mu.Unlock()
	if err != nil || callee == nil {
		return nil, errLost
	}
	answer, err := callee.Answer(ctx, own)
	if err != nil {
		return nil, err
	}
	return w.carry(answer)
}

func (w *world) setLoss(loss float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loss = loss
}

// outcome waits for the election to end, and returns the machines that seeded, and the cluster of each.
func (w *world) outcome() (seeders, clusters []string) {
	time.Sleep(2 * askAgain.Max)
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, m := range w.machines {
		seeders, clusters = append(seeders, slices.Repeat([]string{id}, m.seeds)...), append(clusters, m.cluster)
	}
	slices.Sort(clusters)
	return seeders, slices.Compact(clusters)
}

func TestOneStateIsSeededWhateverIsStoppedOrLost(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				ids := "abcde"[:3+2*(seed%2)]
				w, faults := newWorld(t, seed, ids), rand.New(rand.NewPCG(seed, 1))
				w.setLoss(0.3)
				for range 20 {
					if m := w.machines[string(ids[faults.IntN(len(ids))])]; faults.IntN(4) == 0 {
						m.halt()
					} else {
						must.NoError(t, m.start())
					}
					time.Sleep(time.Duration(faults.IntN(400)) * time.Millisecond)
				}
				w.setLoss(0)
				for _, m := range w.machines {
					if m.stop == nil {
						must.NoError(t, m.start())
					}
				}
				seeders, clusters := w.outcome()
				must.Len(t, 1, seeders)
				must.Len(t, 1, clusters)
				// What a majority has may have been acknowledged.
				ahead := 0
				for _, m := range w.machines {
					if m.log.End.compare(w.machines[seeders[0]].log.End) > 0 {
						ahead++
					}
				}
				must.LessEq(t, len(ids)/2, ahead)
			})
		})
	}
}

func TestASecondTakeoverLeavesOutAServerOfTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 0, "abc")
		a, b, c := w.machines["a"], w.machines["b"], w.machines["c"]
		must.NoError(t, errors.Join(a.start(), b.start(), c.start()))
		_, first := w.outcome()

		for _, m := range []*machine{a, b} {
			m.halt()
			m.log.End, m.log.LastWrite = Position{20, 3}, Position{20, 3}
			must.ErrorContains(t, m.start(), "upstream has run here since")
			m.log.MarkerID, m.cluster, m.seeds = "second", "", 0
		}
		must.NoError(t, a.start())
		w.outcome()
		must.DirExists(t, filepath.Join(a.dir, formerDir))
		must.StrHasPrefix(t, "Drover to be started on 1 of b, c (c still has the state of an earlier", a.election.Progress().Waiting)
		must.Eq(t, []string{"b", "c"}, a.election.Progress().Unswapped())

		must.NoError(t, b.start())
		_, clusters := w.outcome()
		must.Len(t, 2, clusters)
		must.Eq(t, first[0], c.cluster)
		must.Eq(t, a.cluster, b.cluster)
	})
}

func TestAMarkerIsBorrowedOnlyFromALaterLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 0, "abc")
		marked, behind, ahead := w.machines["a"], w.machines["b"], w.machines["c"]
		for m, index := range map[*machine]uint64{behind: 5, ahead: 20} {
			m.log.MarkerID, m.log.Marked, m.log.End, m.log.LastWrite = "", nil, Position{index, 2}, Position{index, 2}
		}
		must.ErrorContains(t, behind.start(), "no takeover has marked")
		must.DirNotExists(t, filepath.Join(behind.dir, ownDir))
		must.NoError(t, marked.start())
		must.ErrorContains(t, ahead.start(), "no takeover has marked")
		must.NoError(t, behind.start())
		seeders, _ := w.outcome()
		must.Eq(t, []string{"a"}, seeders)
		must.Eq(t, marked.cluster, behind.cluster)
	})
}
