package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/rpc/certs"
)

func (c *Call) connect() (err error) {
	c.Config = c.General.config()
	if !strings.Contains(c.Config.Address, "://") {
		return Failf("Error initializing client: the address %q must start with http://, https:// or unix://", c.Config.Address)
	}
	if c.Client, err = NewClient(*c.Config); err != nil {
		return Failf("Error initializing client: %w", err)
	}
	return nil
}

// AgentURL resolves a path, or a whole URL, against the agent's address, and adds
// the user's region and namespace unless the path has its own.
func (c *Call) AgentURL(path string) (*url.URL, error) {
	base, err := url.Parse(c.Config.Address)
	if err != nil {
		return nil, err
	}
	if base.Scheme == "unix" {
		base = &url.URL{Scheme: "http", Host: "127.0.0.1"}
	}
	target, err := base.Parse(path)
	if err != nil {
		return nil, err
	}
	query, err := url.ParseQuery(target.RawQuery)
	for name, value := range map[string]string{"region": c.Config.Region, "namespace": c.Config.Namespace} {
		if value != "" && !query.Has(name) {
			query.Set(name, value)
		}
	}
	target.RawQuery = query.Encode()
	return target, err
}

// NewClient makes an API client. It reads the PEM files itself, since the api module
// fails on a byte order mark.
func NewClient(config api.Config) (*api.Client, error) {
	tls := *config.TLSConfig
	read := func(what string, path *string, text *[]byte) (err error) {
		if *path == "" {
			return nil
		}
		if *text, err = certs.ReadFile(*path); err != nil {
			return fmt.Errorf("the %s: %w", what, err)
		} else if len(*text) == 0 {
			return fmt.Errorf("the %s: %s is empty", what, *path)
		}
		*path = ""
		return nil
	}
	if err := cmp.Or(
		read("CA certificate", &tls.CACert, &tls.CACertPEM),
		read("client certificate", &tls.ClientCert, &tls.ClientCertPEM),
		read("client key", &tls.ClientKey, &tls.ClientKeyPEM),
	); err != nil {
		return nil, err
	}
	config.TLSConfig = &tls
	return api.NewClient(&config)
}
