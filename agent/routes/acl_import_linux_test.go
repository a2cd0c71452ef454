package routes_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
)

func TestRolesAndTokensFromAnotherCluster(t *testing.T) {
	t.Parallel()
	root := startGuarded(t)
	const id, accessor, secret = "dddddddd-0000-0000-0000-000000000000", "aaaaaaaa-0000-0000-0000-000000000000", "bbbbbbbb-0000-0000-0000-000000000000"
	root.ok("PUT", "acl/policy/p", `{"Name": "p", "Rules": "node { policy = \"read\" }"}`)
	role := func(id string, keep bool) string {
		return fmt.Sprintf(`{"ID": %q, "Name": "r", "Policies": [{"Name": "p"}], "KeepID": %t}`, id, keep)
	}
	test.StrContains(t, root.call("PUT", "acl/role", role(id, false)).body, "cannot find role")
	test.StrContains(t, root.call("PUT", "acl/role", role("short", true)).body, "must be a UUID")
	root.ok("PUT", "acl/role", role(id, true))
	test.Eq(t, id, get[api.ACLRole](root, "acl/role/name/r").ID)

	made, expiry := time.Now().Add(-time.Hour).UTC(), time.Now().Add(1000*time.Hour).UTC()
	token := func(accessor, secret string) string {
		return fmt.Sprintf(`{"AccessorID": %q, "SecretID": %q, "Type": "client", "Roles": [{"Name": "r"}], "CreateTime": %q, "ExpirationTime": %q}`,
			accessor, secret, made.Format(time.RFC3339Nano), expiry.Format(time.RFC3339Nano))
	}
	test.StrContains(t, root.call("PUT", "acl/token", token("", "")).body, "cannot be more than")
	root.ok("PUT", "acl/token/"+accessor, token(accessor, secret))
	user := root.as(secret)
	self := get[api.ACLToken](user, "acl/token/self")
	test.Eq(t, made, self.CreateTime)
	test.Eq(t, expiry, *self.ExpirationTime)

	test.Eq(t, http.StatusForbidden, user.call("PUT", "acl/role", role(id, true)).status)
	test.Eq(t, http.StatusForbidden, user.call("PUT", "acl/token/"+accessor, token(accessor, secret)).status)
}
