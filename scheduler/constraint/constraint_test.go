package constraint

import (
	"testing"

	"github.com/shoenig/test"

	"github.com/drover/drover/model"
)

func TestOperators(t *testing.T) {
	node := &model.Node{NodeFacts: model.NodeFacts{
		ID: "id", Name: "name", Datacenter: "dc", Pool: "pool",
		Attributes: map[string]string{"kernel.name": "linux"},
		Meta:       map[string]string{"list": "a, b,c", "pattern": "(", "a.b": "dotted"},
	}}
	m := NewMatcher()
	for _, c := range []struct {
		left, operator, right string
		holds                 bool
	}{
		{"${node.unique.id}", "=", "id", true},
		{"${node.unique.name}", "==", "name", true},
		{"${node.datacenter}", "is", "dc", true},
		{"${node.pool}", "=", "pool", true},
		{"linux", "=", "${attr.kernel.name}", true},
		{"${meta.a.b}", "=", "dotted", true},
		{"x${node.pool}", "=", "xpool", false},
		{"${meta.none}", "=", "${meta.other}", false},
		{"${meta.none}", "!=", "${meta.other}", false},
		{"${meta.none}", "!=", "a", true},
		{"a", "not", "a", false},
		{"${node.class}", "is_set", "", true},
		{"${meta.none}", "is_set", "", false},
		{"${meta.none}", "is_not_set", "", true},
		{"${meta.none}", "<", "1", false},
		{"9", "<", "10", true},
		{"9.5", "<", "10.1", true},
		{"9a", "<", "10a", false},
		{"9007199254740993", ">", "9007199254740992", true},
		{"2", "<=", "2.0", true},
		{"b", ">=", "c", false},
		{"linux", "regexp", "^l.n", true},
		{"darwin", "regexp", "^l.n", false},
		{"(", "regexp", "${meta.pattern}", false},
		{"1.4.2", "version", "~> 1.4, < 2", true},
		{"1.2.0-beta", "version", ">= 1.1", false},
		{"none", "version", ">= 1.1", false},
		{"1.2.0-beta", "semver", ">= 1.1.0", true},
		{"1.2.0-beta", "semver", ">= 1.1.0, >=1.2.0", false},
		{"1.2", "semver", "1.2.0", true},
		{"1.2.0", "semver", "!= 1.2.0", false},
		{"${meta.list}", "set_contains", "b, a", true},
		{"${meta.list}", "set_contains_all", "a,d", false},
		{"${meta.list}", "set_contains_any", "d,c", true},
		{"${meta.list}", "set_contains_any", "d", false},
	} {
		test.Eq(t, c.holds, m.Holds(c.left, c.operator, c.right, node), test.Sprintf("%s %s %s", c.left, c.operator, c.right))
	}
}
