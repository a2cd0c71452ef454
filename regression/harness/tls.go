package harness

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Certificates is a directory with a CA, and a certificate of it for each role.
type Certificates string

// MakeCertificates runs the tls commands in a new directory of the cluster.
func (c *Cluster) MakeCertificates(name string) Certificates {
	c.t.Helper()
	dir := filepath.Join(c.Dir, name)
	c.check(os.Mkdir(dir, 0o755))
	for _, args := range [][]string{{"ca", "create"}, {"cert", "create", "-server"}, {"cert", "create", "-client"}, {"cert", "create", "-cli"}} {
		cmd := exec.Command(cmp.Or(c.layout.CertificatesBy, c.Binary), append([]string{"tls"}, args...)...)
		cmd.Dir, cmd.Env = dir, environment(c.Dir)
		if output, err := cmd.CombinedOutput(); err != nil {
			c.t.Fatalf("%s: %v\n%s", cmd, err, output)
		}
	}
	return Certificates(dir)
}

// CA is the path of the authority's certificate.
func (dir Certificates) CA() string { return filepath.Join(string(dir), "nomad-agent-ca.pem") }

// Pair returns the paths for "server", "client" or "cli".
func (dir Certificates) Pair(role string) (certificate, key string) {
	stem := filepath.Join(string(dir), "global-"+role+"-nomad")
	return stem + ".pem", stem + "-key.pem"
}

// Config is a tls block with every check on.
func (dir Certificates) Config(role string) string {
	certificate, key := dir.Pair(role)
	return fmt.Sprintf(`tls {
		http = true
		rpc = true
		verify_server_hostname = true
		verify_https_client = true
		ca_file = %q
		cert_file = %q
		key_file = %q
	}`, dir.CA(), certificate, key)
}

// Env makes the CLI use the certificates.
func (dir Certificates) Env() []string {
	if dir == "" {
		return nil
	}
	certificate, key := dir.Pair("cli")
	return []string{"NOMAD_CACERT=" + dir.CA(), "NOMAD_CLIENT_CERT=" + certificate, "NOMAD_CLIENT_KEY=" + key}
}

// UserTLS is the TLS of a user of the API, or nil if the cluster has none.
func (c *Cluster) UserTLS() *tls.Config {
	c.t.Helper()
	if c.Certificates == "" {
		return nil
	}
	pair, err := tls.LoadX509KeyPair(c.Certificates.Pair("cli"))
	c.check(err)
	ca, err := os.ReadFile(c.Certificates.CA())
	c.check(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots, ServerName: "localhost"}
}

func (a *Agent) tlsConfig() string {
	switch dir := a.cluster.Certificates; {
	case dir == "":
		return ""
	case a.IsServer:
		return dir.Config("server")
	default:
		return dir.Config("client")
	}
}
