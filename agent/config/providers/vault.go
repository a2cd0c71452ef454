package providers

import (
	"errors"
	"net/url"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/schema"
)

// Vault configures the use of Vault.
type Vault struct {
	Enabled            bool
	Address, Namespace string
	// Role is the default for tasks that name no role.
	AuthPath, Role string

	CAFile, CAPath, CertFile, KeyFile, ServerName string
	SkipVerify                                    bool

	// DefaultIdentity is used where a task has no identity for Vault. It may be nil.
	DefaultIdentity *api.WorkloadIdentity
	// ExtraClaims go into that identity. Their values may hold references such as ${job.id}.
	ExtraClaims map[string]string
}

// Section sets the defaults and returns the keys that change them.
func (v *Vault) Section() section.Section {
	*v = Vault{Address: "https://vault.service.consul:8200", AuthPath: "jwt-nomad", ExtraClaims: map[string]string{}}
	return section.Section{
		Root: schema.Keys{"vault": vaultKeys(v)},
	}
}

func vaultKeys(v *Vault) schema.Key {
	identity := new(api.WorkloadIdentity)
	return schema.OpenBlock(schema.Keys{
		"name":                  schema.Checked(defaultCluster),
		"enabled":               schema.Override(&v.Enabled, schema.Bool),
		"address":               schema.NonZero(&v.Address, serverURL),
		"namespace":             schema.NonZero(&v.Namespace, schema.Line),
		"jwt_auth_backend_path": schema.NonZero(&v.AuthPath, schema.Line),
		"create_from_role":      schema.NonZero(&v.Role, schema.Line),
		"ca_file":               schema.NonZero(&v.CAFile, schema.Line),
		"ca_path":               schema.NonZero(&v.CAPath, schema.Line),
		"cert_file":             schema.NonZero(&v.CertFile, schema.Line),
		"key_file":              schema.NonZero(&v.KeyFile, schema.Line),
		"tls_server_name":       schema.NonZero(&v.ServerName, schema.Line),
		"tls_skip_verify":       schema.Override(&v.SkipVerify, schema.Bool),
		"default_identity": schema.OnPresent(func() { v.DefaultIdentity = identity }, schema.OpenBlock(schema.Keys{
			"aud":          schema.Replace(&identity.Audience, schema.Line),
			"ttl":          schema.Override(&identity.TTL, schema.Duration),
			"extra_claims": schema.Map(v.ExtraClaims, section.CheckMeta),
		}.With(section.NoEffectKeys(`env file`)))),
	}.With(section.NoEffectKeys(`token allow_unauthenticated task_token_ttl`)))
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
	} else if section.HasPassword(s) {
		return "", errors.New("must not hold a password, which logs and task events would show")
	}
	return s, nil
}
