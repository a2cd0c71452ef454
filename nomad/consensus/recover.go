package consensus

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/internal/textfile"
	"github.com/drover/drover/nomad/state"
)

const maxPeersFileBytes = 1 << 20

// recoverPeers replaces raft's list of servers with that in raft/peers.json, if
// there is such a file. It is the way out when a quorum is lost for good.
func recoverPeers(r *Replica, settings *raft.Config) error {
	if r.config.Dir == "" {
		return nil
	}
	path := filepath.Join(r.config.Dir, raftDir, "peers.json")
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) && r.config.Takeover != nil {
		// This is where it would be on any other server.
		path = filepath.Join(r.config.Takeover.ServerDir, raftDir, "peers.json")
		file, err = os.Open(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()

	peers, err := readPeers(file, r.ID())
	if err == nil {
		disk, scratch := r.storage, &fsm{store: state.New(), logger: r.logger, fatal: make(chan error, 1)}
		err = raft.RecoverCluster(settings, scratch, disk.logs, disk.stable, disk.snapshots, r.transport, peers)
	}
	if err != nil {
		return fmt.Errorf("recovering from %s: %w", path, err)
	}
	r.logger.Warn("replaced raft's servers with those in peers.json, and is deleting that file", "servers", len(peers.Servers))
	return os.Remove(path)
}

func readPeers(in io.Reader, ownID string) (peers raft.Configuration, err error) {
	text, err := io.ReadAll(io.LimitReader(in, maxPeersFileBytes+1))
	if err != nil {
		return peers, err
	} else if len(text) > maxPeersFileBytes {
		return peers, fmt.Errorf("it is larger than %d bytes", maxPeersFileBytes)
	}
	if text, err = textfile.Decode(text); err != nil {
		return peers, err
	}
	var entries []struct {
		ID, Address string
		NonVoter    bool `json:"non_voter"`
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&entries); err == nil && decoder.More() {
		err = errors.New("there is more after the list")
	}
	if err != nil {
		return peers, fmt.Errorf(`want UTF-8 JSON such as [{"id": %q, "address": "10.0.0.1:4647", "non_voter": false}]: %w`, ownID, err)
	}
	for _, entry := range entries {
		if len(entry.ID) != idLength || strings.Trim(entry.ID, "0123456789abcdef-") != "" {
			return peers, fmt.Errorf("%q is not a server ID; each server has its own in its file node-id", entry.ID)
		}
		if _, _, err := net.SplitHostPort(entry.Address); err != nil {
			return peers, fmt.Errorf("server %s needs its RPC address as host:port: %w", entry.ID, err)
		}
		peer := raft.Server{ID: raft.ServerID(entry.ID), Address: raft.ServerAddress(entry.Address)}
		if entry.NonVoter {
			peer.Suffrage = raft.Nonvoter
		}
		peers.Servers = append(peers.Servers, peer)
	}
	if !slices.ContainsFunc(peers.Servers, func(peer raft.Server) bool { return string(peer.ID) == ownID }) {
		return peers, fmt.Errorf("it does not list this server, whose ID is %s", ownID)
	}
	return peers, nil
}
