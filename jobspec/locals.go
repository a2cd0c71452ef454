package jobspec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// locals are computed when first used, so that their order does not matter.
type locals struct {
	byName  map[string][]*local // a name may be defined more than once
	pending []*local            // those being computed, outermost first
}

type local struct {
	*hcl.Attribute
	value         cty.Value
	started, done bool
}

func (ev *evaluator) setLocals(blocks hcl.Blocks) {
	ev.locals.byName = map[string][]*local{}
	var all []*local
	for _, b := range blocks {
		for _, attr := range ev.attributes(b.Body) {
			earlier := ev.locals.byName[attr.Name]
			if len(earlier) > 0 {
				ev.warn(attr.NameRange, "local.%s replaces the one at %s", attr.Name, earlier[len(earlier)-1].NameRange)
			}
			l := &local{Attribute: attr}
			ev.locals.byName[attr.Name] = append(earlier, l)
			all = append(all, l)
		}
	}

	values := map[string]cty.Value{}
	for _, l := range all {
		values[l.Name] = ev.localValue(l)
	}
	ev.root.Variables["local"] = cty.ObjectVal(values)
}

func (ev *evaluator) localValue(l *local) cty.Value {
	if l.done {
		return l.value
	}
	if l.started {
		var names []string
		for _, link := range ev.locals.pending[slices.Index(ev.locals.pending, l):] {
			names = append(names, "local."+link.Name)
		}
		ev.stop(l.NameRange, "Cycle in locals", "%s -> local.%s.", strings.Join(names, " -> "), l.Name)
		return cty.DynamicVal
	}

	l.started = true
	ev.locals.pending = append(ev.locals.pending, l)
	value, ok := ev.eval(l.Expr, ev.root)
	ev.locals.pending = ev.locals.pending[:len(ev.locals.pending)-1]
	// The locals that use this one would only repeat its error.
	ev.stopped = ev.stopped || !ok
	l.value, l.done = value, true
	return value
}

// resolveLocal evaluates a reference from one local to others.
func (ev *evaluator) resolveLocal(traversal hcl.Traversal) (cty.Value, hcl.Diagnostics) {
	values := map[string]cty.Value{}
	if name, ok := secondName(traversal); ok {
		if l := ev.locals.visible(name); l != nil {
			values[name] = ev.localValue(l)
		}
	} else {
		for _, name := range slices.Sorted(maps.Keys(ev.locals.byName)) {
			if l := ev.locals.visible(name); l.done || !l.started {
				values[name] = ev.localValue(l)
			}
		}
	}
	return traversal.TraverseAbs(&hcl.EvalContext{Variables: map[string]cty.Value{"local": cty.ObjectVal(values)}})
}

// visible resolves a name for the local being computed. Of its definitions, that is
// the last one above it, or else the first.
func (ls *locals) visible(name string) *local {
	definitions := ls.byName[name]
	if len(definitions) == 0 {
		return nil
	}
	here := ls.pending[len(ls.pending)-1].Range.Start.Byte
	above, _ := slices.BinarySearchFunc(definitions, here, func(l *local, offset int) int {
		return cmp.Compare(l.Range.Start.Byte, offset)
	})
	return definitions[max(above-1, 0)]
}

// secondName returns the b of a.b or a["b"].
func secondName(traversal hcl.Traversal) (string, bool) {
	if len(traversal) > 1 {
		switch step := traversal[1].(type) {
		case hcl.TraverseAttr:
			return step.Name, true
		case hcl.TraverseIndex:
			if step.Key.Type() == cty.String {
				return step.Key.AsString(), true
			}
		}
	}
	return "", false
}

// attributes returns, in file order, the attributes of a body that must not hold blocks.
func (ev *evaluator) attributes(body hcl.Body) []*hcl.Attribute {
	attrs, diags := body.JustAttributes()
	ev.check(diags)
	return inFileOrder(attrs)
}

func inFileOrder(attrs hcl.Attributes) []*hcl.Attribute {
	return slices.SortedFunc(maps.Values(attrs), func(a, b *hcl.Attribute) int {
		return cmp.Compare(a.Range.Start.Byte, b.Range.Start.Byte)
	})
}
