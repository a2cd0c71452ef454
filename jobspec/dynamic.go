package jobspec

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// block is a block with the names in scope inside it.
type block struct {
	*hcl.Block
	ctx *hcl.EvalContext
}

func scoped(blocks hcl.Blocks, ctx *hcl.EvalContext) []block {
	all := make([]block, len(blocks))
	for i, b := range blocks {
		all[i] = block{b, ctx}
	}
	return all
}

func (d *decoder) atMostOne(blocks []block) []block {
	if len(blocks) < 2 {
		return blocks
	}
	d.fail(blocks[1].DefRange, "Duplicate "+blocks[1].Type+" block",
		"Only one is allowed here, and the first is at %s.", blocks[0].DefRange)
	return blocks[:1]
}

var (
	dynamicHeader = hcl.BlockHeaderSchema{Type: "dynamic", LabelNames: []string{"type"}}
	dynamicSchema = &hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "for_each", Required: true}, {Name: "iterator"}, {Name: "labels"}},
		Blocks:     []hcl.BlockHeaderSchema{{Type: "content"}},
	}
)

func isDynamic(b *hcl.Block) bool { return b.Type == dynamicHeader.Type && len(b.Labels) == 1 }

// expand replaces each dynamic block with the blocks that it makes, and groups
// the result by type. HCL's dynblock package cannot serve here: it needs a
// schema, which a driver's config lacks, and has no limits.
func (d *decoder) expand(blocks hcl.Blocks, ctx *hcl.EvalContext) map[string][]block {
	byType := map[string][]block{}
	for _, b := range blocks {
		if !d.spendBlock(b.DefRange, b.DefRange.End.Byte-b.DefRange.Start.Byte) {
			return nil
		}
		if isDynamic(b) {
			byType[b.Labels[0]] = append(byType[b.Labels[0]], d.expandDynamic(b, ctx)...)
		} else {
			byType[b.Type] = append(byType[b.Type], block{b, ctx})
		}
	}
	return byType
}

func (d *decoder) expandDynamic(b *hcl.Block, ctx *hcl.EvalContext) []block {
	spec, diags := b.Body.Content(dynamicSchema)
	if !d.check(diags) {
		return nil
	}
	content := d.atMostOne(scoped(spec.Blocks, ctx))
	if len(content) == 0 {
		d.fail(b.DefRange, "Missing content block", "A dynamic block needs one content block.")
		return nil
	}
	iterator := b.Labels[0]
	if attr := spec.Attributes["iterator"]; attr != nil {
		if iterator = hcl.ExprAsKeyword(attr.Expr); iterator == "" {
			d.fail(attr.Expr.Range(), "Invalid iterator", "The iterator is a single name, without quotes.")
			return nil
		}
	}
	collection, ok := d.forEach(spec.Attributes["for_each"].Expr, ctx)
	if !ok {
		return nil
	}

	var made []block
	for key, value := range collection.Elements() {
		inner := ctx.NewChild()
		inner.Variables = map[string]cty.Value{iterator: cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})}
		one := &hcl.Block{Type: b.Labels[0], Body: content[0].Body, DefRange: b.DefRange, TypeRange: b.LabelRanges[0]}
		if attr := spec.Attributes["labels"]; attr != nil && !d.evaluator.decodeExpr(attr.Expr, inner, &one.Labels) {
			return nil
		}
		if !d.spendBlock(b.DefRange, 0) {
			return nil
		}
		made = append(made, block{one, inner})
	}
	return made
}

func (d *decoder) forEach(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, bool) {
	collection, ok := d.evaluator.eval(expr, ctx)
	switch {
	case !ok:
	case collection.IsNull():
		d.fail(expr.Range(), "Invalid for_each value", "It must be a list, set or map, not null.")
	case !collection.CanIterateElements():
		d.fail(expr.Range(), "Invalid for_each value", "It must be a list, set or map, not a %s.", collection.Type().FriendlyName())
	default:
		return collection, true
	}
	return collection, false
}
