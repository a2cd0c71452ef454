package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"time"
)

// A connection opens with two bytes from each side: what it is for, and the
// sender's capability number. Upstream's agents open with a byte below 0x10.
const (
	purposeRaft    byte = 0xD1
	purposeSession byte = 0xD2
	// purposeTLS is followed by a TLS handshake, and another greeting inside it.
	purposeTLS byte = 0xD3
	// purposeSecret carries one Handover.
	purposeSecret byte = 0xD4
	// purposeRefused answers any of them. The length of a reason follows, and the reason.
	purposeRefused byte = 0xDF

	// Capability rises whenever peers gain something that older ones lack.
	Capability byte = 1
	// minCapability is the oldest peer that this build can work with.
	minCapability byte = 1
	// provesFlag is added to the capability by a server that offers to prove itself. If the
	// answer has it too, exchangeProofs follows. A server of 0.1.0 takes it for a higher number.
	provesFlag byte = 0x80

	handshakeTimeout = 5 * time.Second
)

var errForeignPeer = errors.New("the peer does not speak Drover's protocol; Drover and upstream agents cannot share a cluster")

// A refusal is a server's reason not to take a connection, which it tells the peer.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errNoTLS   refusal = "the server has no TLS on its RPC port (tls.rpc)"
	errOnlyTLS refusal = "the server takes only TLS on its RPC port (tls.rpc)"
)

// DialFunc opens a connection to an RPC address.
type DialFunc func(ctx context.Context, address string) (net.Conn, error)

// DialTCP is the DialFunc for real networks.
func DialTCP(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func (dial DialFunc) open(ctx context.Context, address string, purpose byte) (net.Conn, error) {
	return dial.connect(ctx, address, func(conn net.Conn) (net.Conn, error) {
		_, err := greet(conn, greeting{purpose: purpose})
		return conn, err
	})
}

// connect dials and shakes hands, both within handshakeTimeout.
func (dial DialFunc) connect(ctx context.Context, address string, handshake func(net.Conn) (net.Conn, error)) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	abandon := context.AfterFunc(ctx, func() { conn.Close() })
	ready, err := handshake(conn)
	if !abandon() {
		if err == nil {
			ready.Close()
		}
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("greeting %s: %w", address, err)
	}
	return ready, nil
}

type greeting struct {
	purpose byte
	proves  bool
}

func (g greeting) send(conn net.Conn) error {
	capability := Capability
	if g.proves {
		capability |= provesFlag
	}
	_, err := conn.Write([]byte{g.purpose, capability})
	return err
}

// greet reports whether the answer has provesFlag.
func greet(conn net.Conn, own greeting) (proves bool, err error) {
	if err := own.send(conn); err != nil {
		return false, err
	}
	var reply [2]byte
	_, err = io.ReadFull(conn, reply[:])
	if _, secure := conn.(secureConn); secure && err != nil {
		// TLS 1.3 tells of a refused certificate only now.
		return false, err
	} else if err != nil {
		return false, fmt.Errorf("%w: it is shutting down, or %w", err, errForeignPeer)
	}
	switch reply[0] {
	case own.purpose:
		return reply[1]&provesFlag != 0, checkCapability(reply[1])
	case purposeRefused:
		reason := make([]byte, reply[1])
		if _, err := io.ReadFull(conn, reason); err != nil {
			return false, err
		}
		return false, refusal(reason)
	}
	return false, errForeignPeer
}

func sendRefusal(conn net.Conn, reason string) {
	reason = reason[:min(len(reason), math.MaxUint8)]
	// If this fails, the peer has gone.
	_, _ = conn.Write(append([]byte{purposeRefused, byte(len(reason))}, reason...))
}

func readGreeting(conn net.Conn) (greeting, error) {
	var hello [2]byte
	if _, err := io.ReadFull(conn, hello[:1]); err != nil {
		return greeting{}, err
	}
	if hello[0] < purposeRaft || hello[0] > purposeSecret {
		return greeting{purpose: hello[0]}, errForeignPeer
	}
	if _, err := io.ReadFull(conn, hello[1:]); err != nil {
		return greeting{}, err
	}
	if err := checkCapability(hello[1]); err != nil {
		return greeting{}, refusal(err.Error())
	}
	return greeting{purpose: hello[0], proves: hello[1]&provesFlag != 0}, nil
}

func checkCapability(peer byte) error {
	if peer &^= provesFlag; peer < minCapability {
		return fmt.Errorf("the peer has capability %d and this agent needs %d; upgrade the peer", peer, minCapability)
	}
	return nil
}
