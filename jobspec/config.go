package jobspec

import (
	"maps"
	"math"
	"math/big"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// decodeConfig reads a block without a schema, such as a driver's config, into
// the shape that HCL1 gave it and that drivers expect: a nested block, and an
// object written in braces, become a list of maps, with one more list and map
// for each label.
func (d *decoder) decodeConfig(b block) map[string]any {
	attrs, blocks := d.configContent(b.Body)
	config := make(map[string]any, len(attrs))
	for _, attr := range attrs {
		value, ok := d.evaluator.eval(attr.Expr, b.ctx)
		if !ok || !d.spend(attr.NameRange, 1, len(attr.Name)) {
			continue
		}
		config[attr.Name] = d.plainValue(value, attr.Expr.Range())
		if _, braces := attr.Expr.(*hclsyntax.ObjectConsExpr); braces {
			config[attr.Name] = []map[string]any{config[attr.Name].(map[string]any)}
		}
	}

	byType := d.expand(blocks, b.ctx)
	for _, name := range slices.Sorted(maps.Keys(byType)) {
		if len(byType[name]) == 0 {
			continue
		}
		if _, set := config[name]; set {
			d.warn(byType[name][0].DefRange, "this block replaces the argument %q beside it", name)
		}
		var list []map[string]any
		for _, inner := range byType[name] {
			list = append(list, d.decodeLabelledConfig(inner))
		}
		config[name] = list
	}
	return config
}

func (d *decoder) decodeLabelledConfig(b block) map[string]any {
	if len(b.Labels) > maxNesting {
		d.exceed(b.DefRange, "A block has more than %d labels.", maxNesting)
	}
	if d.stopped {
		return nil
	}
	config := d.decodeConfig(b)
	for _, label := range slices.Backward(b.Labels) {
		config = map[string]any{label: []map[string]any{config}}
	}
	return config
}

func (d *decoder) configContent(body hcl.Body) ([]*hcl.Attribute, hcl.Blocks) {
	native, ok := body.(*hclsyntax.Body)
	if !ok {
		return d.evaluator.attributes(body), nil
	}
	attrs := hcl.Attributes{}
	for name, attr := range native.Attributes {
		attrs[name] = attr.AsHCLAttribute()
	}
	var blocks hcl.Blocks
	for _, b := range native.Blocks {
		blocks = append(blocks, b.AsHCLBlock())
	}
	return inFileOrder(attrs), blocks
}

// plainValue converts to the types of encoding/json, but keeps whole numbers exact.
func (d *decoder) plainValue(value cty.Value, at hcl.Range) any {
	switch typ := value.Type(); {
	case value.IsNull():
		return nil
	case typ == cty.String:
		return value.AsString()
	case typ == cty.Bool:
		return value.True()
	case typ == cty.Number:
		if whole, accuracy := value.AsBigFloat().Int64(); accuracy == big.Exact {
			return whole
		}
		number, _ := value.AsBigFloat().Float64()
		if math.IsInf(number, 0) {
			d.fail(at, "Unsuitable value", "The number is infinite or too large.")
		}
		return number
	case typ.IsMapType() || typ.IsObjectType():
		object := map[string]any{}
		for key, element := range value.Elements() {
			object[key.AsString()] = d.plainValue(element, at)
		}
		return object
	}
	list := []any{}
	for _, element := range value.Elements() {
		list = append(list, d.plainValue(element, at))
	}
	return list
}
