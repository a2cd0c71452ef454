package jobspec

import (
	"bytes"
	"fmt"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"
)

// evaluator parses HCL and evaluates its expressions, variables and locals within a budget.
type evaluator struct {
	budget

	root     *hcl.EvalContext
	sources  map[string][]byte // by file name
	compiled map[hcl.Range]hclsyntax.Expression
	locals   locals
}

func newEvaluator(allowFS bool) *evaluator {
	ev := &evaluator{
		budget:   newBudget(),
		root:     &hcl.EvalContext{Variables: map[string]cty.Value{}, Functions: functions(allowFS)},
		sources:  map[string][]byte{},
		compiled: map[hcl.Range]hclsyntax.Expression{},
	}
	for name, fn := range ev.root.Functions {
		ev.root.Functions[name] = ev.bound(name, fn)
	}
	return ev
}

// eval computes an expression and records its errors. A nil ctx allows neither
// references nor functions.
func (ev *evaluator) eval(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, bool) {
	native, ok := ev.compiled[expr.Range()]
	if !ok {
		native = ev.compile(expr, ctx != nil)
		if ctx != nil { // constants are evaluated once, and their file names may repeat
			ev.compiled[expr.Range()] = native
		}
	}
	value, diags := native.Value(ctx)
	if !ev.check(diags) {
		return cty.DynamicVal, false
	}
	if !value.IsWhollyKnown() {
		ev.fail(expr.Range(), "Unknown value", "This expression has no definite value; it may pass null to a function.")
		return cty.DynamicVal, false
	}
	return value, true
}

// compile prepares an expression for evaluation. Those of HCL's JSON syntax
// are translated, so that one set of rules and limits serves both syntaxes.
func (ev *evaluator) compile(expr hcl.Expression, templates bool) hclsyntax.Expression {
	at := expr.Range()
	if native, ok := expr.(hclsyntax.Expression); ok {
		return ev.instrument(native, ev.sources[at.Filename], 0)
	}
	if elements, diags := hcl.ExprList(expr); !diags.HasErrors() {
		tuple := &hclsyntax.TupleConsExpr{SrcRange: at, OpenRange: at}
		for _, element := range elements {
			tuple.Exprs = append(tuple.Exprs, ev.compile(element, templates))
		}
		return &metered{Expression: tuple, budget: &ev.budget}
	}
	if pairs, diags := hcl.ExprMap(expr); !diags.HasErrors() {
		object := &hclsyntax.ObjectConsExpr{SrcRange: at, OpenRange: at}
		for _, pair := range pairs {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{
				KeyExpr:   ev.compile(pair.Key, templates),
				ValueExpr: ev.compile(pair.Value, templates),
			})
		}
		return &metered{Expression: object, budget: &ev.budget}
	}

	value, diags := expr.Value(nil)
	if ev.check(diags) && templates && value.Type() == cty.String {
		if template := ev.compileTemplate([]byte(value.AsString()), at); template != nil {
			return template
		}
	}
	return &metered{Expression: &hclsyntax.LiteralValueExpr{Val: value, SrcRange: at}, budget: &ev.budget}
}

func (ev *evaluator) compileTemplate(text []byte, quoted hcl.Range) hclsyntax.Expression {
	start := hcl.Pos{Line: quoted.Start.Line, Column: quoted.Start.Column + 1}
	if !ev.checkSource(hclsyntax.LexTemplate, text, quoted.Filename, start) {
		return nil
	}
	template, diags := hclsyntax.ParseTemplate(text, quoted.Filename, start)
	if !ev.check(diags) {
		return nil
	}
	return ev.instrument(template, text, 0)
}

// instrument rewrites a syntax tree in place, so that every step counts
// against the limits and unknown references become text.
func (ev *evaluator) instrument(expr hclsyntax.Expression, src []byte, depth int) hclsyntax.Expression {
	if depth > maxChain {
		ev.exceed(expr.Range(), "An expression chains more than %d operations.", maxChain)
		return &metered{Expression: expr, budget: &ev.budget}
	}
	for _, child := range children(expr) {
		if *child != nil {
			*child = ev.instrument(*child, src, depth+1)
		}
	}

	switch e := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		expr = &reference{ScopeTraversalExpr: e, evaluator: ev, text: runtimeText(src, e.SrcRange)}
	case *hclsyntax.IndexExpr:
		// Picking one element costs the same however large the collection is.
		if name, ok := e.Collection.(*metered).Expression.(*reference); ok {
			e.Collection = name
		}
		e.Collection = &indexed{Expression: e.Collection, key: e.Key.(*metered)}
	case *hclsyntax.BinaryOpExpr:
		if e.Op.Impl.Params()[0].Type == cty.Number {
			e.LHS.(*metered).number, e.RHS.(*metered).number = true, true
		}
	}
	return &metered{Expression: expr, budget: &ev.budget}
}

// children returns pointers to an expression's direct subexpressions, so that they can be replaced.
func children(expr hclsyntax.Expression) []*hclsyntax.Expression {
	type pointers = []*hclsyntax.Expression
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return pointers{&e.Expression}
	case *hclsyntax.RelativeTraversalExpr:
		return pointers{&e.Source}
	case *hclsyntax.IndexExpr:
		return pointers{&e.Collection, &e.Key}
	case *hclsyntax.SplatExpr:
		return pointers{&e.Source, &e.Each}
	case *hclsyntax.UnaryOpExpr:
		return pointers{&e.Val}
	case *hclsyntax.BinaryOpExpr:
		return pointers{&e.LHS, &e.RHS}
	case *hclsyntax.ConditionalExpr:
		return pointers{&e.Condition, &e.TrueResult, &e.FalseResult}
	case *hclsyntax.ForExpr:
		return pointers{&e.CollExpr, &e.KeyExpr, &e.ValExpr, &e.CondExpr}
	case *hclsyntax.TemplateWrapExpr:
		return pointers{&e.Wrapped}
	case *hclsyntax.TemplateJoinExpr:
		return pointers{&e.Tuple}
	case *hclsyntax.TemplateExpr:
		return pointersTo(e.Parts)
	case *hclsyntax.TupleConsExpr:
		return pointersTo(e.Exprs)
	case *hclsyntax.FunctionCallExpr:
		if e.Name == "convert" && len(e.Args) > 1 {
			return pointersTo(e.Args[:1]) // the second is a type, not a value
		}
		return pointersTo(e.Args)
	case *hclsyntax.ObjectConsExpr:
		var all pointers
		for i := range e.Items {
			all = append(all, &e.Items[i].KeyExpr, &e.Items[i].ValueExpr)
		}
		return all
	case *hclsyntax.ObjectConsKeyExpr:
		switch e.Wrapped.(type) {
		case *hclsyntax.ScopeTraversalExpr, *hclsyntax.LiteralValueExpr: // a bare key is its own name
		default:
			return pointers{&e.Wrapped}
		}
	}
	return nil
}

func pointersTo(exprs []hclsyntax.Expression) []*hclsyntax.Expression {
	pointers := make([]*hclsyntax.Expression, len(exprs))
	for i := range exprs {
		pointers[i] = &exprs[i]
	}
	return pointers
}

// metered counts an expression's result against the limits.
type metered struct {
	hclsyntax.Expression
	budget *budget
	number bool // the result is about to be used as a number
}

const (
	valuesPerStep  = 4   // evaluating takes longer than counting
	valuesPerError = 100 // building a message is slow, and try() can ask for many
	errorsPerValue = 3   // a loop fails once for each element
)

func (m *metered) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	b, at := m.budget, m.Range()
	if b.depth >= maxEvalDepth {
		b.exceed(at, "Locals and their expressions are nested more than %d levels deep.", maxEvalDepth)
	}
	if b.spend(at, valuesPerStep, 0) {
		outer := b.at
		b.at, b.depth = at, b.depth+1
		value, diags := m.Expression.Value(ctx)
		b.at, b.depth = outer, b.depth-1
		diags = diags[:min(len(diags), errorsPerValue)]
		for _, diag := range diags {
			b.spend(at, valuesPerError, len(diag.Detail))
		}
		if b.spendValue(at, value) && (!m.number || b.checkNumber(at, value)) {
			return value, diags
		}
	}
	return cty.DynamicVal, alreadyReported
}

// indexed wraps the collection of an index expression. It marks the key, which is
// evaluated next, as a number if the collection is a list.
type indexed struct {
	hclsyntax.Expression
	key *metered
}

func (i *indexed) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := i.Expression.Value(ctx)
	i.key.number = value.Type().IsListType() || value.Type().IsTupleType()
	return value, diags
}

// alreadyReported unwinds an evaluation after the report has stopped.
var alreadyReported = hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Evaluation stopped"}}

// reference is a name such as var.image or attr.kernel.name. One that the job
// file does not define stays as text, for the client to fill in.
type reference struct {
	*hclsyntax.ScopeTraversalExpr
	evaluator *evaluator
	text      string
}

func (r *reference) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	name := r.Traversal.RootName()
	inJob := false
	for scope := ctx; scope != nil; scope = scope.Parent() {
		if _, defined := scope.Variables[name]; defined {
			return r.ScopeTraversalExpr.Value(ctx)
		}
		inJob = scope == r.evaluator.root
	}
	switch {
	case !inJob:
		return r.ScopeTraversalExpr.Value(ctx)
	case name == "local": // the root scope gets it only once all locals are known
		return r.evaluator.resolveLocal(r.Traversal)
	}
	return cty.StringVal(r.text), nil
}

// runtimeText spells a reference as ${name}. Like upstream, it keeps the
// spaces of "${ name }", which matter where the text is a shell script.
func runtimeText(src []byte, at hcl.Range) string {
	start, end := at.Start.Byte, at.End.Byte
	if before := bytes.TrimRight(src[:start], " "); bytes.HasSuffix(before, []byte("${")) {
		start = len(before)
		if after := bytes.TrimLeft(src[end:], " "); bytes.HasPrefix(after, []byte("}")) {
			end = len(src) - len(after)
		}
	}
	return "${" + string(src[start:end]) + "}"
}

// decodeExpr evaluates an expression into what target points to.
func (ev *evaluator) decodeExpr(expr hcl.Expression, ctx *hcl.EvalContext, target any) bool {
	value, ok := ev.eval(expr, ctx)
	if !ok {
		return false
	}
	if err := store(value, target); err != nil {
		ev.fail(expr.Range(), "Unsuitable value", "%v", err)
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
