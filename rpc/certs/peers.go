package certs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Role is the first label of a name such as server.global.nomad.
type Role string

// Servers and clients are agents. The command line has no business on the RPC port.
const (
	Server Role = "server"
	Client Role = "client"
	CLI    Role = "cli"
)

// Domain ends every name that agents look for.
const Domain = "nomad"

// Name is what a certificate for the role holds.
func (r Role) Name(region, domain string) string { return string(r) + "." + region + "." + domain }

func (b *bundle) config() *tls.Config {
	return &tls.Config{
		Certificates: []tls.Certificate{b.own},
		MinVersion:   cmp.Or(b.MinVersion, tls.VersionTLS12),
		CipherSuites: b.CipherSuites,
		ClientCAs:    b.authorities,
		// A resumed session would outlive a change of certificates.
		SessionTicketsDisabled: true,
	}
}

// ForHTTP is the configuration for one connection to the HTTP port.
func (s *Store) ForHTTP() *tls.Config {
	b := s.current.Load()
	config := b.config()
	config.NextProtos = []string{"http/1.1"}
	if b.VerifyHTTPSClient {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config
}

// ForRPC is the configuration for one connection to the RPC port. CheckCaller must follow the handshake.
func (s *Store) ForRPC() *tls.Config {
	config := s.current.Load().config()
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return config
}

// ToServer is the configuration for one connection to a server's RPC port.
func (s *Store) ToServer() *tls.Config {
	b := s.current.Load()
	config := b.config()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &b.own, nil }
	// The usual check knows no way to leave out the name, so this one replaces it.
	config.InsecureSkipVerify = true
	config.VerifyConnection = s.CheckServer
	return config
}

// CheckServer judges, by the settings in force, a server that this agent dialed.
func (s *Store) CheckServer(state tls.ConnectionState) error {
	return s.check(state, x509.ExtKeyUsageServerAuth, Server)
}

// CheckCaller judges whether a peer on the RPC port may act in the role. A server may act as a client.
func (s *Store) CheckCaller(state tls.ConnectionState, role Role) error {
	return s.check(state, x509.ExtKeyUsageClientAuth, role)
}

// CheckUser judges a peer on the HTTP port, where any role will do.
func (s *Store) CheckUser(state tls.ConnectionState) error {
	if b := s.current.Load(); b.VerifyHTTPSClient {
		return b.verify(state.PeerCertificates, x509.ExtKeyUsageClientAuth)
	}
	return nil
}

func (s *Store) check(state tls.ConnectionState, usage x509.ExtKeyUsage, role Role) error {
	b := s.current.Load()
	if err := b.verify(state.PeerCertificates, usage); err != nil {
		return err
	}
	return b.require(state.PeerCertificates[0], role, s.region)
}

func (b *bundle) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errors.New("the peer has shown no certificate")
	}
	options := x509.VerifyOptions{Roots: b.authorities, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, link := range chain[1:] {
		options.Intermediates.AddCert(link)
	}
	_, err := chain[0].Verify(options)
	return err
}

func (b *bundle) require(peer *x509.Certificate, role Role, region string) error {
	holds := func(r Role) bool { return peer.VerifyHostname(r.Name(region, Domain)) == nil }
	// Without verify_server_hostname a certificate needs no role, but is held to one that it has.
	claims := func(r Role) bool {
		return slices.ContainsFunc(peer.DNSNames, func(name string) bool {
			return strings.HasPrefix(name, string(r)+".") && strings.HasSuffix(name, "."+Domain)
		})
	}
	switch {
	case holds(Server), holds(role):
		return nil
	case !b.VerifyServerHostname && (role != Server || claims(Server) || !claims(Client) && !claims(CLI)):
		return nil
	}
	return fmt.Errorf("the certificate is for %.64q, not for %s", peer.DNSNames, role.Name(region, Domain))
}
