package config

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/rpc/certs"
)

func TestTLSAndLimitsBlocks(t *testing.T) {
	c, warnings := loadDev(t, `
		tls {
			http = true, rpc = true, verify_server_hostname = true, verify_https_client = true
			ca_file = "ca", cert_file = "cert", key_file = "key", tls_min_version = "tls13"
			tls_cipher_suites = "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305, TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
		}
		limits { https_handshake_timeout = "0", http_max_conns_per_client = 0, rpc_max_conns_per_client = 50 }`)
	must.SliceEmpty(t, warnings)
	must.Eq(t, certs.Settings{
		HTTP: true, RPC: true, VerifyServerHostname: true, VerifyHTTPSClient: true, CAFile: "ca", CertFile: "cert", KeyFile: "key",
		MinVersion:   tls.VersionTLS13,
		CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256},
	}, c.TLS.Settings)
	must.Eq(t, Connections{RPCHandshakeTimeout: 5 * time.Second, RPCMaxConnsPerClient: 50, HTTPStallTimeout: 2 * time.Minute, MaxExecSessions: 128}, c.Connections)
}

func TestTransportErrorsShowNoSecret(t *testing.T) {
	for src, want := range map[string]string{
		`tls { tls_min_version = "ssl3" }`:                        "tls.tls_min_version",
		`tls { tls_cipher_suites = "TLS_RSA_WITH_RC4_128_SHA" }`:  "not a supported cipher suite",
		`tls { key_file = "-----BEGIN planted" }`:                 "not its contents",
		`limits { rpc_max_conns_per_client = 2 }`:                 "at least 10",
		`limits { rpc_handshake_timeout = "-1s" }`:                "limits.rpc_handshake_timeout",
		`consul { address = "me:planted@localhost:8500" }`:        "use consul.auth",
		`vault { address = "https://me:planted@localhost:8200" }`: "must not hold a password",
		`consul { token = planted }`:                              "1.hcl:1: expected a value",
		`server { encrypt = planted= }`:                           "1.hcl:1: ",
		`consul { token "planted" }`:                              "1.hcl:1: ",
		`name "planted"`:                                          "1.hcl:1: ",
		`consul { token = "planted }`:                             "1.hcl:1: ",
		`consul { token = ["planted"] }`:                          "consul.token",
		`consul { token = [planted] }`:                            "1.hcl:1: ",
		`{"consul": {"token": planted}}`:                          "invalid JSON",
	} {
		_, _, err := FromArgs(append(withFiles(t, src), "-dev"))
		must.ErrorContains(t, err, want, must.Sprint(src))
		must.StrNotContains(t, err.Error(), "planted")
	}
}
