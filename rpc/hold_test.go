package rpc

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/yamux"
	"github.com/shoenig/test/must"
)

var foreign = Foreign{TLS: 0x04, Session: 0x06, HeldCalls: []string{"Variables."}}

func holdingPort(t *testing.T, guard Guard, needed func() bool) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.NoError(t, err)
	port := NewPort(guard.Listen(listener, hclog.NewNullLogger()), "", DialTCP, hclog.NewNullLogger())
	port.HoldForeignWhile(foreign, needed)
	port.Serve(http.NotFoundHandler())
	t.Cleanup(port.Close)
	return listener.Addr().String()
}

// isHeld opens a session as upstream's client does, and leaves a call on it.
func isHeld(t *testing.T, from Guard, address string) bool {
	conn, err := net.Dial("tcp", address)
	must.NoError(t, err)
	// A refusal may fail these writes. The ping tells.
	if from.Certs != nil {
		_, _ = conn.Write([]byte{foreign.TLS})
		conn = tls.Client(conn, from.Certs.ToServer())
	}
	_, _ = conn.Write([]byte{foreign.Session})
	config := yamux.DefaultConfig()
	config.LogOutput, config.ConnectionWriteTimeout = io.Discard, time.Minute
	mux, err := yamux.Client(conn, config)
	must.NoError(t, err)
	t.Cleanup(func() { mux.Close() })
	if call, err := mux.Open(); err == nil {
		// This is more than a stream takes unread.
		_, _ = call.Write(make([]byte, 1<<20))
	}
	_, err = mux.Ping()
	return err == nil
}

func TestUpstreamsClientsAreHeldOnlyWhileNeeded(t *testing.T) {
	var needed atomic.Bool
	address := holdingPort(t, Guard{}, needed.Load)
	must.False(t, isHeld(t, Guard{}, address))
	needed.Store(true)
	must.True(t, isHeld(t, Guard{}, address))
}

func TestHeldSessionsHaveALimitOfTheirOwn(t *testing.T) {
	address := holdingPort(t, Guard{MaxConnsPerClient: 2}, func() bool { return true })
	must.True(t, isHeld(t, Guard{}, address))
	must.True(t, isHeld(t, Guard{}, address))
	_, err := connect(t, Guard{}, address, purposeSession)
	must.NoError(t, err)
	must.False(t, isHeld(t, Guard{}, address))
}

func TestHeldClientsNeedACertificate(t *testing.T) {
	a := newAuthority(t)
	address := holdingPort(t, a.guard("server.global.nomad"), func() bool { return true })
	must.True(t, isHeld(t, a.guard("client.global.nomad"), address))
	must.False(t, isHeld(t, a.guard("cli.global.nomad"), address))
	must.False(t, isHeld(t, Guard{}, address))
}

func TestOnlyTheCallsOfTemplatesAreLeftOpen(t *testing.T) {
	conn, err := net.Dial("tcp", holdingPort(t, Guard{}, func() bool { return true }))
	must.NoError(t, err)
	_, err = conn.Write([]byte{foreign.Session})
	must.NoError(t, err)
	mux, err := yamux.Client(conn, nil)
	must.NoError(t, err)
	defer mux.Close()
	call := func(name string) net.Conn {
		stream, err := mux.Open()
		must.NoError(t, err)
		_, err = stream.Write(append([]byte(name), make([]byte, callNameBytes)...))
		must.NoError(t, err)
		return stream
	}
	read := call("Variables.Read")
	for range 2 {
		_, err = call("Node.UpdateStatus").Read(make([]byte, 1))
		must.ErrorIs(t, err, io.EOF)
	}
	must.NoError(t, read.SetReadDeadline(time.Now().Add(time.Millisecond)))
	_, err = read.Read(make([]byte, 1))
	must.ErrorIs(t, err, yamux.ErrTimeout)
}
