package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// A connection opens with two bytes from each side: what it is for, and the
// sender's capability number. Upstream's agents open with a byte below 0x10.
const (
	purposeRaft    byte = 0xD1
	purposeSession byte = 0xD2

	// Capability rises whenever peers gain something that older ones lack.
	Capability byte = 1
	// minCapability is the oldest peer that this build can work with.
	minCapability byte = 1

	handshakeTimeout = 5 * time.Second
)

var errForeignPeer = errors.New("the peer does not speak Drover's protocol; Drover and upstream agents cannot share a cluster")

// DialFunc opens a connection to an RPC address.
type DialFunc func(ctx context.Context, address string) (net.Conn, error)

// DialTCP is the DialFunc for real networks.
func DialTCP(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func (dial DialFunc) open(ctx context.Context, address string, purpose byte) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	abandon := context.AfterFunc(ctx, func() { conn.Close() })
	err = greet(conn, purpose)
	if !abandon() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("greeting %s: %w", address, err)
	}
	return conn, nil
}

func greet(conn net.Conn, purpose byte) error {
	if _, err := conn.Write([]byte{purpose, Capability}); err != nil {
		return err
	}
	var reply [2]byte
	if _, err := io.ReadFull(conn, reply[:]); err != nil {
		return fmt.Errorf("%w: it is shutting down, or %w", err, errForeignPeer)
	}
	if reply[0] != purpose {
		return errForeignPeer
	}
	return checkCapability(reply[1])
}

func answerGreeting(conn net.Conn) (purpose byte, err error) {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return 0, err
	}
	var hello [2]byte
	if _, err := io.ReadFull(conn, hello[:1]); err != nil {
		return 0, err
	}
	if hello[0] != purposeRaft && hello[0] != purposeSession {
		return 0, errForeignPeer
	}
	if _, err := io.ReadFull(conn, hello[1:]); err != nil {
		return 0, err
	}
	if _, err := conn.Write([]byte{hello[0], Capability}); err != nil {
		return 0, err
	}
	return hello[0], errors.Join(checkCapability(hello[1]), conn.SetDeadline(time.Time{}))
}

func checkCapability(peer byte) error {
	if peer < minCapability {
		return fmt.Errorf("the peer has capability %d and this agent needs %d; upgrade the peer", peer, minCapability)
	}
	return nil
}
