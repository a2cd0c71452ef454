package config

import "time"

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
	root: func(l *loader) keys {
		a := &l.config.ACL
		return keys{"acl": block(noEffectKeys(`policy_ttl role_ttl replication_token`).with(keys{
			"enabled":                  setting(&a.Enabled, boolean),
			"token_ttl":                override(&a.TokenTTL, duration),
			"token_min_expiration_ttl": override(&a.TokenMinExpirationTTL, durationFrom(time.Millisecond)),
			"token_max_expiration_ttl": override(&a.TokenMaxExpirationTTL, durationFrom(time.Millisecond)),
		}))}
	},
	server: func(l *loader) keys {
		return keys{"acl_token_gc_threshold": override(&l.config.ACL.TokenGCThreshold, duration)}
	},
	finish: func(l *loader) {
		if a := l.config.ACL; a.TokenMinExpirationTTL > a.TokenMaxExpirationTTL {
			l.fail(place{source: "the configuration"}, "acl.token_min_expiration_ttl", "%s is more than token_max_expiration_ttl, %s", a.TokenMinExpirationTTL, a.TokenMaxExpirationTTL)
		}
	},
})
