package certs

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"time"
)

const (
	certificateBlock = "CERTIFICATE"
	// backdating lets a machine whose clock is a little behind use a new certificate.
	backdating = time.Minute
)

// Pair is a certificate and its private key, in PEM form.
type Pair struct{ Certificate, Key []byte }

// ReadPair reads the two files.
func ReadPair(certificate, key string) (pair Pair, err error) {
	if pair.Certificate, err = ReadFile(certificate); err == nil {
		pair.Key, err = ReadFile(key)
	}
	return pair, err
}

// NewAuthority makes a CA. With permitted domains, it can vouch for no others.
func NewAuthority(subject pkix.Name, permitted []string, expires time.Time) (Pair, error) {
	return issue(&x509.Certificate{
		Subject: subject, NotAfter: expires, IsCA: true,
		KeyUsage:            x509.KeyUsageCertSign | x509.KeyUsageCRLSign | x509.KeyUsageDigitalSignature,
		PermittedDNSDomains: permitted, PermittedDNSDomainsCritical: len(permitted) > 0,
	}, nil, nil)
}

// Issue has the CA sign a new certificate, for both ends of a connection.
func (ca Pair) Issue(commonName string, names []string, addresses []net.IP, expires time.Time) (Pair, error) {
	signer, err := tls.X509KeyPair(ca.Certificate, ca.Key)
	switch {
	case err != nil:
		return Pair{}, err
	case !signer.Leaf.IsCA:
		return Pair{}, errors.New("the signing certificate is not a CA's")
	case time.Now().After(signer.Leaf.NotAfter):
		return Pair{}, fmt.Errorf("the CA expired at %s", signer.Leaf.NotAfter.Format(time.RFC3339))
	}
	return issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, NotAfter: expires, DNSNames: names, IPAddresses: addresses,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, signer.Leaf, signer.PrivateKey)
}

// issue completes the template and signs it, with its own key if there is no parent.
func issue(template, parent *x509.Certificate, parentKey crypto.PrivateKey) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	if template.SerialNumber, err = rand.Int(rand.Reader, new(big.Int).Lsh(big.NewInt(1), 127)); err != nil {
		return Pair{}, err
	}
	template.NotBefore, template.BasicConstraintsValid = time.Now().Add(-backdating), true
	if parent == nil {
		// Two authorities in one file, as during a rotation, need different names.
		template.Subject.CommonName = cmp.Or(template.Subject.CommonName, "Nomad Agent CA") + " " + template.SerialNumber.String()
		parent, parentKey = template, key
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return Pair{}, err
	}
	if err := checkIssued(certificate, parent); err != nil {
		return Pair{}, err
	}
	private, err := x509.MarshalECPrivateKey(key)
	return Pair{
		Certificate: pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: certificate}),
		Key:         pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private}),
	}, err
}

// checkIssued finds a name that is malformed or that the CA may not vouch for, before a peer does.
func checkIssued(der []byte, parent *x509.Certificate) error {
	issued, err := x509.ParseCertificate(der)
	if err != nil || issued.IsCA {
		return err
	}
	roots := x509.NewCertPool()
	roots.AddCert(parent)
	_, err = issued.Verify(x509.VerifyOptions{Roots: roots})
	return err
}
