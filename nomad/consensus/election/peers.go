package election

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/drover/drover/internal/notify"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus"
)

// callTimeout allows for a peer's writes to its disk.
const callTimeout = 5 * time.Second

// askAgain is for a peer that does not answer. Upstream logs each call, and a server that is swapped calls the others itself.
var askAgain = retry.Backoff{First: time.Second, Max: 30 * time.Second}

// Status is what two servers tell each other, in a call and in its answer.
type Status struct {
	Log     Log
	Address string
	// Bidding, in a call, asks for a pledge. Pledged, in its answer, gives it.
	Bidding, Pledged bool

	// The rest is set by a server that has joined.
	Seed       *Seed
	Joined     []string
	Gossip     string
	GossipKeys [][]byte
}

// peer is another of upstream's servers.
type peer struct {
	Server
	// status is nil unless it answered last time.
	status *Status
	wake   notify.Chan
	warned bool
	silent rate.Sometimes
}

// watch starts asking those servers that are new.
func (e *Election) watch(servers ...Server) {
	for _, server := range servers {
		if server.ID != e.record.Log.ServerID && e.peers[server.ID] == nil && !e.closed && !e.record.over() {
			p := &peer{Server: server, wake: notify.New(), silent: rate.Sometimes{Interval: 10 * time.Minute}}
			e.peers[server.ID] = p
			e.running.Go(func() { e.keepAsking(server.ID, p.wake) })
		}
	}
}

func (e *Election) keepAsking(id string, wake notify.Chan) {
	for backoff := askAgain; ; {
		e.mu.Lock()
		over := e.record.over()
		e.mu.Unlock()
		if over {
			return
		}
		// One that has a leader leaves it to the others to call.
		next := pause
		if e.replica.LeaderAddress() != "" || e.ask(id) != nil {
			backoff.Reset()
		} else {
			next = backoff.Next()
		}
		if !retry.SleepOr(e.ctx, next, wake) {
			return
		}
	}
}

func (e *Election) askAll(ids []string) []*Status {
	answers := make([]*Status, len(ids))
	var asking sync.WaitGroup
	for i, id := range ids {
		asking.Go(func() { answers[i] = e.ask(id) })
	}
	asking.Wait()
	return slices.DeleteFunc(answers, func(answer *Status) bool { return answer == nil })
}

// ask returns nil if that is no peer, or does not answer.
func (e *Election) ask(id string) *Status {
	e.mu.Lock()
	p := e.peers[id]
	if p == nil || e.closed {
		e.mu.Unlock()
		return nil
	}
	own, address, before, pledges := e.status(), p.Address, p.status, e.pledges
	e.mu.Unlock()

	ctx, cancel := context.WithTimeout(e.ctx, callTimeout)
	defer cancel()
	answer, err := e.call(ctx, address, own)
	if err == nil && answer.Log.ServerID != id {
		answer, err = nil, errors.New("another server has its address")
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil || e.closed {
		// It may have called meanwhile.
		if p.status == before {
			p.status = nil
		}
		if err != nil && e.record.Seed == nil && !e.closed {
			p.silent.Do(func() { e.logger.Info("Drover does not answer on a server", "server", p.Server, "reason", err) })
		}
		return nil
	}
	e.hear(p, answer)
	// Only an answer has this server refuse, so that the other has heard why.
	if own, seed := &e.record.Log, answer.Seed; e.record.Seed == nil && seed != nil && seed.misses(own) && seed.Log.MarkerID == own.MarkerID {
		e.closed = true
		e.fail(fmt.Errorf("upstream ran on after Drover took over at %v, and this server has its writes up to %v, which Drover's cluster lacks. "+
			`To keep those, run "nomad migrate rollback" on Drover's cluster, %s. To give them up, move %s away: this server then joins as a new one`,
			seed.Log.End, own.LastWrite, Repeat, e.serverDir))
	}
	// A seed of an earlier takeover says that its server made no bid in this one.
	if e.record.Seed == nil && e.record.Pledge == id && e.pledges == pledges && !answer.Bidding && !e.closed {
		e.update(func(r *record) { r.Pledge = "" })
	}
	return answer
}

// Answer serves a CallFunc.
func (e *Election) Answer(_ context.Context, caller *Status) (*Status, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	id, own := caller.Log.ServerID, e.record.Log
	if id == own.ServerID || indexOf(own.all(), id) < 0 && indexOf(caller.Log.all(), own.ServerID) < 0 {
		return nil, model.Invalid.Errorf("the two were not servers of one cluster")
	}
	e.watch(Server{ID: id, Address: caller.Address})
	if p := e.peers[id]; p != nil && !e.closed {
		if p.status == nil {
			p.wake.Notify()
		}
		e.hear(p, caller)
	}
	pledged := caller.Bidding && !e.closed && !e.bidding && e.record.Seed == nil && caller.Log.compare(&own) > 0 &&
		(e.record.Pledge == id || e.record.Pledge == "" && e.update(func(r *record) { r.Pledge = id }))
	if e.closed {
		return nil, model.Unavailable.Errorf("the server is stopping")
	}
	answer := e.status()
	if answer.Pledged = pledged; pledged {
		e.pledges++
	}
	return answer, nil
}

func (e *Election) status() *Status {
	status := &Status{Log: e.record.Log, Address: e.address, Bidding: e.bidding}
	if e.record.Seed != nil {
		status.Seed, status.Joined, status.Gossip, status.GossipKeys = e.record.Seed, e.record.Joined, e.replica.Status().Gossip, e.replica.Keys()
	}
	return status
}

// hear acts on what a peer says of itself.
func (e *Election) hear(p *peer, status *Status) {
	if p.status == nil {
		e.changed.Notify()
	}
	p.status, p.Address = status, status.Address
	own, seed := &e.record.Log, status.Seed
	switch {
	case e.record.Seed != nil:
		if !p.warned && seed == nil && e.record.Seed.misses(&status.Log) {
			p.warned = true
			e.logger.Error("a server cannot join, because upstream ran on after this takeover and wrote what Drover lacks; its own log says what to do", "server", p.Server)
		}
	case seed == nil:
		e.watch(status.Log.all()...)
	case !seed.misses(own):
		if e.update(func(r *record) { r.Seed, r.Pledge, r.Joined = seed, "", status.Joined }) {
			e.logger.Info("joining the cluster that took over upstream's state", "index", seed.Log.End.Index, "term", seed.Log.End.Term)
			e.enroll(status.GossipKeys)
			e.watch(seed.Log.all()...)
		}
	}
	if seed != nil && e.record.Seed != nil && seed.Cluster == e.record.Seed.Cluster && status.Gossip != "" {
		e.joinGossip(p.ID, status.Gossip)
	}
}

// joinGossip needs no address in the configuration, which a cluster that was joined by hand lacks.
func (e *Election) joinGossip(id, address string) {
	if slices.ContainsFunc(e.replica.Members(), func(m consensus.Member) bool { return m.ID() == id && m.Alive() }) {
		return
	}
	// A join cannot be interrupted, so nothing waits for it.
	go func() {
		if _, err := e.replica.Join([]string{address}); err != nil {
			e.logger.Debug("cannot join a server's gossip", "address", address, "error", err)
		}
	}()
}
