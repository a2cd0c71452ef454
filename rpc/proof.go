package rpc

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
)

// Servers without certificates open TLS with keys that they made themselves, and then
// show that they know a secret: each sends an HMAC of a value that both derive from
// that TLS session. The value is the challenge. It is new on each connection and differs
// on the two sides of a relay, so a proof can be neither replayed nor passed on.
const (
	challengeLabel = "EXPORTER-drover-server-proof"
	// The roles keep a proof from being reflected.
	roleDialer   = "dialer"
	roleListener = "listener"

	fingerprintBytes = 16
)

// newTLSConfig makes a key that lasts as long as the process, and returns its fingerprint.
func newTLSConfig() (*tls.Config, string, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, "", err
	}
	certificate, err := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), public, private)
	if err != nil {
		return nil, "", err
	}
	return &tls.Config{
		Certificates:     []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		MinVersion:       tls.VersionTLS13,
		CurvePreferences: []tls.CurveID{tls.X25519},
		// No authority vouches for these keys; the proofs that follow do.
		InsecureSkipVerify:     true,
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
	}, fingerprint(certificate), nil
}

func fingerprint(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:fingerprintBytes])
}

// exchangeProofs encrypts the connection, and finds out whether the peer knows one of the secrets.
func exchangeProofs(conn net.Conn, config *tls.Config, dialed bool, secrets [][]byte) (net.Conn, Peer, error) {
	start, ownRole, peerRole := tls.Server, roleListener, roleDialer
	if dialed {
		start, ownRole, peerRole = tls.Client, roleDialer, roleListener
	}
	secure := start(conn, config)
	if err := secure.Handshake(); err != nil {
		return nil, Peer{}, err
	}
	state := secure.ConnectionState()
	challenge, err := state.ExportKeyingMaterial(challengeLabel, nil, sha256.Size)
	if err != nil {
		return nil, Peer{}, err
	}
	proofs, err := exchange(secure, dialed, prove(secrets, ownRole, challenge))
	if err != nil {
		return nil, Peer{}, err
	}
	peer := Peer{Key: fingerprint(state.PeerCertificates[0].Raw)}
	for _, wanted := range prove(secrets, peerRole, challenge) {
		peer.Proven = peer.Proven || slices.ContainsFunc(proofs, func(proof []byte) bool { return hmac.Equal(proof, wanted) })
	}
	return secureConn{secure}, peer, nil
}

func prove(secrets [][]byte, role string, challenge []byte) (proofs [][]byte) {
	for _, secret := range secrets {
		mac := hmac.New(sha256.New, secret)
		mac.Write([]byte(role))
		mac.Write(challenge)
		proofs = append(proofs, mac.Sum(nil))
	}
	return proofs
}

// exchange sends one message each way, the dialer's first.
func exchange[T any](conn net.Conn, dialed bool, own T) (peer T, err error) {
	if !dialed {
		if err := readMessage(conn, &peer); err != nil {
			return peer, err
		}
		return peer, writeMessage(conn, own)
	}
	if err := writeMessage(conn, own); err != nil {
		return peer, err
	}
	err = readMessage(conn, &peer)
	return peer, err
}

// A message is JSON after two bytes of length, so that none of what follows it is read.
func writeMessage[T any](conn net.Conn, message T) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	} else if len(body) > math.MaxUint16 {
		return errors.New("the handshake's message is too long")
	}
	_, err = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(body))), body...))
	return err
}

func readMessage[T any](conn net.Conn, message *T) error {
	var length [2]byte
	if _, err := io.ReadFull(conn, length[:]); err != nil {
		return err
	}
	body := make([]byte, binary.BigEndian.Uint16(length[:]))
	if _, err := io.ReadFull(conn, body); err != nil {
		return err
	}
	// The decoder's error could quote a secret.
	if json.Unmarshal(body, message) != nil {
		return fmt.Errorf("a message of the handshake is malformed: %w", errForeignPeer)
	}
	return nil
}
