package config

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// Vault configures the use of Vault.
type Vault struct {
	Enabled            bool
	Address, Namespace string
	// Role is for tasks that name none.
	AuthPath, Role string

	CAFile, CAPath, CertFile, KeyFile, ServerName string
	SkipVerify                                    bool

	// DefaultIdentity stands in where a task has no identity for Vault. It may be nil.
	DefaultIdentity *api.WorkloadIdentity
	// ExtraClaims go into that identity. Their values may hold references such as ${job.id}.
	ExtraClaims map[string]string
}

var _ = addSection(section{
	defaults: func(c *Config) {
		c.Vault = Vault{Address: "https://vault.service.consul:8200", AuthPath: "jwt-nomad", ExtraClaims: map[string]string{}}
	},
	root: func(l *loader) keys { return keys{"vault": vaultKeys(&l.config.Vault)} },
})

func vaultKeys(v *Vault) key {
	identity := new(api.WorkloadIdentity)
	return openBlock(keys{
		"name":                  checked(defaultCluster),
		"enabled":               override(&v.Enabled, boolean),
		"address":               setting(&v.Address, serverURL),
		"namespace":             setting(&v.Namespace, line),
		"jwt_auth_backend_path": setting(&v.AuthPath, line),
		"create_from_role":      setting(&v.Role, line),
		"ca_file":               setting(&v.CAFile, line),
		"ca_path":               setting(&v.CAPath, line),
		"cert_file":             setting(&v.CertFile, line),
		"key_file":              setting(&v.KeyFile, line),
		"tls_server_name":       setting(&v.ServerName, line),
		"tls_skip_verify":       override(&v.SkipVerify, boolean),
		"default_identity": after(func() { v.DefaultIdentity = identity }, openBlock(keys{
			"aud":          replaced(&identity.Audience, line),
			"ttl":          override(&identity.TTL, duration),
			"extra_claims": mapping(v.ExtraClaims, checkMeta),
		}.with(noEffectKeys(`env file`)))),
	}.with(noEffectKeys(`token allow_unauthenticated task_token_ttl`)))
}

func defaultCluster(s string) (string, error) {
	if s != "" && s != "default" {
		return "", errors.New(`refused: Drover, like upstream's open edition, uses only the cluster "default"`)
	}
	return s, nil
}

func serverURL(s string) (string, error) {
	if parsed, err := url.Parse(s); s != "" && (err != nil || !slices.Contains([]string{"http", "https", "unix"}, parsed.Scheme)) {
		return "", errors.New("must start with http://, https:// or unix://")
	} else if hasPassword(s) {
		return "", errors.New("must not hold a password, which logs and task events would show")
	}
	return s, nil
}

// DeniesProbe reports whether the operator has turned a fingerprinter off.
func (c Client) DeniesProbe(name string) bool {
	return slices.Contains(splitList(strings.Join([]string{c.Options["fingerprint.denylist"], c.Options["fingerprint.blacklist"]}, ",")), name)
}
