package certs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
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

// ForRPC is the configuration for one connection to the RPC port. Require must follow the handshake.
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
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := b.verify(state.PeerCertificates, x509.ExtKeyUsageServerAuth); err != nil {
			return err
		}
		return b.require(state.PeerCertificates[0], Server, s.region)
	}
	return config
}

// Require checks that a verified certificate may act in the role. A server's may act as a client.
func (s *Store) Require(peer *x509.Certificate, role Role) error {
	return s.current.Load().require(peer, role, s.region)
}

func (b *bundle) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage) error {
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
