// Package certs holds an agent's TLS certificates, judges those of its peers,
// and issues new ones.
package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/drover/drover/internal/textfile"
)

// maxFileBytes holds a system's whole bundle of authorities many times over.
const maxFileBytes = 4 << 20

// Settings is the tls block.
type Settings struct {
	HTTP, RPC bool
	// RPCUpgradeMode also allows RPC connections without TLS.
	RPCUpgradeMode bool

	CAFile, CertFile, KeyFile string

	VerifyServerHostname, VerifyHTTPSClient bool

	// MinVersion is 0 for TLS 1.2. CipherSuites is empty for Go's choice.
	MinVersion   uint16
	CipherSuites []uint16
}

// Store holds the certificates in force. Each new connection takes the latest.
type Store struct {
	region  string
	role    Role
	current atomic.Pointer[bundle]

	mu   sync.Mutex
	held map[*Held]func() error
}

type bundle struct {
	Settings
	own         tls.Certificate
	authorities *x509.CertPool
}

// Open reads the files for an agent with this role in this region.
func Open(settings Settings, role Role, region string) (*Store, error) {
	loaded, err := load(settings)
	if err != nil {
		return nil, err
	}
	s := &Store{region: region, role: role, held: map[*Held]func() error{}}
	s.current.Store(loaded)
	return s, nil
}

// Reload reads the files again. After an error nothing has changed. Whether a
// port uses TLS stays as it was. CloseRefused should follow.
func (s *Store) Reload(settings Settings) error {
	old := s.current.Load()
	settings.HTTP, settings.RPC = old.HTTP, old.RPC
	fresh, err := load(settings)
	if err != nil {
		return err
	}
	if err := s.flawOf(fresh); err != nil && s.flawOf(old) == nil {
		return err
	}
	s.current.Store(fresh)
	return nil
}

// Settings returns those in force.
func (s *Store) Settings() Settings { return s.current.Load().Settings }

// Own returns the certificate that the agent presents.
func (s *Store) Own() *x509.Certificate { return s.current.Load().own.Leaf }

// Flaw says why peers will refuse the agent's certificate, if they will.
func (s *Store) Flaw() error { return s.flawOf(s.current.Load()) }

func (s *Store) flawOf(b *bundle) error {
	leaf := b.own.Leaf
	if time.Now().After(leaf.NotAfter) {
		return fmt.Errorf("tls.cert_file %s expired at %s", b.CertFile, leaf.NotAfter.Format(time.RFC3339))
	}
	if !b.RPC {
		return nil
	}
	var chain []*x509.Certificate
	for _, der := range b.own.Certificate {
		link, err := x509.ParseCertificate(der)
		if err != nil {
			return fmt.Errorf("tls.cert_file %s: %w", b.CertFile, err)
		}
		chain = append(chain, link)
	}
	err := b.verify(chain, x509.ExtKeyUsageClientAuth)
	if err == nil && s.role == Server {
		err = b.verify(chain, x509.ExtKeyUsageServerAuth)
	}
	if err != nil {
		return fmt.Errorf("tls.cert_file %s does not pass tls.ca_file %s: %w", b.CertFile, b.CAFile, err)
	}
	if err := b.require(leaf, s.role, s.region); err != nil {
		return fmt.Errorf("tls.cert_file %s: %w", b.CertFile, err)
	}
	return nil
}

func load(settings Settings) (*bundle, error) {
	b := &bundle{Settings: settings, authorities: x509.NewCertPool()}
	certificate, err := ReadFile(settings.CertFile)
	if err != nil {
		return nil, fmt.Errorf("tls.cert_file: %w", err)
	}
	key, err := ReadFile(settings.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("tls.key_file: %w", err)
	}
	if b.own, err = tls.X509KeyPair(certificate, key); err != nil {
		return nil, fmt.Errorf("tls.cert_file %s with tls.key_file %s: %w", settings.CertFile, settings.KeyFile, err)
	}
	if settings.CAFile == "" && !settings.RPC && !settings.VerifyHTTPSClient {
		return b, nil
	}
	authorities, err := ReadCertificates(settings.CAFile)
	if err != nil {
		return nil, fmt.Errorf("tls.ca_file: %w", err)
	}
	for _, authority := range authorities {
		b.authorities.AddCert(authority)
	}
	return b, nil
}

// ReadFile reads a PEM file, however an editor saved it.
func ReadFile(path string) ([]byte, error) {
	// Errors name the path, which must not turn out to be a key.
	if strings.Contains(path, "-----BEGIN") {
		return nil, errors.New("must be the path of a file, not its contents")
	}
	// A FIFO that nobody writes to would hold up the agent's signals.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// Only a pipe has deadlines.
	_ = file.SetReadDeadline(time.Now().Add(5 * time.Second))
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileBytes>>20)
	}
	// Line by line, since a bundle is files put end to end, each perhaps with a byte order mark.
	var clean []byte
	for line := range bytes.Lines(text) {
		clean = append(append(clean, bytes.TrimSpace(textfile.DecodeUnchecked(bytes.TrimSpace(line)))...), '\n')
	}
	return clean, err
}

// ReadCertificates returns the certificates of a PEM file, which are at least one.
func ReadCertificates(path string) (found []*x509.Certificate, err error) {
	text, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != certificateBlock {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		found = append(found, certificate)
	}
	switch {
	case len(found) == 0:
		return nil, fmt.Errorf("%s holds no certificate in PEM form", path)
	case len(found) < bytes.Count(text, []byte("-----BEGIN "+certificateBlock+"-----")):
		return nil, fmt.Errorf("%s holds a certificate that is cut short or damaged", path)
	}
	return found, nil
}
