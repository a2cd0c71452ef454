package jobspec

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/hcl/v2"
)

// decoder turns the blocks of a job into api structs.
type decoder struct {
	*budget   // the evaluator's
	evaluator *evaluator
}

// decodeStruct fills the struct that target points to, following its hcl tags.
// It returns the attributes that the block sets.
func (d *decoder) decodeStruct(b block, target any) hcl.Attributes {
	value := reflect.ValueOf(target).Elem()
	s := schemaOf(value.Type())
	content, diags := b.Body.Content(&s.body)
	slices.SortStableFunc(diags, func(a, b *hcl.Diagnostic) int { return cmp.Compare(a.Subject.Start.Byte, b.Subject.Start.Byte) })
	d.check(diags)
	d.spend(b.DefRange, valuesPerError*len(diags), 0)

	if s.label != nil {
		label := value.FieldByIndex(s.label)
		if label.Kind() == reflect.Pointer {
			label.Set(reflect.ValueOf(new(b.Labels[0])))
		} else {
			label.SetString(b.Labels[0])
		}
	}
	for _, attr := range inFileOrder(content.Attributes) {
		d.evaluator.decodeExpr(attr.Expr, b.ctx, value.FieldByIndex(s.attributes[attr.Name]).Addr().Interface())
	}
	d.decodeChildren(b, content, value)
	return content.Attributes
}

func (d *decoder) decodeChildren(b block, content *hcl.BodyContent, value reflect.Value) {
	s := schemaOf(value.Type())
	for _, inner := range content.Blocks {
		if isDynamic(inner) && s.blocks[inner.Labels[0]] == nil {
			d.fail(inner.LabelRanges[0], "Unsupported block type", "A %s block has no %q blocks.", b.Type, inner.Labels[0])
		}
	}
	byType := d.expand(content.Blocks, b.ctx)
	for _, header := range s.body.Blocks {
		blocks := byType[header.Type]
		if len(blocks) == 0 || s.blocks[header.Type] == nil {
			continue
		}
		if attr := content.Attributes[header.Type]; attr != nil {
			d.fail(blocks[0].DefRange, "Duplicate "+header.Type+" block", "It is already set as an argument at %s.", attr.NameRange)
		}
		blocks = slices.DeleteFunc(blocks, func(b block) bool { return !d.checkLabels(b, len(header.LabelNames)) })
		d.decodeBlocks(blocks, value.FieldByIndex(s.blocks[header.Type]))
	}
}

// checkLabels checks the blocks that a dynamic block makes. HCL checks all others.
func (d *decoder) checkLabels(b block, want int) bool {
	if len(b.Labels) != want {
		d.fail(b.DefRange, "Wrong number of labels", "A %s block takes %d, but \"labels\" gives %d.", b.Type, want, len(b.Labels))
	}
	return len(b.Labels) == want
}

func (d *decoder) decodeBlocks(blocks []block, field reflect.Value) {
	t := field.Type()
	if t.Kind() == reflect.Pointer || blockStruct(t) == nil {
		blocks = d.atMostOne(blocks)
	}
	for _, b := range blocks {
		switch {
		case d.stopped:
			return
		case blockStruct(t) == nil:
			d.decodeMap(b, field)
		case t.Kind() == reflect.Pointer:
			field.Set(d.newBlock(b, t))
		case t.Kind() == reflect.Slice:
			field.Set(reflect.Append(field, d.newBlock(b, t.Elem())))
		default:
			if field.IsNil() {
				field.Set(reflect.MakeMap(t))
			}
			key := reflect.ValueOf(b.Labels[0])
			if field.MapIndex(key).IsValid() {
				d.warn(b.DefRange, "%s %q replaces an earlier one of that name", b.Type, b.Labels[0])
			}
			field.SetMapIndex(key, d.newBlock(b, t.Elem()))
		}
	}
}

// newBlock decodes a block as t, a struct or a pointer to one.
func (d *decoder) newBlock(b block, t reflect.Type) reflect.Value {
	pointer := reflect.New(blockStruct(t))
	d.decodeBlock(b, pointer.Interface())
	if t.Kind() == reflect.Pointer {
		return pointer
	}
	return pointer.Elem()
}

// decodeMap reads a block whose keys are up to the user.
func (d *decoder) decodeMap(b block, field reflect.Value) {
	if config, ok := field.Addr().Interface().(*map[string]any); ok {
		*config = d.decodeConfig(b)
		maps.DeleteFunc(*config, func(_ string, value any) bool { return value == nil })
		return
	}
	field.Set(reflect.MakeMap(field.Type()))
	for _, attr := range d.evaluator.attributes(b.Body) {
		element := reflect.New(field.Type().Elem())
		if !d.spend(attr.NameRange, 1, len(attr.Name)) {
			return
		}
		d.evaluator.decodeExpr(attr.Expr, b.ctx, element.Interface())
		field.SetMapIndex(reflect.ValueOf(attr.Name), element.Elem())
	}
}
