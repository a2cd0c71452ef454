package consensus

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

// version is the highest cluster version that the member knows. A server of
// which gossip has no news counts as the oldest.
func (m Member) version() model.ClusterVersion {
	advertised, _ := strconv.Atoi(m.Tags[tagVersion])
	return max(model.FirstVersion, model.ClusterVersion(advertised))
}

// versionGate keeps out of the log whatever one of raft's servers could not read.
type versionGate struct {
	replica *Replica
	locked  chan struct{}
}

func (g *versionGate) current() model.ClusterVersion {
	return g.replica.fsm.store.View().ClusterVersion()
}

// lock keeps an old server from joining while the version rises. It is a
// channel because its holder waits for raft, and virtual time stands still for a mutex.
func (g *versionGate) lock() (unlock func()) {
	g.locked <- struct{}{}
	return func() { <-g.locked }
}

// peersBelow names raft's servers, with or without a vote, that do not know a version.
func (g *versionGate) peersBelow(version model.ClusterVersion) (names []string) {
	members := byID(g.replica.Members())
	for _, peer := range g.replica.Peers() {
		switch member, known := members[peer.ID]; {
		case string(peer.ID) == g.replica.ID() || member.version() >= version:
		case known:
			names = append(names, member.Name)
		default:
			names = append(names, string(peer.Address))
		}
	}
	return names
}

// admit refuses a server that could not read the log.
func (g *versionGate) admit(member Member) error {
	if needed := g.current(); member.version() < needed {
		return model.Conflict.Errorf("upgrade server %s first: it knows cluster version %d, and the cluster has version %d", member.Name, member.version(), needed)
	}
	return nil
}

// requirePeers says which servers keep the cluster from meeting a requirement.
func (g *versionGate) requirePeers(need model.Requirement) error {
	if g.replica.raft.State() != raft.Leader {
		return model.ErrNoLeader
	}
	old := g.peersBelow(need.Version)
	if len(old) == 0 {
		return nil
	}
	var others string
	if len(old) > 1 {
		others = ", and also " + strings.Join(old[1:], ", ")
	}
	return model.Conflict.Errorf("upgrade server %s first%s: %s needs cluster version %d on every server", old[0], others, need.Feature, need.Version)
}

// check refuses a command that some server would misread.
func (g *versionGate) check(cmd model.Command) error {
	current := g.current()
	if current == model.LatestVersion {
		return nil
	}
	need := model.Requires(cmd)
	if need.Version <= current {
		return nil
	}
	defer g.lock()()
	if err := g.requirePeers(need); err != nil {
		return err
	}
	// The last server has only just been upgraded.
	return g.set(need.Version)
}

// raise commits the highest version that all of raft's servers know.
func (g *versionGate) raise() error {
	if g.current() == model.LatestVersion {
		return nil
	}
	defer g.lock()()
	for version := model.LatestVersion; version > g.current(); version-- {
		if len(g.peersBelow(version)) == 0 {
			return g.set(version)
		}
	}
	return nil
}

func (g *versionGate) set(version model.ClusterVersion) error {
	_, err := g.replica.append(&model.SetClusterVersion{Version: version})()
	if err == nil {
		g.replica.logger.Info("raised the cluster version", "version", version)
	}
	return err
}

// snapshotAfterUpgrades saves the state whenever the version has risen. The next
// start then replays no entry of the older format, and an older build refuses
// the data directory before it joins the cluster.
func (g *versionGate) snapshotAfterUpgrades() {
	for {
		select {
		case <-g.replica.fsm.upgraded:
		case <-g.replica.ctx.Done():
			return
		}
		for backoff := (retry.Backoff{First: retryPause, Max: 5 * time.Minute}); ; {
			// Raft logs why a snapshot failed.
			err := g.replica.request(func() raft.Future { return g.replica.raft.Snapshot() })()
			if err == nil || errors.Is(err, raft.ErrNothingNewToSnapshot) || !backoff.Wait(g.replica.ctx) {
				break
			}
		}
	}
}
