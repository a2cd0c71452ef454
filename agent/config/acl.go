package config

import (
	"time"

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

var _ = addSection(section{
	defaults: func(c *Config) {
		c.ACL = ACL{TokenTTL: 30 * time.Second, TokenMinExpirationTTL: time.Minute, TokenMaxExpirationTTL: 24 * time.Hour, TokenGCThreshold: time.Hour}
	},
	root: func(l *loader) schema.Keys {
		a := &l.config.ACL
		return schema.Keys{"acl": schema.Block(noEffectKeys(`policy_ttl role_ttl replication_token`).With(schema.Keys{
			"enabled":                  schema.NonZero(&a.Enabled, schema.Bool),
			"token_ttl":                schema.Override(&a.TokenTTL, schema.Duration),
			"token_min_expiration_ttl": schema.Override(&a.TokenMinExpirationTTL, schema.DurationAtLeast(time.Millisecond)),
			"token_max_expiration_ttl": schema.Override(&a.TokenMaxExpirationTTL, schema.DurationAtLeast(time.Millisecond)),
		}))}
	},
	server: func(l *loader) schema.Keys {
		return schema.Keys{"acl_token_gc_threshold": schema.Override(&l.config.ACL.TokenGCThreshold, schema.Duration)}
	},
	finish: func(l *loader) {
		if a := l.config.ACL; a.TokenMinExpirationTTL > a.TokenMaxExpirationTTL {
			l.FailAt(hcltree.Pos{Source: "the configuration"}, "acl.token_min_expiration_ttl", "%s is more than token_max_expiration_ttl, %s", a.TokenMinExpirationTTL, a.TokenMaxExpirationTTL)
		}
	},
})
