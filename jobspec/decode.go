package jobspec

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"
)

// decodeStruct fills the struct that target points to, following its hcl tags.
// It returns the attributes that the block sets.
func (p *parser) decodeStruct(b block, target any) hcl.Attributes {
	value := reflect.ValueOf(target).Elem()
	s := schemaOf(value.Type())
	content, diags := b.Body.Content(&s.body)
	slices.SortStableFunc(diags, func(a, b *hcl.Diagnostic) int { return cmp.Compare(a.Subject.Start.Byte, b.Subject.Start.Byte) })
	p.check(diags)
	p.spend(b.DefRange, valuesPerError*len(diags), 0)

	if s.label != nil {
		label := value.FieldByIndex(s.label)
		if label.Kind() == reflect.Pointer {
			label.Set(reflect.ValueOf(new(b.Labels[0])))
		} else {
			label.SetString(b.Labels[0])
		}
	}
	for _, attr := range inFileOrder(content.Attributes) {
		p.decodeExpr(attr.Expr, b.ctx, value.FieldByIndex(s.attributes[attr.Name]).Addr().Interface())
	}
	p.decodeChildren(b, content, value)
	return content.Attributes
}

func (p *parser) decodeChildren(b block, content *hcl.BodyContent, value reflect.Value) {
	s := schemaOf(value.Type())
	for _, inner := range content.Blocks {
		if isDynamic(inner) && s.blocks[inner.Labels[0]] == nil {
			p.fail(inner.LabelRanges[0], "Unsupported block type", "A %s block has no %q blocks.", b.Type, inner.Labels[0])
		}
	}
	byType := p.expand(content.Blocks, b.ctx)
	for _, header := range s.body.Blocks {
		blocks := byType[header.Type]
		if len(blocks) == 0 || s.blocks[header.Type] == nil {
			continue
		}
		if attr := content.Attributes[header.Type]; attr != nil {
			p.fail(blocks[0].DefRange, "Duplicate "+header.Type+" block", "It is already set as an argument at %s.", attr.NameRange)
		}
		blocks = slices.DeleteFunc(blocks, func(b block) bool { return !p.checkLabels(b, len(header.LabelNames)) })
		p.decodeBlocks(blocks, value.FieldByIndex(s.blocks[header.Type]))
	}
}

// checkLabels is for the blocks that a dynamic block makes; HCL checks the rest.
func (p *parser) checkLabels(b block, want int) bool {
	if len(b.Labels) != want {
		p.fail(b.DefRange, "Wrong number of labels", "A %s block takes %d, but \"labels\" gives %d.", b.Type, want, len(b.Labels))
	}
	return len(b.Labels) == want
}

func (p *parser) decodeBlocks(blocks []block, field reflect.Value) {
	t := field.Type()
	if t.Kind() == reflect.Pointer || blockStruct(t) == nil {
		blocks = p.atMostOne(blocks)
	}
	for _, b := range blocks {
		switch {
		case p.stopped:
			return
		case blockStruct(t) == nil:
			p.decodeMap(b, field)
		case t.Kind() == reflect.Pointer:
			field.Set(p.newBlock(b, t))
		case t.Kind() == reflect.Slice:
			field.Set(reflect.Append(field, p.newBlock(b, t.Elem())))
		default:
			if field.IsNil() {
				field.Set(reflect.MakeMap(t))
			}
			key := reflect.ValueOf(b.Labels[0])
			if field.MapIndex(key).IsValid() {
				p.warn(b.DefRange, "%s %q replaces an earlier one of that name", b.Type, b.Labels[0])
			}
			field.SetMapIndex(key, p.newBlock(b, t.Elem()))
		}
	}
}

// newBlock decodes a block as t, a struct or a pointer to one.
func (p *parser) newBlock(b block, t reflect.Type) reflect.Value {
	pointer := reflect.New(blockStruct(t))
	p.decodeBlock(b, pointer.Interface())
	if t.Kind() == reflect.Pointer {
		return pointer
	}
	return pointer.Elem()
}

// decodeMap reads a block whose keys are up to the user.
func (p *parser) decodeMap(b block, field reflect.Value) {
	if config, ok := field.Addr().Interface().(*map[string]any); ok {
		*config = p.decodeConfig(b)
		maps.DeleteFunc(*config, func(_ string, value any) bool { return value == nil })
		return
	}
	field.Set(reflect.MakeMap(field.Type()))
	for _, attr := range p.attributes(b.Body) {
		element := reflect.New(field.Type().Elem())
		if !p.spend(attr.NameRange, 1, len(attr.Name)) {
			return
		}
		p.decodeExpr(attr.Expr, b.ctx, element.Interface())
		field.SetMapIndex(reflect.ValueOf(attr.Name), element.Elem())
	}
}

// decodeExpr evaluates an expression into what target points to.
func (p *parser) decodeExpr(expr hcl.Expression, ctx *hcl.EvalContext, target any) bool {
	value, ok := p.eval(expr, ctx)
	if !ok {
		return false
	}
	if err := store(value, target); err != nil {
		p.fail(expr.Range(), "Unsuitable value", "%v", err)
		return false
	}
	return true
}

func store(value cty.Value, target any) error {
	switch target.(type) {
	case *time.Duration, **time.Duration:
		if !value.IsNull() && value.Type() == cty.String {
			duration, err := time.ParseDuration(value.AsString())
			if err != nil {
				return fmt.Errorf(`%w; write durations like "30s" or "1h30m"`, err)
			}
			value = cty.NumberIntVal(int64(duration))
		}
	}
	typ, err := gocty.ImpliedType(target)
	if err != nil {
		return err
	}
	if value, err = convert.Convert(value, typ); err != nil {
		return err
	}
	return gocty.FromCtyValue(value, target)
}
