// Package keyring serves root keys, and the documents that let others verify workload identities.
package keyring

import (
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/nomad/keyring"
)

// Deps is what the handlers use. Those that need any of it are its methods.
type Deps struct {
	Keyring *keyring.Service
}

// Routes returns the package's main rows of the route table.
func Routes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("operator/keyring/keys", httpapi.LeaderOrStale, httpapi.ScopeOperator.Allows(perm.CapRead, "keyring-read"), d.withRootKey(httpapi.Blocking(listRootKeys))),
		httpapi.Put("operator/keyring/rotate?algo&full&publish_time", httpapi.Leader, httpapi.ScopeOperator.Allows(perm.CapWrite, "keyring-rotate"), d.rotateRootKey),
		httpapi.Delete("operator/keyring/key/:id?force", httpapi.Leader, httpapi.ScopeOperator.Allows(perm.CapWrite, "keyring-delete"), d.removeRootKey),
	}
}

// WellKnownRoutes serves the public keys and OIDC discovery.
func WellKnownRoutes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get(jwksPath, httpapi.LeaderOrStale, perm.Anyone, d.withRootKey(httpapi.Blocking(d.getPublicKeys))),
		httpapi.Get("/.well-known/openid-configuration", httpapi.AnyServer, perm.Anyone, d.getOIDCConfiguration),
	}
}
