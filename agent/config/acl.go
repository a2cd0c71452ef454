package config

import (
	"time"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

// ACL configures access control.
type ACL struct {
	Enabled bool
	// TokenTTL is how long a client goes on trusting a token while no server answers.
	TokenTTL              time.Duration
	TokenMinExpirationTTL time.Duration
	TokenMaxExpirationTTL time.Duration
	TokenGCThreshold      time.Duration
}

func (a *ACL) section() section.Section {
	*a = ACL{TokenTTL: 30 * time.Second, TokenMinExpirationTTL: time.Minute, TokenMaxExpirationTTL: 24 * time.Hour, TokenGCThreshold: time.Hour}
	return section.Section{
		Root: schema.Keys{"acl": schema.Block(section.NoEffectKeys(`policy_ttl role_ttl replication_token`).With(schema.Keys{
			"enabled":                  schema.NonZero(&a.Enabled, schema.Bool),
			"token_ttl":                schema.Override(&a.TokenTTL, schema.Duration),
			"token_min_expiration_ttl": schema.Override(&a.TokenMinExpirationTTL, schema.DurationAtLeast(time.Millisecond)),
			"token_max_expiration_ttl": schema.Override(&a.TokenMaxExpirationTTL, schema.DurationAtLeast(time.Millisecond)),
		}))},
		Server: schema.Keys{"acl_token_gc_threshold": schema.Override(&a.TokenGCThreshold, schema.Duration)},
		Finish: a.finish,
	}
}

func (a *ACL) finish(d *schema.Decoder) {
	if a.TokenMinExpirationTTL > a.TokenMaxExpirationTTL {
		d.FailAt(hcltree.Pos{Source: "the configuration"}, "acl.token_min_expiration_ttl", "%s is more than token_max_expiration_ttl, %s", a.TokenMinExpirationTTL, a.TokenMaxExpirationTTL)
	}
}
