package election

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/nomad/consensus"
)

// Progress is how far a takeover has come, as one server sees it.
type Progress struct {
	// MarkerID is that of the seed. Until there is one, it is the latest that this server has heard of.
	MarkerID string
	// Waiting says what this server waits for, as in "Drover on b.global". It is empty once its raft has the state.
	Waiting string
	// Servers were upstream's, and are sorted by name.
	Servers []ServerProgress
}

// ServerProgress is one server's part in Progress.
type ServerProgress struct {
	Server
	// Swapped is false for one that still runs upstream, or has been down since it did.
	Swapped bool
}

// Unswapped names the servers on which Drover does not run yet.
func (p Progress) Unswapped() (names []string) {
	for _, server := range p.Servers {
		if !server.Swapped {
			names = append(names, server.String())
		}
	}
	return names
}

// Progress works with or without a leader.
func (e *Election) Progress() Progress {
	e.mu.Lock()
	defer e.mu.Unlock()
	log, swapped := e.deciding(), e.swapped()
	if e.record.Seed != nil {
		swapped = map[string]*Log{e.record.Log.ServerID: &e.record.Log}
	}
	progress, joined := Progress{MarkerID: cmp.Or(log.MarkerID, e.record.Log.MarkerID)}, e.joined()
	var former []string
	for _, server := range log.all() {
		s := ServerProgress{Server: server, Swapped: swapped[server.ID] != nil || slices.Contains(joined, server.ID)}
		if p := e.peers[server.ID]; p != nil && p.status != nil && p.status.Seed != nil && e.record.Seed == nil {
			former = append(former, server.String())
		}
		progress.Servers = append(progress.Servers, s)
	}
	slices.SortFunc(progress.Servers, func(a, b ServerProgress) int { return strings.Compare(a.String(), b.String()) })
	if progress.Waiting = e.waiting(log, swapped); len(former) > 0 {
		progress.Waiting += fmt.Sprintf(" (%s still has the state of an earlier takeover: stop it, delete its server/drover and start it)", strings.Join(former, ", "))
	}
	return progress
}

func (e *Election) waiting(log *Log, swapped map[string]*Log) string {
	name := func(id string) string {
		if i := indexOf(log.all(), id); i >= 0 {
			return log.all()[i].String()
		}
		return id
	}
	switch r := e.record; {
	case r.Settled || r.Seed != nil && e.replica.HasState():
		return ""
	case r.Seed != nil:
		return "upstream's last state from " + name(log.ServerID)
	case r.Pledge != "":
		return "upstream's last state from " + name(r.Pledge)
	case log.lacks(swapped) != "":
		return "Drover to be started on " + log.lacks(swapped)
	}
	return "upstream's last state from " + name(log.ServerID)
}

// joined adds to the record's list those that are in raft now. A new server with the name or the address of an old one stands for it.
func (e *Election) joined() []string {
	joined := slices.Clone(e.record.Joined)
	if e.record.Seed == nil {
		return joined
	}
	peers := e.replica.Peers()
	members := slices.DeleteFunc(e.replica.Members(), func(m consensus.Member) bool {
		return !m.Alive() || !slices.ContainsFunc(peers, func(peer raft.Server) bool { return string(peer.ID) == m.ID() })
	})
	for _, s := range e.record.Seed.Log.all() {
		is := func(m consensus.Member) bool { return m.ID() == s.ID || m.Name == s.Name || m.Address() == s.Address }
		if !slices.Contains(joined, s.ID) && slices.ContainsFunc(members, is) {
			joined = append(joined, s.ID)
		}
	}
	return joined
}

// noteProgress reports whether the takeover is over.
func (e *Election) noteProgress() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed || e.record.over() || e.record.Seed == nil || !e.replica.HasState() {
		return e.closed || e.record.over()
	}
	joined := e.joined()
	complete := len(joined) == len(e.record.Seed.Log.all()) && e.replica.Secured()
	if !e.record.Settled || complete || len(joined) > len(e.record.Joined) {
		e.update(func(r *record) {
			if r.Settled, r.Joined = true, joined; complete {
				r.Over = time.Now().UTC()
			}
		})
	}
	if e.record.over() {
		e.logger.Info("every server of upstream has been replaced")
	}
	return e.record.over()
}
