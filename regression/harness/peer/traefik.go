package peer

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// StartTraefik starts a real Traefik with the flags of a provider, and returns
// the URL of its entry point. It ends a test that cannot have one.
func StartTraefik(t harness.T, providerFlags ...string) (url string) {
	t.Helper()
	traefik, port := newProcess(t, "traefik"), harness.Port()
	traefik.start(func() bool { return harness.Listening(port) }, "traefik", append([]string{
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", "--log.level=WARN", "--log.noColor=true",
		"--accessLog.filters.statusCodes=500-599", "--providers.providersThrottleDuration=10ms",
		"--providers.file.watch=false", "--providers.file.filename=" + defaultCertificate(t, traefik.dir),
		fmt.Sprintf("--entryPoints.web.address=127.0.0.1:%d", port),
	}, providerFlags...)...)
	return fmt.Sprintf("http://127.0.0.1:%d", port)
}

// defaultCertificate returns a file that gives Traefik one. Without it, Traefik makes
// an RSA key at every change of its routes, which on a busy machine delays them by seconds.
func defaultCertificate(t harness.T, dir string) (configFile string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"unused.test"}, NotAfter: time.Now().Add(time.Hour)}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must.NoError(t, err)

	configFile = filepath.Join(dir, "certificate.toml")
	config := fmt.Sprintf("[tls.stores.default.defaultCertificate]\ncertFile = %q\nkeyFile = %q\n",
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	must.NoError(t, os.WriteFile(configFile, []byte(config), 0o600))
	return configFile
}
