package consensus

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/raft"
	"github.com/hashicorp/raft-wal/metadb"

	"github.com/drover/drover/model"
)

var (
	serverIDKey  = []byte("drover/server-id")
	clusterIDKey = []byte("drover/cluster-id")

	errOtherCluster = errors.New("the server belongs to another cluster")
)

// identity is who a server is. It lives and dies with the raft log, so a server
// that has lost its log can never vote in the name of the one that it was.
type identity struct {
	id     string
	stable raft.StableStore
	// enrolled is closed once the server has a cluster.
	enrolled chan struct{}

	mu sync.Mutex
	// cluster is empty until the server forms a cluster or is first called by
	// one, and then never changes. Unlike the ID in the state, it is known before
	// any entry is applied and is not replaced by a restore.
	cluster string
}

func loadIdentity(disk *storage, dir string, takeover *Takeover) (*identity, error) {
	// The stores disagree on whether a missing key is an error.
	id, _ := disk.stable.Get(serverIDKey)
	cluster, _ := disk.stable.Get(clusterIDKey)
	if len(id) == 0 || len(cluster) == 0 {
		if used, err := raft.HasExistingState(disk.logs, disk.stable, disk.snapshots); err != nil || used {
			return nil, errors.Join(fmt.Errorf("the raft state in %s has lost its server or cluster ID, which are kept in %s. %s", dir, metadb.FileName, recoveryAdvice), err)
		}
	}
	if len(id) == 0 {
		if id = []byte(model.DeriveID(rand.Text())); takeover != nil {
			id = []byte(takeover.ServerID)
		}
		if err := disk.stable.Set(serverIDKey, id); err != nil {
			return nil, fmt.Errorf("saving the server ID: %w", err)
		}
	}
	self := &identity{id: string(id), cluster: string(cluster), stable: disk.stable, enrolled: make(chan struct{})}
	if self.cluster != "" {
		close(self.enrolled)
	} else if takeover != nil {
		self.cluster = undecided
	}
	if dir == "" {
		return self, nil
	}
	// This copy is for operators, who need the ID for peers.json.
	return self, os.WriteFile(filepath.Join(dir, "node-id"), id, 0o600)
}

func (i *identity) clusterID() string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.cluster
}

// foreign reports whether cluster is known to differ from this server's.
func (i *identity) foreign(cluster string) bool {
	own := i.clusterID()
	return own != "" && cluster != "" && own != cluster
}

// enroll makes this server part of a cluster, unless it is part of another.
func (i *identity) enroll(cluster string) error { return i.replace("", cluster) }

func (i *identity) replace(none, cluster string) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.cluster == cluster {
		return nil
	} else if i.cluster != none {
		return errOtherCluster
	}
	if err := i.stable.Set(clusterIDKey, []byte(cluster)); err != nil {
		return fmt.Errorf("saving the cluster ID: %w", err)
	}
	i.cluster = cluster
	close(i.enrolled)
	return nil
}
