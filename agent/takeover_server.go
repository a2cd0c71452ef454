package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/drover/drover/nomad/consensus/election"
	"github.com/drover/drover/nomad/upstream"
)

// serverMarker is the ID of the marker that this agent's server has, or empty. It must follow startServer.
func (a *agent) serverMarker() string {
	if a.server == nil || a.server.Takeover() == nil {
		return ""
	}
	return a.server.Takeover().Progress().MarkerID
}

// awaitsSwaps reports whether this server, or any other of its cluster, has yet to replace upstream's.
func awaitsSwaps(takeover *election.Election) bool {
	if takeover == nil {
		return false
	}
	progress := takeover.Progress()
	return progress.Waiting != "" || len(progress.Unswapped()) > 0
}

// awaitEnrolment returns at once unless the server waits to take over. It is false if ctx ends first.
func awaitEnrolment(ctx context.Context, takeover *election.Election) bool {
	if takeover == nil {
		return true
	}
	select {
	case <-takeover.Enrolled():
		return true
	case <-ctx.Done():
		return false
	}
}

// upstreamServer is a server's directory, as the election reads it.
type upstreamServer struct {
	dir          string
	keepVersions int
	acls         bool
}

func (u upstreamServer) End() (*election.Position, error) {
	if !upstream.IsServerDir(u.dir) {
		return nil, nil
	}
	end, err := upstream.LogEnd(u.dir)
	return new(election.Position(end)), u.unreadable(err)
}

func (u upstreamServer) unreadable(err error) error {
	if err == nil || errors.Is(err, upstream.ErrRunning) {
		return err
	}
	return fmt.Errorf("cannot read upstream's state in %s, and has left it untouched: %w. If upstream can, %s", u.dir, err, election.Repeat)
}

func (u upstreamServer) Read() (*election.Legacy, error) {
	const (
		mostNamed = 20
		orJoin    = "If the other servers have become Drover's cluster without this one, move that directory away instead: it then joins as a new server"
	)
	stopped, err := upstream.ReadServer(u.dir, u.keepVersions)
	if err != nil {
		return nil, u.unreadable(err)
	}
	if problems := stopped.Problems; len(problems) > 0 {
		if len(problems) > mostNamed {
			problems = append(problems[:mostNamed], fmt.Sprintf("and %d more", len(problems)-mostNamed))
		}
		return nil, fmt.Errorf("upstream's state in %s holds what Drover cannot take over, and is untouched:\n  * %s\nTo go on, %s. %s",
			u.dir, strings.Join(problems, "\n  * "), election.Repeat, orJoin)
	}

	marker := cmp.Or(stopped.Marker, new(upstream.Marker))
	// If the configuration has got ACLs back since the command, the tokens are needed.
	if marker.ACLsOff && !u.acls {
		if err := stopped.DisableACLs(); err != nil {
			return nil, fmt.Errorf("keeping ACLs off: %w", err)
		}
	}
	log := election.Log{
		ServerID: stopped.ID, End: election.Position(stopped.End), LastWrite: election.Position(stopped.LastWrite),
		MarkerID: marker.ID, Left: stopped.Gossip.Left,
	}
	for _, s := range stopped.Servers {
		log.Servers = append(log.Servers, election.Server{ID: s.ID, Address: s.Address, Voter: s.Suffrage == 0})
	}
	for _, s := range marker.Servers {
		log.Marked = append(log.Marked, election.Server{ID: s.ID, Address: s.RPCAddress, Name: s.Name, Voter: s.Voter})
	}
	return &election.Legacy{Log: log, State: stopped.State, GossipKeys: stopped.Gossip.Keys}, nil
}
