package consensus

import (
	"crypto/hmac"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

const (
	secretBytes = 32
	// provingVersion is the cluster version from which servers can prove themselves.
	provingVersion model.ClusterVersion = 2
)

var secretKey = []byte("drover/cluster-secret")

// clusterSecret lives beside the raft log and not in the state. So a server has it before
// it has applied anything, no snapshot gives it away, and no restore replaces it.
type clusterSecret struct {
	Value []byte
	// Sealed says that this server admits only peers that prove themselves. It is never unset.
	Sealed bool
}

// trust is this server's rpc.Trust. The leader's part is the sealer.
type trust struct {
	replica *Replica
	secret  atomic.Pointer[clusterSecret]
	// rejection is from the cluster whose secret this server waits for, or nil.
	rejection atomic.Pointer[rejected]

	// mu orders changes to the above.
	mu sync.Mutex
	// term is the latest in which a leader has given a secret.
	term uint64
}

// rejected is a cluster's rejection, and the claims with which this server answers it.
type rejected struct {
	*rpc.Rejection
	claims string
}

func loadTrust(r *Replica) (*trust, error) {
	t, secret := &trust{replica: r}, new(clusterSecret)
	// The stores disagree on whether a missing key is an error.
	if saved, _ := r.storage.stable.Get(secretKey); len(saved) > 0 {
		if json.Unmarshal(saved, secret) != nil || len(secret.Value) != secretBytes {
			return nil, fmt.Errorf("the cluster's secret in %s is damaged. %s", r.config.Dir, recoveryAdvice)
		}
	}
	t.secret.Store(secret)
	if r.config.Peering == nil {
		return t, nil
	}
	return t, r.config.Peering.Start(t)
}

func (t *trust) sealed() bool { return t.secret.Load().Sealed }

func (t *trust) gossipKeys() [][]byte {
	if g := t.replica.gossip; g != nil && g.keyring != nil {
		return slices.Clone(g.keyring.GetKeys())
	}
	return nil
}

func (t *trust) Secrets() [][]byte {
	secrets := t.gossipKeys()
	secrets = append(secrets, t.replica.config.Takeover.secrets()...)
	if own := t.secret.Load().Value; own != nil {
		secrets = append(secrets, own)
	}
	return secrets
}

func (t *trust) Admit(peer rpc.Peer) *rpc.Rejection {
	const unproven = "the peer has shown neither the cluster's secret, nor a gossip key, nor a server's certificate"
	if peer.Proven {
		return nil
	}
	r := t.replica
	switch secret, cluster := t.secret.Load(), r.identity.clusterID(); {
	case secret.Sealed:
		return &rpc.Rejection{Reason: unproven, Cluster: cluster, SecretHash: model.Hash(secret.Value)}
	case t.awaited() != nil:
		return &rpc.Rejection{Reason: "the server awaits approval to join a cluster"}
	case cluster == undecided, r.config.Takeover != nil && !r.config.Takeover.Over() && aclsOn(r):
		return &rpc.Rejection{Reason: "the peer has shown neither a root key of upstream's cluster, nor a gossip key, nor a server's certificate"}
	case cluster != "":
		// ACLs have never been on, or some server is still too old.
		return nil
	case peer.Key == "" && slices.ContainsFunc(r.Members(), func(m Member) bool { return m.Alive() && m.version() < provingVersion }),
		peer.Key != "" && len(t.gossipKeys()) == 0:
		// A new server joins whichever cluster calls it first, so it asks for all the proof that there can be.
		return nil
	}
	return &rpc.Rejection{Reason: unproven}
}

// awaited is rejection, as long as that cluster is one that this server could join.
func (t *trust) awaited() *rejected {
	rejection := t.rejection.Load()
	if rejection == nil || t.couldJoin(rejection.Cluster) {
		return rejection
	}
	if t.rejection.CompareAndSwap(rejection, nil) {
		t.announce()
	}
	return nil
}

// couldJoin is false for a cluster that only calls because one of its servers once had this address.
func (t *trust) couldJoin(cluster string) bool {
	r := t.replica
	return cluster != "" && !r.identity.foreign(cluster) &&
		slices.ContainsFunc(r.Members(), func(m Member) bool { return m.Tags[tagCluster] == cluster && m.ID() != r.ID() })
}

// Rejected has the server wait for that cluster's secret, and take no other.
func (t *trust) Rejected(rejection *rpc.Rejection) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sealed() || t.awaited() != nil || !t.couldJoin(rejection.Cluster) {
		return
	}
	r := t.replica
	t.rejection.Store(&rejected{rejection, ownClaims(r)})
	r.logger.Warn("this server is waiting for approval to join its cluster, since it has neither a gossip key nor a TLS certificate to show",
		"command", approvalCommand(r.config.memberName(), r.config.Peering.Key()))
	t.announce()
	r.config.Peering.Recheck()
}

func approvalCommand(name, key string) string {
	return fmt.Sprintf("nomad server approve -key=%s %s", key, name)
}

func (t *trust) announce() {
	if g := t.replica.gossip; g != nil {
		// It waits for its broadcast.
		go g.announce(t.replica, false)
	}
}

func (t *trust) Receive(peer rpc.Peer, given *rpc.Handover) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	r, own, awaited := t.replica, t.secret.Load(), t.awaited()
	switch {
	case given.To != r.ID():
		return errors.New("another server has that address now")
	case len(given.Secret) != secretBytes || len(given.Cluster) != idLength:
		return errors.New("the secret or the cluster ID is malformed")
	case own.Sealed && hmac.Equal(own.Value, given.Secret):
		return nil
	case own.Sealed:
		return errors.New("the server has another secret already")
	case awaited != nil && awaited.SecretHash == model.Hash(given.Secret):
	case t.Admit(peer) != nil:
		return errors.New("the server does not take the sender for one of its cluster")
	case !given.Seal && given.Term < max(t.term, r.raft.CurrentTerm()):
		// It could replace the secret that a later leader is about to require.
		return errors.New("the sender no longer leads")
	}
	if err := r.identity.enroll(given.Cluster); err != nil {
		return err
	}
	t.term = max(t.term, given.Term)
	return t.save(&clusterSecret{Value: given.Secret, Sealed: given.Seal}, given.Keys)
}

// propose returns the secret that this server has, or else a new one.
func (t *trust) propose(term uint64) ([]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.term = max(t.term, term)
	if own := t.secret.Load().Value; own != nil {
		return own, nil
	}
	value := make([]byte, secretBytes)
	_, _ = rand.Read(value) // It never fails.
	return value, t.save(&clusterSecret{Value: value}, nil)
}

// seal requires a secret that every server has taken. They have these keys.
func (t *trust) seal(value []byte, keys []string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.save(&clusterSecret{Value: value, Sealed: true}, keys)
}

func (t *trust) save(secret *clusterSecret, keys []string) error {
	r := t.replica
	text, err := json.Marshal(secret)
	if err == nil {
		err = r.storage.stable.Set(secretKey, text)
	}
	if err != nil {
		return fmt.Errorf("saving the cluster's secret: %w", err)
	}
	r.config.Peering.Vouch(keys)
	t.secret.Store(secret)
	if t.rejection.Swap(nil) != nil {
		t.announce()
	}
	if secret.Sealed {
		r.config.Peering.Recheck()
		r.logger.Info("this server has the cluster's secret, and admits only servers that prove themselves")
	}
	return nil
}
