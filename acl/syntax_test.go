package acl

import (
	"testing"

	"github.com/shoenig/test"
)

// Other servers parse a stored policy too, so the allowances that
// hcltree.ParseFile makes for files must not reach policies.
func TestPoliciesAreParsedMoreStrictlyThanFiles(t *testing.T) {
	for text, want := range map[string]string{
		`{"node": {"policy": "read",}}`:               "invalid JSON",
		`{"node": {"policy": "read"}, "nodes": null}`: `unknown block "nodes"`,
		"# comment\rnode { policy = \"read\" }":       "the policy has no rules",
		"\ufeff\ufeffnode { policy = \"read\" }":      "illegal char",
	} {
		_, err := Parse(text)
		test.ErrorContains(t, err, want)
	}
}
