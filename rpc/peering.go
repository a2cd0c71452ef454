package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
)

// Peer is what a server knows of the other end of a connection between servers.
type Peer struct {
	// Key is the fingerprint of the key that the peer encrypts with. It is empty for
	// one that has a certificate, and for one that offers no proof, as 0.1.0 does not.
	Key string
	// Proven says that it has shown a secret of the cluster, or a server's certificate.
	Proven bool
}

// Rejection is why a server does not take a peer for one of its cluster.
type Rejection struct {
	Reason string
	// Cluster and SecretHash are set if the peer lacks that cluster's secret.
	Cluster, SecretHash string
}

func (r *Rejection) Error() string { return fmt.Sprintf("%.256s", r.Reason) }

// Handover gives the cluster's secret to a server.
type Handover struct {
	// To is the ID of the server that it is meant for.
	To, Cluster string
	Secret      []byte
	// Term is that of the leader that sends it.
	Term uint64
	// Seal says that all of raft's servers have the secret, so that it can be required.
	Seal bool
	// Keys are those of the servers that have just got it. Their open connections stay.
	Keys []string
}

// Trust decides which peers are servers of the cluster.
type Trust interface {
	// Secrets are what this server proves itself with, and takes as proof.
	Secrets() [][]byte
	// Admit returns nil for a peer that may speak raft and make servers' calls.
	Admit(Peer) *Rejection
	// Rejected hears that a peer did not admit this server.
	Rejected(*Rejection)
	// Receive takes a secret, or says why not.
	Receive(Peer, *Handover) error
}

// Peering has servers prove themselves to each other, on the connections of one port and
// its router. Until Start it offers no proof and asks for none.
type Peering struct {
	dial  DialFunc
	trust Trust
	tls   *tls.Config
	key   string

	mu      sync.Mutex
	vouched []string
	// unproven are the open connections that were admitted without a proof.
	unproven map[*unprovenConn]bool
}

// Start must come before any connection.
func (p *Peering) Start(trust Trust) (err error) {
	p.trust, p.unproven = trust, map[*unprovenConn]bool{}
	p.tls, p.key, err = newTLSConfig()
	return err
}

// Key is what peers see as Peer.Key.
func (p *Peering) Key() string { return p.key }

// Vouch has the peers with these keys count as proven.
func (p *Peering) Vouch(keys []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.vouched = append(p.vouched, keys...)
}

func (p *Peering) withVouchers(peer Peer) Peer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.withVouchersLocked(peer)
}

func (p *Peering) withVouchersLocked(peer Peer) Peer {
	peer.Proven = peer.Proven || peer.Key != "" && slices.Contains(p.vouched, peer.Key)
	return peer
}

// Recheck closes the connections that Trust no longer admits.
func (p *Peering) Recheck() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.unproven {
		if p.trust.Admit(p.withVouchersLocked(conn.peer)) != nil {
			delete(p.unproven, conn)
			conn.Conn.Close()
		}
	}
}

type unprovenConn struct {
	net.Conn
	peering *Peering
	peer    Peer
}

func (c *unprovenConn) Close() error {
	c.peering.mu.Lock()
	delete(c.peering.unproven, c)
	c.peering.mu.Unlock()
	return c.Conn.Close()
}

// admit returns the connection to use from now on, also with a rejection.
func (p *Peering) admit(conn net.Conn, peer Peer) (net.Conn, *Rejection) {
	// The lock keeps Recheck from missing a connection that was judged just before.
	p.mu.Lock()
	defer p.mu.Unlock()
	peer = p.withVouchersLocked(peer)
	if rejection := p.trust.Admit(peer); rejection != nil || peer.Proven {
		return conn, rejection
	}
	tracked := &unprovenConn{conn, p, peer}
	p.unproven[tracked] = true
	return tracked, nil
}

// settle has each end say whether it admits the other.
func (p *Peering) settle(conn net.Conn, peer Peer, dialed bool) (net.Conn, error) {
	conn, own := p.admit(conn, peer)
	theirs, err := exchange(conn, dialed, own)
	if err == nil && theirs != nil {
		p.trust.Rejected(theirs)
		err = fmt.Errorf("it rejects this server: %w", theirs)
	} else if err == nil && own != nil {
		err = own
	}
	return closeIfFailed(conn, err)
}

// identify greets a server that this one has dialed.
func (p *Peering) identify(conn net.Conn, purpose byte) (net.Conn, Peer, error) {
	_, certified := conn.(secureConn)
	proves, err := greet(conn, greeting{purpose: purpose, proves: !certified})
	if err != nil || certified || !proves {
		return conn, Peer{Proven: certified}, err
	}
	return exchangeProofs(conn, p.tls, true, p.trust.Secrets())
}

func (p *Peering) open(ctx context.Context, address string, purpose byte) (net.Conn, error) {
	if p.trust == nil {
		return p.dial.open(ctx, address, purpose)
	}
	return p.dial.connect(ctx, address, func(conn net.Conn) (net.Conn, error) {
		conn, peer, err := p.identify(conn, purpose)
		if err != nil {
			return nil, err
		} else if peer.Key != "" {
			return p.settle(conn, peer, true)
		}
		conn, rejection := p.admit(conn, peer)
		if rejection != nil {
			return nil, rejection
		}
		return conn, nil
	})
}

// Give hands the secret to the server at an address, unless check objects to that
// server. It never travels in the clear.
func (p *Peering) Give(ctx context.Context, address string, handover Handover, check func(Peer) error) error {
	conn, err := p.dial.connect(ctx, address, func(conn net.Conn) (net.Conn, error) {
		conn, peer, err := p.identify(conn, purposeSecret)
		if err != nil {
			return nil, err
		} else if !peer.Proven && peer.Key == "" {
			return nil, errors.New("the peer does not encrypt the connection")
		}
		if err := check(p.withVouchers(peer)); err != nil {
			return nil, err
		}
		if err := writeMessage(conn, handover); err != nil {
			return nil, err
		}
		var objection string
		if err := readMessage(conn, &objection); err != nil {
			return nil, err
		} else if objection != "" {
			return nil, &Rejection{Reason: objection}
		}
		return conn, nil
	})
	if err == nil {
		conn.Close()
	}
	return err
}

func (p *Peering) receive(conn net.Conn, peer Peer) error {
	var handover Handover
	if err := readMessage(conn, &handover); err != nil {
		return err
	}
	var objection string
	if err := p.trust.Receive(p.withVouchers(peer), &handover); err != nil {
		objection = err.Error()
	}
	return writeMessage(conn, objection)
}

// answer replies to the greeting of a connection that the guard has let in, and does all that
// must come before its use. For purposeSecret, nothing is left to do then.
func (p *Peering) answer(in *acceptedConn) error {
	peer := Peer{Proven: in.peer == knownServer}
	in.proves = in.proves && p.trust != nil && in.peer == unauthenticated
	switch {
	case in.purpose == purposeSecret && (p.trust == nil || !in.proves && !peer.Proven):
		return refusal("the server takes a secret only from a server, and encrypted")
	case in.purpose == purposeRaft && p.trust != nil && !in.proves:
		var rejection *Rejection
		if in.Conn, rejection = p.admit(in.Conn, peer); rejection != nil {
			return refusal("only servers may speak raft: " + rejection.Reason)
		}
	}
	if err := in.send(in.Conn); err != nil {
		return err
	}
	conn := in.Conn
	var err error
	if in.proves {
		if conn, peer, err = exchangeProofs(conn, p.tls, false, p.trust.Secrets()); err != nil {
			return err
		}
	}
	if in.purpose == purposeSecret {
		return p.receive(conn, peer)
	} else if in.proves {
		if conn, err = p.settle(conn, peer, false); err != nil {
			return err
		}
	}
	in.Conn = conn
	return nil
}

// restrict guards servers' calls on a session whose peer offered no proof. That is a
// client, or a server of 0.1.0, so each call is judged as it comes.
func (p *Peering) restrict(in acceptedConn, next http.Handler) http.Handler {
	if p.trust == nil || in.proves || in.peer != unauthenticated {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(path.Clean(r.URL.Path), serverCalls) && p.trust.Admit(Peer{}) != nil {
			http.Error(w, onlyForServers, http.StatusForbidden)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}
