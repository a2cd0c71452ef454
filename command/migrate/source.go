package migrate

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
)

const maxTokenFileBytes = 64 << 10

// sourceFlags name the cluster to migrate from. They take nothing from the general flags
// or their variables, so that neither cluster gets the other's token.
type sourceFlags struct {
	address, tokenFile string
	tls                api.TLSConfig
}

func (s *sourceFlags) Flags(f *cli.FlagSet) {
	fromEnv := func(p *string, usage, variable, help string) *cli.Flag {
		*p = os.Getenv(variable)
		return f.String(p, usage, help+" Default: "+variable+".")
	}
	files := cli.CompleteFiles("*")
	fromEnv(&s.address, "source-address=<url>", "NOMAD_SOURCE_ADDR", "An agent of the cluster that is being left. It is only ever read.")
	f.String(&s.tokenFile, "source-token-file=<file>",
		`A file with the secret of a management token of that cluster, or "-" for standard input. Without it, NOMAD_SOURCE_TOKEN holds the secret.`).Completes(files)
	fromEnv(&s.tls.CACert, "source-ca-cert=<file>", "NOMAD_SOURCE_CACERT", "A PEM file with the CA that signed that agent's certificate.").Completes(files)
	fromEnv(&s.tls.CAPath, "source-ca-path=<dir>", "NOMAD_SOURCE_CAPATH", "A directory of such files.").Completes(files)
	fromEnv(&s.tls.ClientCert, "source-client-cert=<file>", "NOMAD_SOURCE_CLIENT_CERT", "A PEM certificate to present to it.").Completes(files)
	fromEnv(&s.tls.ClientKey, "source-client-key=<file>", "NOMAD_SOURCE_CLIENT_KEY", "The PEM key of that certificate.").Completes(files)
	fromEnv(&s.tls.TLSServerName, "source-tls-server-name=<name>", "NOMAD_SOURCE_TLS_SERVER_NAME", "The name to expect in its certificate.")
	s.tls.Insecure, _ = strconv.ParseBool(os.Getenv("NOMAD_SOURCE_SKIP_VERIFY"))
	f.Bool(&s.tls.Insecure, "source-tls-skip-verify", "Accept any certificate from it, which is unsafe. NOMAD_SOURCE_SKIP_VERIFY=true does the same.")
}

func (s *sourceFlags) connect(c *cli.Call) (*api.Client, error) {
	switch {
	case s.address == "":
		return nil, cli.Usagef("Name the cluster that is being left with -source-address or NOMAD_SOURCE_ADDR")
	case !strings.Contains(s.address, "://"):
		return nil, cli.Failf("The source's address must start with http://, https:// or unix://")
	}
	secret, err := s.secret(c)
	if err != nil {
		return nil, err
	}
	config := api.Config{Address: cli.DialableAddress(s.address), SecretID: secret, TLSConfig: &s.tls}
	if auth := os.Getenv("NOMAD_SOURCE_HTTP_AUTH"); auth != "" {
		user, password, _ := strings.Cut(auth, ":")
		config.HttpAuth = &api.HttpBasicAuth{Username: user, Password: password}
	}
	client, err := cli.NewClient(config)
	if err != nil {
		return nil, cli.Failf("Error initializing the source's client: %w", err)
	}
	return client, nil
}

func (s *sourceFlags) secret(c *cli.Call) (string, error) {
	if s.tokenFile == "" {
		return strings.TrimSpace(os.Getenv("NOMAD_SOURCE_TOKEN")), nil
	}
	text, err := c.ReadText(s.tokenFile, maxTokenFileBytes)
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err // the name may be the secret itself, given by mistake
	}
	if err != nil {
		return "", cli.Failf("Error reading -source-token-file: %w", err)
	}
	secret := strings.TrimSpace(text)
	if secret == "" || strings.ContainsFunc(secret, unicode.IsSpace) {
		return "", cli.Failf("The -source-token-file must hold a token's secret ID and nothing else")
	}
	return secret, nil
}
