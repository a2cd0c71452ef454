package upstream

import "strings"

// IsAgentService reports whether a Consul service with this ID is a port of one of upstream's agents.
func IsAgentService(id string) bool {
	return strings.HasPrefix(id, "_nomad-server-") || strings.HasPrefix(id, "_nomad-client-")
}
