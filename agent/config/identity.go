package config

import (
	"errors"
	"net/url"
	"time"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

// Identity configures root keys and workload identities.
type Identity struct {
	OIDCIssuer               string
	RootKeyGCInterval        time.Duration
	RootKeyGCThreshold       time.Duration
	RootKeyRotationThreshold time.Duration
}

func (i *Identity) section() section.Section {
	*i = Identity{
		RootKeyGCInterval:        10 * time.Minute,
		RootKeyGCThreshold:       time.Hour,
		RootKeyRotationThreshold: 720 * time.Hour,
	}
	return section.Section{
		Root: schema.Keys{"keyring": schema.Labelled(keyringKeys)},
		Server: schema.Keys{
			"oidc_issuer":                 schema.NonZero(&i.OIDCIssuer, issuerURL),
			"root_key_gc_interval":        schema.Override(&i.RootKeyGCInterval, schema.DurationAtLeast(time.Millisecond)),
			"root_key_gc_threshold":       schema.Override(&i.RootKeyGCThreshold, schema.Duration),
			"root_key_rotation_threshold": schema.Override(&i.RootKeyRotationThreshold, schema.DurationAtLeast(time.Second)),
		},
	}
}

func keyringKeys(provider string) schema.Key {
	if provider == "aead" {
		return schema.OpenBlock(schema.Keys{"name": schema.Checked(schema.Line), "active": schema.Checked(schema.Bool)})
	}
	return func(d *schema.Decoder, path string, values []hcltree.Node) {
		d.FailAt(values[0].Pos, path, `refused: this version has only the "aead" provider, so root keys would be stored without the protection of %s`, schema.Quote(provider))
	}
}

func issuerURL(s string) (string, error) {
	if s == "" {
		return "", nil
	}
	u, err := url.Parse(s)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return "", errors.New("must be an http or https URL")
	}
	return s, nil
}
