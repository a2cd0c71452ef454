package acl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
)

const everything = `
# a comment
namespace "web-*" {
	policy       = "read"
	capabilities = ["host-volume-register"]
	variables {
		path "app/*" { capabilities = ["read", "write"] }
	}
}
node_pool "gpu_*" { policy = "write" }
host_volume "certs" { policy = "read" }
node { policy = "read" }
agent { policy = "write" }
operator { capabilities = ["snapshot-save"] }
plugin { policy = "list" }
quota { policy = "deny" }
`

const everythingInJSON = `{
	"namespace": {"web-*": {"policy": "read", "capabilities": ["host-volume-register"],
		"variables": [{"path": [{"app/*": [{"capabilities": ["read", "write"]}]}]}]}},
	"node_pool": [{"gpu_*": {"policy": "write", "capabilities": null}}],
	"host_volume": {"certs": {"policy": "read"}},
	"node": {"policy": "read"}, "agent": [{"policy": "write"}], "operator": {"capabilities": ["snapshot-save"]},
	"plugin": {"policy": "list"}, "quota": {"policy": "deny"}
}`

var refused = map[string]string{
	``:                                     "no rules",
	`nodes { policy = "read" }`:            `unknown block "nodes"`,
	`variables { path "a" {} }`:            `unknown block "variables"`,
	`node_pool { policy = "read" }`:        "needs a name",
	`namespace "a_b" {}`:                   `invalid namespace name "a_b"`,
	`namespace "a" { policy = "list" }`:    `namespace "a": invalid policy "list": expected read, scale, write or deny`,
	`namespace "a" { polcy = "deny" }`:     `unknown key "polcy"`,
	`namespace "a" { capabilities = "x" }`: "must be a list",
	`namespace "a" { variables {} }`:       "needs a path",
	`namespace "a" { policy = ["read"] }`:  "must be a string",
	`namespace = "a"`:                      "must be a block",
	`node {}`:                              "node: it needs a policy",
	`node { capabilities = ["read"] }`:     `unknown key "capabilities"`,
	`operator { capabilities = ["read"] }`: `invalid capability "read"`,
	`node { policy = "read" } agent =`:     `end after "="`,
	`node { policy = "\777" }`:             "malformed",

	`namespace "a" { variables { path "/a" {} } }`:              "slash",
	`node { policy = "read" } node { policy = "write" }`:        "more than one node",
	`{"node": {"policy": "read"} "agent": {"policy": "deny"}}`:  "invalid JSON",
	"a = " + strings.Repeat("[", 1000):                          "nest more than 16",
	strings.Repeat("a ", 1000) + "{}":                           "nest more than 16",
	strings.Repeat(`{"a":`, 20) + "1" + strings.Repeat("}", 20): "nest more than 16",
}

func combine(t *testing.T, policies ...string) *Rules {
	t.Helper()
	var all []Rule
	for _, text := range policies {
		rules, err := Parse(text)
		must.NoError(t, err)
		all = append(all, rules...)
	}
	return Combine(all)
}

func TestEverySpellingReadsAlike(t *testing.T) {
	want := combine(t, everything)
	for _, text := range []string{everythingInJSON, "\ufeff" + everythingInJSON, "\ufeff" + strings.ReplaceAll(everything, "\n", "\r\n")} {
		test.Eq(t, fmt.Sprint(want), fmt.Sprint(combine(t, text)))
	}
	test.True(t, want.Allows(Namespace, "web-1", "host-volume-create"))
	test.False(t, want.Allows(Namespace, "web-1", "submit-job"))
	test.True(t, want.AllowsVariable("web-1", "app/a/b", false, List))
	test.False(t, want.AllowsVariable("web-1", "app/a", false, "destroy"))
	test.True(t, want.Allows(NodePool, "gpu_a", "delete"))
	test.False(t, want.Allows(HostVolume, "certs", "mount-readwrite"))
	test.True(t, want.Allows(Agent, "", Read))
	test.False(t, want.Allows(Operator, "", Read))
	test.False(t, want.Allows(Plugin, "", Read))
	test.False(t, want.AllowsSome(Quota))
}

func TestBadPoliciesSayWhy(t *testing.T) {
	for text, want := range refused {
		_, err := Parse(text)
		test.ErrorContains(t, err, want, test.Sprint(text))
	}
	_, err := Parse(everything + strings.Repeat(" ", MaxPolicyBytes))
	must.ErrorContains(t, err, "limit of 512 KiB")
}

func TestTheClosestRuleCountsAndDenyWins(t *testing.T) {
	rules := combine(t, `
		namespace "*" { policy = "write" }
		namespace "prod-*" { policy = "read" }
		namespace "prod-*-keys" { policy = "deny" }
		namespace "prod-own" { capabilities = ["submit-job"] }
		namespace "both" { policy = "write" }
		namespace "x*" { policy = "write" }
		namespace "*z" { policy = "deny" }
		node { policy = "write" }`,
		`namespace "both" { capabilities = ["deny"] }
		namespace "prod-*" { capabilities = ["read-logs"] }
		node { policy = "deny" }`)
	for name, want := range map[string][3]bool{
		"dev": {true, true, true}, "prod-web": {true, true, false}, "prod-own": {false, false, true},
		"prod-a-keys": {}, "prod-keys": {true, true, false}, "both": {}, "xyz": {},
	} {
		got := [3]bool{rules.Allows(Namespace, name, "read-job"), rules.Allows(Namespace, name, "read-logs"), rules.Allows(Namespace, name, "submit-job")}
		test.Eq(t, want, got, test.Sprint(name))
	}
	test.False(t, rules.Allows(Node, "", Read))
	test.False(t, rules.AllowsVariable("dev", "a", false, Read), test.Sprint("no shorthand covers variables"))
	test.False(t, new(Rules).Allows(Namespace, "dev"))
}

func TestAWorkloadReadsItsOwnVariablesUnlessOneIsNamed(t *testing.T) {
	rules := combine(t, `namespace "a" { variables {
		path "*" { capabilities = ["deny"] }
		path "nomad/jobs" { capabilities = ["list"] }
	} }`)
	test.True(t, rules.AllowsVariable("a", "nomad/jobs/web", true, Read))
	test.False(t, rules.AllowsVariable("a", "nomad/jobs/web", true, Write))
	test.False(t, rules.AllowsVariable("a", "nomad/jobs/web", false, Read))
	test.False(t, rules.AllowsVariable("a", "nomad/jobs", true, Read))
}

func FuzzParse(f *testing.F) {
	f.Add(everything)
	f.Add(everythingInJSON)
	for text := range refused {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := Parse(text)
		must.Eq(t, err == nil, len(rules) > 0)
		// Whatever a policy says, a deny for the same names undoes it.
		for _, rule := range rules {
			rules = append(rules, Rule{rule.Scope, rule.Name, rule.Path, []Capability{Deny}})
		}
		denied := Combine(rules)
		for _, rule := range rules {
			must.False(t, denied.AllowsSome(rule.Scope))
			must.False(t, denied.Allows(rule.Scope, rule.Name+"x"))
		}
	})
}
