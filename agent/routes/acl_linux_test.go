package routes_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

func TestEachCapabilityOpensItsOwnDoor(t *testing.T) {
	t.Parallel()
	root := startGuarded(t)
	job := func(inGroup string) string { return root.registration(jobFile("j", "", "count = 0\n"+inGroup)) }
	host := func(source string, readOnly bool) string {
		return job(fmt.Sprintf("volume \"v\" {\ntype = \"host\"\nsource = %q\nread_only = %t\n}", source, readOnly))
	}
	csi := job("volume \"v\" {\ntype = \"csi\"\nsource = \"v\"\naccess_mode = \"single-node-writer\"\nattachment_mode = \"file-system\"\n}")
	plugin := strings.Replace(job(""), `"Driver":`, `"CSIPluginConfig": {"ID": "p", "Type": "node"}, "Driver":`, 1)
	can := func(names ...string) string {
		return `namespace "def*" { capabilities = ["` + strings.Join(names, `", "`) + `"] }`
	}
	submit := can("submit-job")
	root.ok("PUT", "jobs", host("data", false))
	root.ok("PUT", "jobs", job(""))

	token := root.token("p", submit)
	for _, c := range []struct{ method, path, body, tooLittle, enough string }{
		{"PUT", "job/j/revert", `{"JobID": "j", "JobVersion": 0}`, submit, submit + `host_volume "data" { policy = "write" }`},
		{"PUT", "jobs", job(""), can("plan-job", "read-job"), can("register-job")},
		{"PUT", "jobs", host("data", true), submit + `host_volume "date" { policy = "write" }`, submit + `host_volume "d*" { policy = "read" }`},
		{"PUT", "jobs", host("data", false), submit + `host_volume "data" { policy = "read" }`, submit + `host_volume "data" { policy = "write" }`},
		{"PUT", "jobs", host("data[0]", false), submit + `host_volume "*" { policy = "write" } host_volume "data" { policy = "deny" }`, submit + `host_volume "*" { policy = "write" }`},
		{"PUT", "jobs", csi, can("submit-job", "csi-mount-volume"), can("submit-job", "csi-mount-volume") + `plugin { policy = "read" }`},
		{"PUT", "jobs", plugin, `namespace "default" { policy = "write" }`, can("submit-job", "csi-register-plugin")},
		{"GET", "volumes?type=host", "", can("csi-list-volume"), can("host-volume-read")},
		{"GET", "volumes?type=csi", "", can("host-volume-read"), can("csi-list-volume")},
		{"GET", "jobs", "", `namespace "*" { policy = "write" } namespace "default" { policy = "deny" }`, can("list-jobs")},
		{"DELETE", "job/j?purge=true", "", can("deregister-job"), can("purge-job")},
		{"PUT", "node/pools", `{"Name": "a"}`, `node_pool "b" { policy = "write" }`, `node_pool "a" { policy = "write" }`},
		{"PUT", "search", `{"Context": "nodes"}`, submit, `node { policy = "read" }`},
		{"GET", "operator/snapshot", "", `operator { policy = "read" }`, `operator { capabilities = ["snapshot-save"] }`},
		{"GET", "agent/self", "", `node { policy = "write" }`, `agent { policy = "read" }`},
	} {
		for rules, denied := range map[string]bool{c.tooLittle: true, c.enough: false} {
			root.policy("p", rules)
			got := root.as(token.SecretID).call(c.method, c.path, c.body)
			test.Eq(t, denied, got.status == http.StatusForbidden, test.Sprintf("%s %s with %s: %.200s", c.method, c.path, rules, got.body))
		}
	}

	root.policy("anonymous", can("list-jobs"))
	root.ok("PUT", "jobs", job(""))
	test.Eq(t, []string{"j"}, root.as("").ids("jobs"))
	test.Eq(t, http.StatusForbidden, root.as("not a token").call("GET", "jobs", "").status)
	test.Eq(t, http.StatusBadRequest, root.as("").call("GET", "jobs?filter=TaskGroups+is+empty", "").status, test.Sprint("list-jobs does not read jobs"))

	root.policy("p", `namespace "default" { variables {
		path "w/*" { capabilities = ["write", "list"] }
		path "r" { capabilities = ["read"] }
	} }`)
	user := root.as(token.SecretID)
	root.ok("PUT", "var/w/a", `{"Items": {"k": "hidden"}}`)
	root.ok("PUT", "var/unlisted", `{"Items": {"k": "v"}}`)
	lock := put[api.Variable](root, "var/r?lock-acquire", `{"Items": {"k": "v"}}`).Lock.ID
	conflict := user.call("PUT", "var/w/a?cas=1", `{"Items": {"k": "v"}}`)
	test.Eq(t, http.StatusConflict, conflict.status)
	test.StrNotContains(t, conflict.body, "hidden")
	test.StrNotContains(t, user.ok("GET", "var/r", "")+user.ok("GET", "vars", ""), lock)
	test.Len(t, 2, get[[]object](user, "vars"))
}

func TestTokensAreKeptAsTheyAreGiven(t *testing.T) {
	t.Parallel()
	root := startGuarded(t)
	const accessor, secret, unused = "aaaaaaaa-0000-0000-0000-000000000000", "bbbbbbbb-0000-0000-0000-000000000000", "cccccccc-0000-0000-0000-000000000000"
	upload := func(accessor, secret, more string) string {
		return fmt.Sprintf(`{"AccessorID": %q, "SecretID": %q, "Type": "management"%s}`, accessor, secret, more)
	}
	expiry := time.Now().Add(time.Hour).UTC()
	for range 2 {
		root.ok("PUT", "acl/token/"+accessor, upload(accessor, secret, `, "ExpirationTTL": "8h", "ExpirationTime": "`+expiry.Format(time.RFC3339Nano)+`"`))
	}
	self := get[api.ACLToken](root.as(secret), "acl/token/self")
	test.Eq(t, accessor, self.AccessorID)
	test.Eq(t, expiry, *self.ExpirationTime)
	test.StrNotContains(t, root.ok("GET", "acl/tokens", ""), secret)
	test.Eq(t, http.StatusBadRequest, root.call("GET", "acl/tokens?filter=SecretID+is+empty", "").status)

	for body, want := range map[string]string{
		upload(unused, secret, ""):                            "another token has",
		upload(secret, unused, ""):                            "another token has",
		upload(accessor, unused, ""):                          "cannot update the secret",
		upload(unused, unused, ""):                            "two different UUIDs",
		upload(unused, "short", ""):                           "two different UUIDs",
		upload(unused, "", ""):                                "cannot find token",
		upload("", "", `, "ExpirationTLL": "1h"`):             `unknown field "ExpirationTLL"`,
		upload("", "", `, "ExpirationTTL": "soon"`):           "invalid ExpirationTTL",
		upload("", "", `, "ExpirationTTL": 90000000000000`):   "more than 24h",
		`{"Type": "client"}`:                                  "missing policies or roles",
		`{"Type": "client", "Roles": [{"Name": "nonesuch"}]}`: "cannot find role nonesuch",
	} {
		got := root.call("PUT", "acl/token", body)
		test.Eq(t, http.StatusBadRequest, got.status, test.Sprint(body))
		test.StrContains(t, got.body, want)
		test.StrNotContains(t, got.body, secret)
	}

	once := put[api.OneTimeTokenUpsertResponse](root.as(secret), "acl/token/onetime", "").OneTimeToken.OneTimeSecretID
	exchange := fmt.Sprintf(`{"OneTimeSecretID": %q}`, once)
	test.Eq(t, http.StatusForbidden, root.as(once).call("GET", "jobs", "").status)
	test.Eq(t, secret, put[api.OneTimeTokenExchangeResponse](root.as(""), "acl/token/onetime/exchange", exchange).Token.SecretID)
	test.Eq(t, http.StatusForbidden, root.as("").call("PUT", "acl/token/onetime/exchange", exchange).status)

	brief := put[api.ACLToken](root, "acl/token", upload("", "", `, "ExpirationTTL": "1ms"`))
	root.await("the expired token to be collected", func() bool {
		root.ok("PUT", "system/gc", "")
		return root.call("GET", "acl/token/"+brief.AccessorID, "").body == "ACL token not found"
	})
	test.Len(t, 2, get[[]object](root, "acl/tokens"))
	test.StrContains(t, root.call("PUT", "acl/login", "{}").body, "does not have the route /v1/acl/login")
}

func TestExpiredTokensAreCollectedUnasked(t *testing.T) {
	t.Parallel()
	const kept = 300 * time.Millisecond
	file := filepath.Join(t.TempDir(), "agent.hcl")
	must.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `server { acl_token_gc_threshold = %q }`, kept), 0o600))
	root := startGuarded(t, "-config", file)
	create := func(ttl string) api.ACLToken {
		return put[api.ACLToken](root, "acl/token", `{"Type": "management", "ExpirationTTL": "`+ttl+`"}`)
	}
	// The leader is then asleep until this one is due, and must wake for each earlier one.
	lasting := create("1h")
	for _, brief := range []api.ACLToken{create("1ms"), create("200ms")} {
		root.await("the token to go", func() bool { return root.call("GET", "acl/token/"+brief.AccessorID, "").body == "ACL token not found" })
		test.GreaterEq(t, kept, time.Since(*brief.ExpirationTime))
	}
	test.Len(t, 2, get[[]object](root.as(lasting.SecretID), "acl/tokens"))
}
