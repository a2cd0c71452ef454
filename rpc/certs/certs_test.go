package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509/pkix"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/shoenig/test/must"
)

func tomorrow() time.Time { return time.Now().Add(24 * time.Hour) }

func newAuthority(t *testing.T, permitted ...string) Pair {
	ca, err := NewAuthority(pkix.Name{}, permitted, tomorrow())
	must.NoError(t, err)
	return ca
}

func saved(t *testing.T, text []byte) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	must.NoError(t, os.WriteFile(path, text, 0o600))
	return path
}

func settingsFor(t *testing.T, ca Pair, name string) Settings {
	own, err := ca.Issue(name, []string{name}, nil, tomorrow())
	must.NoError(t, err)
	return Settings{RPC: true, VerifyServerHostname: true, CAFile: saved(t, ca.Certificate), CertFile: saved(t, own.Certificate), KeyFile: saved(t, own.Key)}
}

func TestRolesAndRegions(t *testing.T) {
	ca := newAuthority(t)
	// Each entry is the roles in which the name passes: with verify_server_hostname, and without.
	for name, want := range map[string][2]string{
		"server.global.nomad":         {"server client ", "server client "},
		"client.global.nomad":         {"client ", "client "},
		"cli.global.nomad":            {"", "client "},
		"server.mars.nomad":           {"", "server client "},
		"client.mars.nomad":           {"", "client "},
		"server.global.nomad.example": {"", "server client "},
	} {
		peer, err := ReadCertificates(settingsFor(t, ca, name).CertFile)
		must.NoError(t, err)
		for i, verify := range []bool{true, false} {
			settings := settingsFor(t, ca, "server.global.nomad")
			settings.VerifyServerHostname = verify
			store, err := Open(settings, Server, "global")
			must.NoError(t, err)
			passes, state := "", tls.ConnectionState{PeerCertificates: peer}
			for _, role := range []Role{Server, Client} {
				if store.CheckCaller(state, role) == nil {
					passes += string(role) + " "
				}
			}
			must.Eq(t, want[i], passes, must.Sprint(name, " ", verify))
			must.Eq(t, store.CheckCaller(state, Server) == nil, store.CheckServer(state) == nil)
		}
	}
}

func TestABadReloadChangesNothing(t *testing.T) {
	ca := newAuthority(t)
	good, other := settingsFor(t, ca, "server.global.nomad"), settingsFor(t, newAuthority(t), "server.global.nomad")
	store, err := Open(good, Server, "global")
	must.NoError(t, err)
	for want, edit := range map[string]func(*Settings){
		"does not match":              func(s *Settings) { s.KeyFile = other.KeyFile },
		"does not pass tls.ca_file":   func(s *Settings) { s.CAFile = other.CAFile },
		"not for server.global.nomad": func(s *Settings) { *s = settingsFor(t, ca, "client.global.nomad") },
		"holds no certificate":        func(s *Settings) { s.CAFile = s.KeyFile },
		"cut short":                   func(s *Settings) { s.CAFile = saved(t, bytes.Repeat(ca.Certificate, 2)[:len(ca.Certificate)+99]) },
		"limit of 4 MiB":              func(s *Settings) { s.CertFile = saved(t, make([]byte, maxFileBytes+1)) },
		"tls.key_file: open":          func(s *Settings) { s.KeyFile += ".gone" },
	} {
		settings := good
		edit(&settings)
		must.ErrorContains(t, store.Reload(settings), want)
		must.Eq(t, good, store.Settings())
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	ca := newAuthority(t)
	windows := append([]byte("\ufeff"), bytes.ReplaceAll(ca.Certificate, []byte("\n"), []byte(" \r\n\t"))...)
	found, err := ReadCertificates(saved(t, bytes.Repeat(windows, 2)))
	must.NoError(t, err)
	must.Len(t, 2, found)
}

func TestAnAuthorityIssuesOnlyWhatPeersWillAccept(t *testing.T) {
	ca := newAuthority(t, Domain)
	_, err := ca.Issue("x", []string{"elsewhere.example"}, nil, tomorrow())
	must.ErrorContains(t, err, "not authorized to sign for this name")
	leaf, err := ca.Issue("x", []string{"cli.global.nomad"}, nil, tomorrow())
	must.NoError(t, err)
	_, err = leaf.Issue("x", nil, nil, tomorrow())
	must.ErrorContains(t, err, "not a CA's")
}
