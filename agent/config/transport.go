package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/internal/schema"
	"github.com/drover/drover/rpc/certs"
)

// TLS is the tls block.
type TLS struct {
	certs.Settings
	// InForce is set by an agent that uses TLS, since a reload can change the settings.
	InForce func() certs.Settings `json:"-"`
}

// Connections is the limits block. 0 means no limit.
type Connections struct {
	HTTPSHandshakeTimeout, RPCHandshakeTimeout  time.Duration
	HTTPMaxConnsPerClient, RPCMaxConnsPerClient int
	HTTPStallTimeout                            time.Duration
	MaxExecSessions                             int
}

var _ = addSection(section{
	defaults: func(c *Config) {
		c.Connections = Connections{
			HTTPSHandshakeTimeout: 5 * time.Second, RPCHandshakeTimeout: 5 * time.Second,
			HTTPMaxConnsPerClient: 100, RPCMaxConnsPerClient: 100, HTTPStallTimeout: 2 * time.Minute, MaxExecSessions: 128,
		}
	},
	root: func(l *loader) schema.Keys {
		t, c := &l.config.TLS, &l.config.Connections
		return schema.Keys{
			"tls": schema.Block(schema.Keys{
				"http":                   schema.NonZero(&t.HTTP, schema.Bool),
				"rpc":                    schema.NonZero(&t.RPC, schema.Bool),
				"rpc_upgrade_mode":       schema.NonZero(&t.RPCUpgradeMode, schema.Bool),
				"ca_file":                schema.NonZero(&t.CAFile, pemPath),
				"cert_file":              schema.NonZero(&t.CertFile, pemPath),
				"key_file":               schema.NonZero(&t.KeyFile, pemPath),
				"verify_server_hostname": schema.NonZero(&t.VerifyServerHostname, schema.Bool),
				"verify_https_client":    schema.NonZero(&t.VerifyHTTPSClient, schema.Bool),
				"tls_min_version":        schema.Override(&t.MinVersion, tlsVersion),
				"tls_cipher_suites":      schema.Override(&t.CipherSuites, cipherSuites),
			}.With(noEffectKeys(`checksum tls_prefer_server_cipher_suites`))),
			"limits": schema.OpenBlock(schema.Keys{
				"https_handshake_timeout":   schema.Override(&c.HTTPSHandshakeTimeout, timeoutOrNone),
				"rpc_handshake_timeout":     schema.Override(&c.RPCHandshakeTimeout, timeoutOrNone),
				"http_stall_timeout":        schema.Override(&c.HTTPStallTimeout, timeoutOrNone),
				"http_max_conns_per_client": schema.Override(&c.HTTPMaxConnsPerClient, schema.Count),
				"max_exec_sessions":         schema.Override(&c.MaxExecSessions, schema.Count),
				"rpc_max_conns_per_client":  schema.Override(&c.RPCMaxConnsPerClient, rpcConnections),
			}),
		}
	},
	finish: (*loader).finishTLS,
})

func (l *loader) finishTLS() {
	t := l.config.TLS
	require := func(on bool, path, name, file string) {
		if on && file == "" {
			l.Fail(path, "needs tls.%s", name)
		}
	}
	for _, port := range []struct {
		path string
		on   bool
	}{{"tls.http", t.HTTP}, {"tls.rpc", t.RPC}} {
		require(port.on, port.path, "cert_file", t.CertFile)
		require(port.on, port.path, "key_file", t.KeyFile)
	}
	require(t.RPC, "tls.rpc", "ca_file", t.CAFile)
	require(t.HTTP && t.VerifyHTTPSClient, "tls.verify_https_client", "ca_file", t.CAFile)

	caution := func(applies bool, path, text string) {
		if applies {
			l.Warn(path, "%s", text)
		}
	}
	caution(t.VerifyHTTPSClient && !t.HTTP, "tls.verify_https_client", "has no effect without tls.http")
	caution(t.VerifyServerHostname && !t.RPC, "tls.verify_server_hostname", "has no effect without tls.rpc")
	caution(t.RPCUpgradeMode && !t.RPC, "tls.rpc_upgrade_mode", "has no effect without tls.rpc")
	caution(t.RPCUpgradeMode && t.RPC, "tls.rpc_upgrade_mode", "lets peers do without TLS; remove it once every agent has TLS")
	caution(t.RPC && !t.VerifyServerHostname, "tls.rpc", "without verify_server_hostname, a certificate of the CA that names no role passes for a server's")
}

// pemPath keeps a key that was pasted in place of its path out of errors.
func pemPath(s string) (string, error) {
	if strings.Contains(s, "-----BEGIN") {
		return "", errors.New("must be the path of a file, not its contents")
	}
	return schema.Line(s)
}

func tlsVersionName(version uint16) string {
	if version == 0 {
		return ""
	}
	return fmt.Sprint("tls1", version-tls.VersionTLS10)
}

func tlsVersion(s string) (uint16, error) {
	name, err := schema.OneOf("tls10", "tls11", "tls12", "tls13")(s)
	if err != nil {
		return 0, err
	}
	return tls.VersionTLS10 + uint16(name[len(name)-1]-'0'), nil
}

func cipherSuites(s string) (ids []uint16, err error) {
	known := slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites())
	for _, name := range schema.SplitList(s) {
		// The ChaCha20 suites also go by names without their hash.
		i := slices.IndexFunc(known, func(suite *tls.CipherSuite) bool {
			return suite.Name == name || strings.HasSuffix(name, "POLY1305") && suite.Name == name+"_SHA256"
		})
		if i < 0 || strings.Contains(name, "RC4") || strings.Contains(name, "3DES") {
			return nil, fmt.Errorf("%s is not a supported cipher suite", schema.Quote(name))
		}
		ids = append(ids, known[i].ID)
	}
	if ids == nil {
		return nil, schema.ErrBlank
	}
	return ids, nil
}

func timeoutOrNone(s string) (time.Duration, error) {
	if value, err := schema.Duration(s); value == 0 {
		return 0, err
	}
	return schema.DurationAtLeast(time.Millisecond)(s)
}

// rpcConnections leaves room for raft, which opens several between two servers.
func rpcConnections(s string) (int, error) {
	const fewest = 10
	value, err := schema.Count(s)
	if value > 0 && value < fewest {
		return 0, fmt.Errorf("must be 0, for no limit, or at least %d", fewest)
	}
	return value, err
}

func (t TLS) public() Public {
	s := t.Settings
	if t.InForce != nil {
		s = t.InForce()
	}
	var suites []string
	for _, id := range s.CipherSuites {
		suites = append(suites, tls.CipherSuiteName(id))
	}
	return Public{
		"EnableHTTP": s.HTTP, "EnableRPC": s.RPC, "RPCUpgradeMode": s.RPCUpgradeMode,
		"CAFile": s.CAFile, "CertFile": s.CertFile, "KeyFile": s.KeyFile,
		"VerifyServerHostname": s.VerifyServerHostname, "VerifyHTTPSClient": s.VerifyHTTPSClient,
		"TLSMinVersion": tlsVersionName(s.MinVersion), "TLSCipherSuites": strings.Join(suites, ","),
	}
}

func (c Connections) public() Public {
	return Public{
		"HTTPSHandshakeTimeout": c.HTTPSHandshakeTimeout.String(), "HTTPMaxConnsPerClient": c.HTTPMaxConnsPerClient,
		"RPCHandshakeTimeout": c.RPCHandshakeTimeout.String(), "RPCMaxConnsPerClient": c.RPCMaxConnsPerClient,
		"HTTPStallTimeout": c.HTTPStallTimeout.String(), "MaxExecSessions": c.MaxExecSessions,
	}
}
