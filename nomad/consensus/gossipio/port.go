// Package gossipio is how serf meets the world: its port, its log and its errors.
package gossipio

import (
	"bytes"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

// bindAttempts is for port 0, where the TCP port that the system picks may be taken for UDP.
const bindAttempts = 10

// Port is memberlist's transport, less the connections that end before their first
// byte. Those are health checks, such as the agent's own in Consul, and memberlist would log an error for each.
type Port struct {
	*memberlist.NetTransport
	streams  chan net.Conn
	closed   chan struct{}
	shutdown func() error
}

// OpenPort makes the port config's transport.
func OpenPort(config *memberlist.Config) (*Port, error) {
	settings := &memberlist.NetTransportConfig{BindAddrs: []string{config.BindAddr}, BindPort: config.BindPort, Logger: config.Logger}
	inner, err := memberlist.NewNetTransport(settings)
	for attempt := 1; err != nil && config.BindPort == 0 && attempt < bindAttempts; attempt++ {
		inner, err = memberlist.NewNetTransport(settings)
	}
	if err != nil {
		return nil, err
	}
	if config.BindPort == 0 {
		config.BindPort = inner.GetAutoBindPort()
		config.AdvertisePort = config.BindPort
	}
	port := &Port{NetTransport: inner, streams: make(chan net.Conn), closed: make(chan struct{})}
	port.shutdown = sync.OnceValue(func() error {
		// The listener ends only if what it has accepted is still taken from it.
		defer close(port.closed)
		return inner.Shutdown()
	})
	go func() {
		for {
			select {
			case conn := <-inner.StreamCh():
				go port.passOn(conn, config.TCPTimeout)
			case <-port.closed:
				return
			}
		}
	}()
	config.Transport = port
	return port, nil
}

func (p *Port) passOn(conn net.Conn, patience time.Duration) {
	first := make([]byte, 1)
	// This fails only on a closed connection, as the read then does. Memberlist sets a deadline of its own.
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	if _, err := io.ReadFull(conn, first); err == nil {
		select {
		case p.streams <- resumedConn{conn, io.MultiReader(bytes.NewReader(first), conn)}:
			return
		case <-p.closed:
		}
	}
	conn.Close()
}

func (p *Port) StreamCh() <-chan net.Conn { return p.streams }

func (p *Port) Shutdown() error { return p.shutdown() }

// resumedConn gives back what has been read from it.
type resumedConn struct {
	net.Conn
	reader io.Reader
}

func (c resumedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
