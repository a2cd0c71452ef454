package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/schema"
	"github.com/drover/drover/rpc/certs"
)

// TLS is the tls block.
type TLS struct {
	certs.Settings
	// InForce returns the current settings, which a reload can change. An agent that uses TLS sets it.
	InForce func() certs.Settings `json:"-"`
}

func (t *TLS) section() section.Section {
	return section.Section{
		Root: schema.Keys{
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
			}.With(section.NoEffectKeys(`checksum tls_prefer_server_cipher_suites`))),
		},
		Finish: t.finish,
	}
}

func (t *TLS) finish(d *schema.Decoder) {
	require := func(on bool, path, name, file string) {
		if on && file == "" {
			d.Fail(path, "needs tls.%s", name)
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

	warnIf := func(applies bool, path, text string) {
		if applies {
			d.Warn(path, "%s", text)
		}
	}
	warnIf(t.VerifyHTTPSClient && !t.HTTP, "tls.verify_https_client", "has no effect without tls.http")
	warnIf(t.VerifyServerHostname && !t.RPC, "tls.verify_server_hostname", "has no effect without tls.rpc")
	warnIf(t.RPCUpgradeMode && !t.RPC, "tls.rpc_upgrade_mode", "has no effect without tls.rpc")
	warnIf(t.RPCUpgradeMode && t.RPC, "tls.rpc_upgrade_mode", "lets peers do without TLS; remove it once every agent has TLS")
	warnIf(t.RPC && !t.VerifyServerHostname, "tls.rpc", "without verify_server_hostname, a certificate of the CA that names no role passes for a server's")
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

func (t *TLS) public() Public {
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
