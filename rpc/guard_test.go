package rpc

import (
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/rpc/certs"
)

type authority struct {
	t  *testing.T
	ca certs.Pair
}

func newAuthority(t *testing.T) authority {
	ca, err := certs.NewAuthority(pkix.Name{}, nil, time.Now().Add(time.Hour))
	must.NoError(t, err)
	return authority{t, ca}
}

// guard is that of an agent in the region "global", whose certificate has the name.
func (a authority) guard(name string, edits ...func(*certs.Settings)) Guard {
	own, err := a.ca.Issue(name, []string{name}, nil, time.Now().Add(time.Hour))
	must.NoError(a.t, err)
	save := func(text []byte) string {
		path := filepath.Join(a.t.TempDir(), "file.pem")
		must.NoError(a.t, os.WriteFile(path, text, 0o600))
		return path
	}
	settings := certs.Settings{RPC: true, VerifyServerHostname: true, CAFile: save(a.ca.Certificate), CertFile: save(own.Certificate), KeyFile: save(own.Key)}
	for _, edit := range edits {
		edit(&settings)
	}
	store, err := certs.Open(settings, certs.Server, "global")
	must.NoError(a.t, err)
	return Guard{Certs: store}
}

// openPort answers every call that the guard lets through.
func openPort(t *testing.T, guard Guard) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.NoError(t, err)
	port := NewPort(guard.Listen(listener, hclog.NewNullLogger()), "", DialTCP, hclog.NewNullLogger())
	port.Serve(Handle(func(context.Context, *struct{}) (*struct{}, error) { return &struct{}{}, nil }))
	t.Cleanup(port.Close)
	return listener.Addr().String()
}

func connect(t *testing.T, from Guard, address string, purpose byte) (net.Conn, error) {
	conn, err := from.Dial(DialTCP).open(t.Context(), address, purpose)
	if err == nil {
		t.Cleanup(func() { conn.Close() })
	}
	return conn, err
}

func refused(t *testing.T, from Guard, address string, purpose byte, why string) {
	t.Helper()
	_, err := connect(t, from, address, purpose)
	must.ErrorContains(t, err, why)
}

func TestWhoMayConnect(t *testing.T) {
	a := newAuthority(t)
	server, client := a.guard("server.global.nomad"), a.guard("client.global.nomad")
	address := openPort(t, server)
	_, err := connect(t, server, address, purposeRaft)
	must.NoError(t, err)

	refused(t, client, address, purposeRaft, "only servers may speak raft")
	refused(t, a.guard("server.mars.nomad"), address, purposeRaft, "not for server.global.nomad")
	refused(t, a.guard("client.mars.nomad"), address, purposeSession, "not for client.global.nomad")
	refused(t, a.guard("cli.global.nomad"), address, purposeSession, "not for client.global.nomad")
	refused(t, Guard{}, address, purposeRaft, "takes only TLS")
	refused(t, Guard{}, address, purposeSession, "takes only TLS")
	stranger := newAuthority(t).guard("server.global.nomad", func(s *certs.Settings) { s.CAFile = server.Certs.Settings().CAFile })
	// TLS 1.3 refuses a caller after its handshake, so the error may be a reset.
	_, err = connect(t, stranger, address, purposeSession)
	must.Error(t, err)

	refused(t, client, openPort(t, client), purposeSession, "not for server.global.nomad")
	refused(t, client, openPort(t, stranger), purposeSession, "unknown authority")
	refused(t, client, openPort(t, Guard{}), purposeSession, "has no TLS")
}

func TestOnlyServersMakeServersCalls(t *testing.T) {
	a := newAuthority(t)
	secure := openPort(t, a.guard("server.global.nomad"))
	for name, c := range map[string]struct {
		from    Guard
		address string
		// may is for the calls of nodes, between servers, and to nodes.
		may [3]bool
	}{
		"a server":    {a.guard("server.global.nomad"), secure, [3]bool{true, true, true}},
		"a client":    {a.guard("client.global.nomad"), secure, [3]bool{true, false, false}},
		"without TLS": {Guard{}, openPort(t, Guard{}), [3]bool{true, true, false}},
	} {
		uplink := NewUplink([]string{c.address}, c.from.Dial(DialTCP), http.NotFoundHandler(), hclog.NewNullLogger())
		t.Cleanup(uplink.Close)
		peer, err := uplink.Server(t.Context())
		must.NoError(t, err)
		for path, kind := range map[string]int{pathHeartbeat: 0, serverCalls + "status": 1, PathInvokeNode: 2, "/rpc//%63lient/invoke": 2} {
			if _, err := Call[struct{}](t.Context(), peer, path, struct{}{}); c.may[kind] {
				must.NoError(t, err, must.Sprint(name, path))
			} else {
				must.ErrorContains(t, err, "only a server may make this call", must.Sprint(name, path))
			}
		}
	}
}

func TestUpgradeModeLastsUntilAReloadEndsIt(t *testing.T) {
	a := newAuthority(t)
	upgrading := a.guard("server.global.nomad", func(s *certs.Settings) { s.RPCUpgradeMode = true })
	address := openPort(t, upgrading)
	plain, err := connect(t, Guard{}, address, purposeRaft)
	must.NoError(t, err)
	_, err = connect(t, upgrading, openPort(t, Guard{}), purposeRaft)
	must.NoError(t, err)
	_, err = connect(t, a.guard("server.global.nomad"), address, purposeRaft)
	must.NoError(t, err)

	settings := upgrading.Certs.Settings()
	settings.RPCUpgradeMode = false
	must.NoError(t, upgrading.Certs.Reload(settings))
	must.Eq(t, 2, upgrading.Certs.CloseRefused())
	_, err = plain.Read(make([]byte, 1))
	must.ErrorIs(t, err, io.EOF)
	refused(t, Guard{}, address, purposeRaft, "takes only TLS")
}

func TestVersionsAndCipherSuites(t *testing.T) {
	a := newAuthority(t)
	const chosen, other = tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256
	shake := func(edit func(*certs.Settings), version, suite uint16) error {
		conn, err := DialFunc(DialTCP).open(t.Context(), openPort(t, a.guard("server.global.nomad", edit)), purposeTLS)
		must.NoError(t, err)
		defer conn.Close()
		config := a.guard("client.global.nomad").Certs.ToServer()
		config.MinVersion, config.MaxVersion, config.CipherSuites = version, version, []uint16{suite}
		return tls.Client(conn, config).Handshake()
	}
	oneSuite := func(s *certs.Settings) { s.CipherSuites = []uint16{chosen} }
	must.NoError(t, shake(oneSuite, tls.VersionTLS12, chosen))
	must.ErrorContains(t, shake(oneSuite, tls.VersionTLS12, other), "handshake failure")
	must.ErrorContains(t, shake(func(*certs.Settings) {}, tls.VersionTLS11, tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA), "protocol version")
	must.ErrorContains(t, shake(func(s *certs.Settings) { s.MinVersion = tls.VersionTLS13 }, tls.VersionTLS12, chosen), "protocol version")
}

func TestTheRPCPortNamesItsConnectionLimit(t *testing.T) {
	address := openPort(t, Guard{MaxConnsPerClient: 1})
	_, err := connect(t, Guard{}, address, purposeSession)
	must.NoError(t, err)
	refused(t, Guard{}, address, purposeSession, "which is the limit (limits.rpc_max_conns_per_client)")
}
