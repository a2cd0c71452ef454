package certs

import (
	"maps"
	"net"
)

// Held is a connection that ends at a reload if the new settings would refuse its peer.
type Held struct {
	net.Conn
	store *Store
}

// Hold wraps a connection. It costs nothing until Recheck.
func (s *Store) Hold(conn net.Conn) *Held { return &Held{conn, s} }

// Recheck runs check now and after each reload, which closes the connection if it fails.
// The first run covers a reload during the handshake.
func (h *Held) Recheck(check func() error) error {
	h.store.mu.Lock()
	h.store.held[h] = check
	h.store.mu.Unlock()
	return check()
}

// NetConn returns the connection below.
func (h *Held) NetConn() net.Conn { return h.Conn }

// Close ends the connection and its checks.
func (h *Held) Close() error {
	h.store.mu.Lock()
	delete(h.store.held, h)
	h.store.mu.Unlock()
	return h.Conn.Close()
}

// CloseRefused ends the connections whose check now fails, and returns how many they were.
func (s *Store) CloseRefused() int {
	s.mu.Lock()
	held := maps.Clone(s.held)
	s.mu.Unlock()
	maps.DeleteFunc(held, func(_ *Held, check func() error) bool { return check() == nil })
	for conn := range held {
		conn.Close()
	}
	return len(held)
}
