package consensus

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/model"
)

// Access is who may join the cluster, and what this server can tell of ACLs besides its state.
type Access struct{ replica *Replica }

// Access works whether or not this server leads.
func (r *Replica) Access() Access { return Access{r} }

// Approve gives a waiting server the cluster's secret, on which the leader adds it to raft.
// Without a key, it takes the one that gossip has for the server.
func (a Access) Approve(ctx context.Context, name, key string) error {
	r := a.replica
	member, found := r.Member(name)
	switch {
	case !found:
		return model.NotFound.Errorf("no server is called %q; it must join the gossip first", name)
	case !member.Alive():
		return model.Invalid.Errorf("server %s has the status %s; start it first", member.Name, member.Status)
	case !r.trust.sealed():
		return model.Invalid.Errorf("this cluster asks for no approval, since its ACLs are off or not every server is upgraded")
	case r.identity.foreign(member.Tags[tagCluster]):
		return model.Invalid.Errorf("server %s belongs to another cluster", member.Name)
	}
	if err := r.version.admit(member); err != nil {
		return err
	}
	key = cmp.Or(key, member.Tags[tagKey])
	if err := approve(ctx, r, member, key); err != nil {
		return model.Invalid.Errorf("cannot approve server %s: %v", member.Name, err)
	}
	r.logger.Info("approved a server", "name", member.Name, "address", member.Address(), "key", key)
	select {
	case r.membersChanged <- struct{}{}:
	default:
	}
	return nil
}

// Waiting reports whether this server needs approval to join.
func (a Access) Waiting() bool { return a.replica.trust.awaited() != nil }

// HadACLs reports whether this server's disk shows that ACLs were on at some time. Its state may not, until it has caught up.
func (a Access) HadACLs() bool { return a.replica.trust.sealed() || a.replica.loggedBootstrap > 0 }

// ConfiguredForACLs names the servers whose configuration turns ACLs on, less those that are gone for good.
func (a Access) ConfiguredForACLs() (names []string) {
	r := a.replica
	for _, member := range r.Members() {
		if member.Tags[tagACLs] == "" {
			continue
		}
		if _, listed := r.peer(member.ID()); listed || member.Alive() && member.Tags[tagWaiting] == "" {
			names = append(names, member.Name)
		}
	}
	return names
}

// aclsOn is for the leader, whose state is current.
func aclsOn(r *Replica) bool { return r.config.ACLs || r.fsm.store.View().ACLsBootstrapped() }

// findBootstrap looks through the entries that raft will apply only once a leader says so. It
// matters for a log of 0.1.0, which left no other sign of ACLs on the disk.
func findBootstrap(r *Replica) uint64 {
	if aclsOn(r) || r.trust.sealed() {
		return 0
	}
	for index, cmd := range unapplied(r, `"Bootstrap":true`) {
		if token, creates := cmd.(*model.CreateACLToken); creates && token.Bootstrap {
			return index
		}
	}
	return 0
}

// unapplied yields, newest first, the commands that the state lacks and whose entries hold
// the text. Decoding every entry would double the time that a start takes.
func unapplied(r *Replica, text string) iter.Seq2[uint64, model.Command] {
	return func(yield func(uint64, model.Command) bool) {
		applied := r.fsm.store.View().AppliedIndex()
		for index := r.raft.LastIndex(); index > applied; index-- {
			var entry raft.Log
			// The log has been checked, so this is where a snapshot has replaced it.
			if r.storage.logs.GetLog(index, &entry) != nil {
				return
			}
			if entry.Type != raft.LogCommand || !bytes.Contains(entry.Data, []byte(text)) {
				continue
			}
			if _, cmd, err := model.DecodeCommand(entry.Data); err == nil && !yield(index, cmd) {
				return
			}
		}
	}
}

// maxClaims keeps a server's tags within the 512 bytes that gossip allows.
const maxClaims = 3

// claim shows that the server with this key knows a token. It is of no use with another key.
func claim(token *model.ACLToken, key string) string {
	// The accessor is random, which a secret that an operator chose may not be.
	mac := hmac.New(sha256.New, []byte(token.AccessorID+token.SecretID))
	mac.Write([]byte("drover server claim " + key))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:12])
}

// ownClaims are for the management tokens on this server's disk, with which its operator could
// approve it. The last server of a rolling upgrade needs them if it was out of raft while it was down:
// the others then made the secret without it.
func ownClaims(r *Replica) string {
	tokens, deleted := slices.Collect(r.fsm.store.View().ACLTokens()), map[string]bool{}
	for _, cmd := range unapplied(r, `"AccessorID`) {
		switch cmd := cmd.(type) {
		case *model.CreateACLToken:
			tokens = append(tokens, &cmd.Token)
		case *model.DeleteACLTokens:
			for _, id := range cmd.AccessorIDs {
				deleted[id] = true
			}
		}
	}
	tokens = slices.DeleteFunc(tokens, func(t *model.ACLToken) bool { return deleted[t.AccessorID] || !mayApprove(t) })
	// The oldest are the likeliest to last.
	slices.SortFunc(tokens, func(a, b *model.ACLToken) int { return a.CreateTime.Compare(b.CreateTime) })
	var claims []string
	for _, token := range tokens[:min(len(tokens), maxClaims)] {
		claims = append(claims, claim(token, r.config.Peering.Key()))
	}
	return strings.Join(claims, ",")
}

// hasValidClaim is for the leader, whose state is current.
func hasValidClaim(r *Replica, member Member) bool {
	if member.Tags[tagClaims] == "" {
		return false
	}
	claims := strings.Split(member.Tags[tagClaims], ",")
	for token := range r.fsm.store.View().ACLTokens() {
		if mayApprove(token) && slices.Contains(claims, claim(token, member.Tags[tagKey])) {
			return true
		}
	}
	return false
}

func mayApprove(token *model.ACLToken) bool {
	return token.Type == model.ManagementToken && !token.Expired(time.Now())
}
