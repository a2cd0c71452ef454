package acl

import (
	"fmt"
	"testing"

	"github.com/shoenig/test"
)

func TestANamespaceBlockWithoutALabelIsForDefault(t *testing.T) {
	const variables = `variables { path "a" { capabilities = ["read"] } }`
	for unlabeled, labeled := range map[string]string{
		`namespace { policy = "read" }`:                       `namespace "default" { policy = "read" }`,
		`namespace { capabilities = ["read-job"] }`:           `namespace "default" { capabilities = ["read-job"] }`,
		`{"namespace": [{"policy": "read"}]}`:                 `namespace "default" { policy = "read" }`,
		"namespace { " + variables + " }":                     `namespace "default" { ` + variables + " }",
		`namespace "a" {} namespace { policy = "deny" }`:      `namespace "a" {} namespace "default" { policy = "deny" }`,
		`namespace { policy = "read" } namespace "policy" {}`: `namespace "default" { policy = "read" } namespace "policy" {}`,
	} {
		test.Eq(t, fmt.Sprint(combine(t, labeled)), fmt.Sprint(combine(t, unlabeled)))
		test.True(t, HasUnlabeledNamespace(unlabeled))
		test.False(t, HasUnlabeledNamespace(labeled))
	}
	named := combine(t, `namespace "variables" { policy = "read" }`)
	test.True(t, named.Allows(Namespace, "variables"))
	test.False(t, named.Allows(Namespace, "default"))
}
