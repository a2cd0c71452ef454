package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/drover/drover/internal/schema"
)

var hostPattern = regexp.MustCompile(`^[a-zA-Z0-9_.*-]+$`)

// allowedHost reads an entry of http_allowed_hosts.
func allowedHost(s string) (string, error) {
	if !hostPattern.MatchString(s) {
		return "", fmt.Errorf(`must be a name such as "nomad.example.com" or "*.example.com", with no scheme or port, not %s`, schema.Quote(s))
	}
	return strings.ToLower(strings.TrimSuffix(s, ".")), nil
}
