package election

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Position is that of an entry in upstream's raft log.
type Position struct{ Index, Term uint64 }

func (p Position) compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Term, other.Term), cmp.Compare(p.Index, other.Index))
}

func (p Position) String() string { return fmt.Sprintf("index %d of term %d", p.Index, p.Term) }

// Server is one of upstream's servers. It keeps its ID and its RPC address.
type Server struct {
	ID, Address string
	// Name is empty for one that no marker lists.
	Name  string
	Voter bool
}

func (s Server) String() string { return cmp.Or(s.Name, s.Address) }

// Log describes what upstream left on one server.
type Log struct {
	ServerID string
	// End is the last entry, and LastWrite the last one that changes the state.
	End, LastWrite Position
	// Servers are raft's latest configuration.
	Servers []Server
	// Marked are the servers that the latest marker lists. There are none if that is borrowed from another server.
	MarkerID string
	Marked   []Server
	// Left says that upstream's server left its cluster gracefully.
	Left bool
}

// compare puts the most up-to-date log last. No two servers' are equal.
func (l *Log) compare(other *Log) int {
	return cmp.Or(l.End.compare(other.End), cmp.Compare(other.ServerID, l.ServerID))
}

// all lists each server once.
func (l *Log) all() []Server {
	all := slices.Clone(l.Marked)
	for _, server := range l.Servers {
		if i := indexOf(all, server.ID); i < 0 {
			all = append(all, server)
		} else {
			all[i].Address = server.Address
		}
	}
	return all
}

func indexOf(servers []Server, id string) int {
	return slices.IndexFunc(servers, func(s Server) bool { return s.ID == id })
}

// splitVoters parts the voters by whether they are swapped.
func splitVoters(servers []Server, swapped func(id string) bool) (in, out []Server) {
	for _, server := range servers {
		if server.Voter && swapped(server.ID) {
			in = append(in, server)
		} else if server.Voter {
			out = append(out, server)
		}
	}
	return in, out
}

// lacks says which swaps must come before the server with this log may seed, or is empty. No log among the swapped is more up to date.
//
// Any two majorities of the marker's voters share a server, which pledges itself only once. And once half of raft's voters
// are gone, the rest can commit nothing, so this log has every acknowledged write. But a leader whose peer leaves
// gracefully takes it out of raft at once, and needs no answer from it to do so; then half is not enough.
func (l *Log) lacks(swapped map[string]*Log) string {
	if len(l.Marked) == 0 {
		return "a server that has the marker"
	}
	isSwapped := func(id string) bool { return swapped[id] != nil }
	var needs []string
	need := func(in, out []Server, halfWillDo bool) {
		more := (len(in)+len(out))/2 + 1 - len(in)
		if more <= 0 || halfWillDo && len(in) == len(out) && len(in) > 0 {
			return
		}
		var names []string
		for _, server := range out {
			all := l.all()
			names = append(names, all[indexOf(all, server.ID)].String())
		}
		slices.Sort(names)
		text := strings.Join(names, ", ")
		if more != len(names) {
			text = fmt.Sprintf("%d of %s", more, text)
		}
		needs = append(needs, text)
	}
	in, out := splitVoters(l.Marked, isSwapped)
	need(in, out, false)
	in, out = splitVoters(l.Servers, isSwapped)
	need(in, out, !slices.ContainsFunc(in, func(s Server) bool { return swapped[s.ID].Left }))
	return strings.Join(slices.Compact(needs), ", and on ")
}

// Seed is the one decision of a takeover: whose log became Drover's first state.
type Seed struct {
	// Cluster is the ID of Drover's raft.
	Cluster string
	Log     Log
	// Founders pledged themselves, and are its first voters.
	Founders []Server
}

// misses reports whether upstream may have acknowledged a write in this log that the seed lacks.
// A leader that loses its quorum leaves entries behind too, but those are of a term
// that the seed knows, under a configuration in which the founders' silence blocked them.
func (s *Seed) misses(l *Log) bool {
	in, out := splitVoters(l.Servers, func(id string) bool { return indexOf(s.Founders, id) >= 0 })
	return l.LastWrite.compare(s.Log.End) > 0 && (l.LastWrite.Term > s.Log.End.Term || len(out) > len(in))
}
