package config

import (
	"errors"
	"net/url"
	"time"
)

// Identity configures root keys and workload identities.
type Identity struct {
	OIDCIssuer               string
	RootKeyGCInterval        time.Duration
	RootKeyGCThreshold       time.Duration
	RootKeyRotationThreshold time.Duration
}

var _ = addSection(section{
	defaults: func(c *Config) {
		c.Identity = Identity{
			RootKeyGCInterval:        10 * time.Minute,
			RootKeyGCThreshold:       time.Hour,
			RootKeyRotationThreshold: 720 * time.Hour,
		}
	},
	root: func(*loader) keys { return keys{"keyring": labelled(keyringKeys)} },
	server: func(l *loader) keys {
		i := &l.config.Identity
		return keys{
			"oidc_issuer":                 setting(&i.OIDCIssuer, issuerURL),
			"root_key_gc_interval":        override(&i.RootKeyGCInterval, durationFrom(time.Millisecond)),
			"root_key_gc_threshold":       override(&i.RootKeyGCThreshold, duration),
			"root_key_rotation_threshold": override(&i.RootKeyRotationThreshold, durationFrom(time.Second)),
		}
	},
})

func keyringKeys(provider string) key {
	if provider == "aead" {
		return openBlock(keys{"name": checked(line), "active": checked(boolean)})
	}
	return func(l *loader, path string, values []node) {
		l.fail(values[0].at, path, `refused: this version has only the "aead" provider, so root keys would be stored without the protection of %s`, quote(provider))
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
