// Package acl serves ACL policies, roles and tokens.
package acl

import (
	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/nomad/auth"
)

// Deps is what the handlers use. Those that need any of it are its methods.
type Deps struct {
	Auth *auth.Service
}

// Routes returns the package's rows of the route table.
func Routes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		httpapi.Get("acl/policies", httpapi.LeaderOrStale, perm.PerResult, d.withACLs(httpapi.Blocking(listPolicies))),
		httpapi.Get("acl/policy/self", httpapi.LeaderOrStale, perm.PerResult, httpapi.Blocking(listOwnPolicies)),
		httpapi.Get("acl/policy/:name", httpapi.LeaderOrStale, perm.PerResult, d.withACLs(httpapi.Blocking(getPolicy))),
		httpapi.Put("acl/policy/:name", httpapi.Leader, perm.Management, d.withACLs(httpapi.WithBody(d.putPolicy))),
		httpapi.Delete("acl/policy/:name", httpapi.Leader, perm.Management, d.withACLs(d.deletePolicy)),

		httpapi.Get("acl/roles", httpapi.LeaderOrStale, perm.PerResult, d.withACLs(httpapi.Blocking(listRoles))),
		httpapi.Put("acl/role", httpapi.Leader, perm.Management, d.withACLs(httpapi.WithBody(d.putRole))),
		httpapi.Get("acl/role/:id", httpapi.LeaderOrStale, perm.PerResult, d.withACLs(httpapi.Blocking(getRole))),
		httpapi.Get("acl/role/name/:name", httpapi.LeaderOrStale, perm.PerResult, d.withACLs(httpapi.Blocking(getRoleByName))),
		httpapi.Put("acl/role/:id", httpapi.Leader, perm.Management, d.withACLs(httpapi.WithBody(d.putRole))),
		httpapi.Delete("acl/role/:id", httpapi.Leader, perm.Management, d.withACLs(d.deleteRole)),

		httpapi.Put("acl/bootstrap", httpapi.Leader, perm.OwnSecret, d.withACLs(httpapi.WithOptionalBody(d.bootstrapACL))),
		httpapi.Put("acl/disable", httpapi.Leader, perm.Management, d.withACLs(d.disableACLs)),
		httpapi.Get("acl/tokens?global", httpapi.LeaderOrStale, perm.Management, d.withACLs(httpapi.Blocking(listTokens))),
		httpapi.Put("acl/token", httpapi.Leader, perm.Management, d.withACLs(httpapi.WithBody(d.putToken))),
		httpapi.Get("acl/token/self", httpapi.LeaderOrStale, perm.PerResult, httpapi.Blocking(getOwnToken)),
		httpapi.Get("acl/token/:accessor", httpapi.LeaderOrStale, perm.PerResult, d.withACLs(httpapi.Blocking(getToken))),
		httpapi.Put("acl/token/:accessor", httpapi.Leader, perm.Management, d.withACLs(httpapi.WithBody(d.putToken))),
		httpapi.Delete("acl/token/:accessor", httpapi.Leader, perm.Management, d.withACLs(d.deleteToken)),
		httpapi.Put("acl/token/onetime", httpapi.Leader, perm.PerResult, d.withACLs(d.issueOneTimeToken)),
		httpapi.Put("acl/token/onetime/exchange", httpapi.Leader, perm.OwnSecret, d.withACLs(httpapi.WithBody(d.exchangeOneTimeToken))),
	}
}

// withACLs wraps a handler that has no meaning while ACLs are off.
func (d Deps) withACLs(handle httpapi.HandlerFunc) httpapi.HandlerFunc {
	return func(r *httpapi.Request) (any, error) {
		if !d.Auth.Enabled() {
			return nil, httpapi.BadRequest("ACL support disabled")
		}
		value, err := handle(r)
		return value, httpapi.AsClientError(err)
	}
}
