package section

import (
	"strings"

	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

// HasNoEffect is the warning for what upstream accepts and Drover does not honour.
const HasNoEffect = "has no effect in this version of Drover"

// NoEffectKeys declares each of the space-separated names as NoEffect.
func NoEffectKeys(names string) schema.Keys {
	declared := schema.Keys{}
	for name := range strings.FieldsSeq(names) {
		declared[name] = NoEffect
	}
	return declared
}

// NoEffect declares a key, or a whole block, that only draws a warning. It is
// silent if the value turns the feature off anyway.
func NoEffect(d *schema.Decoder, path string, values []hcltree.Node) {
	if d.Lists(path, schema.Declaration{}) {
		return
	}
	for _, n := range values {
		if !IsOff(n) {
			d.WarnAt(n.Pos, path, HasNoEffect)
			return
		}
	}
}

// IsOff reports whether n holds only "" and false.
func IsOff(n hcltree.Node) bool {
	for _, child := range n.Children {
		if !IsOff(child) {
			return false
		}
	}
	return n.Text == "" || strings.EqualFold(n.Text, "false")
}
