package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/consensus/election"
	"github.com/drover/drover/nomad/upstream"
)

// openTakeover returns nil unless the server's directory is, or was, upstream's.
func openTakeover(dir string, logger hclog.Logger) (*election.Election, error) {
	if dir == "" {
		return nil, nil
	}
	return election.Open(dir, upstreamServer(dir), logger)
}

// serverMarker is the ID of the marker that this agent's server has, or empty. It must follow startServer.
func (a *agent) serverMarker() string {
	if a.server == nil || a.server.Takeover() == nil {
		return ""
	}
	return a.server.Takeover().Progress().MarkerID
}

// awaitsSwaps reports whether this agent's server, or any other of its cluster, has yet to replace upstream's.
func (a *agent) awaitsSwaps() bool {
	if a.serverMarker() == "" {
		return false
	}
	progress := a.server.Takeover().Progress()
	return progress.Waiting != "" || len(progress.Unswapped()) > 0
}

// awaitEnrolment returns at once unless the server waits to take over. It is false if ctx ends first.
func (a *agent) awaitEnrolment(ctx context.Context) bool {
	if a.server.Takeover() == nil {
		return true
	}
	select {
	case <-a.server.Takeover().Enrolled():
		return true
	case <-ctx.Done():
		return false
	}
}

// upstreamServer is a server's directory, as the election reads it.
type upstreamServer string

func (dir upstreamServer) End() (*election.Position, error) {
	if consensus.CheckDir(string(dir)) == nil {
		return nil, nil
	}
	legacy, err := dir.Read()
	if err != nil {
		return nil, err
	}
	return &legacy.Log.End, nil
}

func (dir upstreamServer) Read() (*election.Legacy, error) {
	file, err := os.Open(filepath.Join(string(dir), "drover-takeover.snap"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds upstream's state, without a marker; %s", dir, election.Repeat)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	saved, err := upstream.Read(file, os.DirFS(filepath.Join(string(dir), "keystore")))
	if err != nil {
		return nil, err
	} else if saved.State == nil {
		return nil, errors.New(strings.Join(saved.Problems, "; "))
	}
	id, err := os.ReadFile(filepath.Join(string(dir), "node-id"))
	end := election.Position{Term: saved.Term, Index: saved.Index}
	log := election.Log{ServerID: string(id), End: end, LastWrite: end, MarkerID: saved.ID}
	for _, s := range saved.Configuration.Servers {
		log.Servers = append(log.Servers, election.Server{ID: s.ID, Address: s.Address, Voter: s.Suffrage == 0})
	}
	log.Marked = log.Servers
	return &election.Legacy{Log: log, State: saved.State}, err
}
