package jobspec

import (
	"bytes"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// eval computes an expression and records its errors. A nil ctx allows neither
// references nor functions.
func (p *parser) eval(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, bool) {
	native, ok := p.compiled[expr.Range()]
	if !ok {
		native = p.compile(expr, ctx != nil)
		if ctx != nil { // constants are evaluated once, and their file names may repeat
			p.compiled[expr.Range()] = native
		}
	}
	value, diags := native.Value(ctx)
	if !p.check(diags) {
		return cty.DynamicVal, false
	}
	if !value.IsWhollyKnown() {
		p.fail(expr.Range(), "Unknown value", "This expression has no definite value; it may pass null to a function.")
		return cty.DynamicVal, false
	}
	return value, true
}

// compile prepares an expression for evaluation. Those of HCL's JSON syntax
// are translated, so that one set of rules and limits serves both syntaxes.
func (p *parser) compile(expr hcl.Expression, templates bool) hclsyntax.Expression {
	at := expr.Range()
	if native, ok := expr.(hclsyntax.Expression); ok {
		return p.instrument(native, p.sources[at.Filename], 0)
	}
	if elements, diags := hcl.ExprList(expr); !diags.HasErrors() {
		tuple := &hclsyntax.TupleConsExpr{SrcRange: at, OpenRange: at}
		for _, element := range elements {
			tuple.Exprs = append(tuple.Exprs, p.compile(element, templates))
		}
		return &metered{Expression: tuple, parser: p}
	}
	if pairs, diags := hcl.ExprMap(expr); !diags.HasErrors() {
		object := &hclsyntax.ObjectConsExpr{SrcRange: at, OpenRange: at}
		for _, pair := range pairs {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{
				KeyExpr:   p.compile(pair.Key, templates),
				ValueExpr: p.compile(pair.Value, templates),
			})
		}
		return &metered{Expression: object, parser: p}
	}

	value, diags := expr.Value(nil)
	if p.check(diags) && templates && value.Type() == cty.String {
		if template := p.compileTemplate([]byte(value.AsString()), at); template != nil {
			return template
		}
	}
	return &metered{Expression: &hclsyntax.LiteralValueExpr{Val: value, SrcRange: at}, parser: p}
}

func (p *parser) compileTemplate(text []byte, quoted hcl.Range) hclsyntax.Expression {
	start := hcl.Pos{Line: quoted.Start.Line, Column: quoted.Start.Column + 1}
	if !p.checkSource(hclsyntax.LexTemplate, text, quoted.Filename, start) {
		return nil
	}
	template, diags := hclsyntax.ParseTemplate(text, quoted.Filename, start)
	if !p.check(diags) {
		return nil
	}
	return p.instrument(template, text, 0)
}

// instrument rewrites a syntax tree in place, so that every step counts
// against the limits and unknown references become text.
func (p *parser) instrument(expr hclsyntax.Expression, src []byte, depth int) hclsyntax.Expression {
	if depth > maxChain {
		p.exceed(expr.Range(), "An expression chains more than %d operations.", maxChain)
		return &metered{Expression: expr, parser: p}
	}
	for _, child := range children(expr) {
		if *child != nil {
			*child = p.instrument(*child, src, depth+1)
		}
	}

	switch e := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		expr = &reference{ScopeTraversalExpr: e, parser: p, text: runtimeText(src, e.SrcRange)}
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
	return &metered{Expression: expr, parser: p}
}

// children lists the places of an expression's direct subexpressions.
func children(expr hclsyntax.Expression) []*hclsyntax.Expression {
	type places = []*hclsyntax.Expression
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return places{&e.Expression}
	case *hclsyntax.RelativeTraversalExpr:
		return places{&e.Source}
	case *hclsyntax.IndexExpr:
		return places{&e.Collection, &e.Key}
	case *hclsyntax.SplatExpr:
		return places{&e.Source, &e.Each}
	case *hclsyntax.UnaryOpExpr:
		return places{&e.Val}
	case *hclsyntax.BinaryOpExpr:
		return places{&e.LHS, &e.RHS}
	case *hclsyntax.ConditionalExpr:
		return places{&e.Condition, &e.TrueResult, &e.FalseResult}
	case *hclsyntax.ForExpr:
		return places{&e.CollExpr, &e.KeyExpr, &e.ValExpr, &e.CondExpr}
	case *hclsyntax.TemplateWrapExpr:
		return places{&e.Wrapped}
	case *hclsyntax.TemplateJoinExpr:
		return places{&e.Tuple}
	case *hclsyntax.TemplateExpr:
		return placesOf(e.Parts)
	case *hclsyntax.TupleConsExpr:
		return placesOf(e.Exprs)
	case *hclsyntax.FunctionCallExpr:
		if e.Name == "convert" && len(e.Args) > 1 {
			return placesOf(e.Args[:1]) // the second is a type, not a value
		}
		return placesOf(e.Args)
	case *hclsyntax.ObjectConsExpr:
		var all places
		for i := range e.Items {
			all = append(all, &e.Items[i].KeyExpr, &e.Items[i].ValueExpr)
		}
		return all
	case *hclsyntax.ObjectConsKeyExpr:
		switch e.Wrapped.(type) {
		case *hclsyntax.ScopeTraversalExpr, *hclsyntax.LiteralValueExpr: // a bare key is its own name
		default:
			return places{&e.Wrapped}
		}
	}
	return nil
}

func placesOf(exprs []hclsyntax.Expression) []*hclsyntax.Expression {
	places := make([]*hclsyntax.Expression, len(exprs))
	for i := range exprs {
		places[i] = &exprs[i]
	}
	return places
}

// metered counts an expression's result against the limits.
type metered struct {
	hclsyntax.Expression
	parser *parser
	number bool // the result is about to be used as a number
}

const (
	valuesPerStep  = 4   // evaluating takes longer than counting
	valuesPerError = 100 // building a message is slow, and try() can ask for many
	errorsPerValue = 3   // a loop fails once for each element
)

func (m *metered) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	p, at := m.parser, m.Range()
	if p.depth >= maxEvalDepth {
		p.exceed(at, "Locals and their expressions are nested more than %d levels deep.", maxEvalDepth)
	}
	if p.spend(at, valuesPerStep, 0) {
		outer := p.at
		p.at, p.depth = at, p.depth+1
		value, diags := m.Expression.Value(ctx)
		p.at, p.depth = outer, p.depth-1
		diags = diags[:min(len(diags), errorsPerValue)]
		for _, diag := range diags {
			p.spend(at, valuesPerError, len(diag.Detail))
		}
		if p.spendValue(at, value) && (!m.number || p.checkNumber(at, value)) {
			return value, diags
		}
	}
	return cty.DynamicVal, alreadyReported
}

// indexed tells a key, which is evaluated next, whether it is used as a number.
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
	parser *parser
	text   string
}

func (r *reference) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	name := r.Traversal.RootName()
	inJob := false
	for scope := ctx; scope != nil; scope = scope.Parent() {
		if _, defined := scope.Variables[name]; defined {
			return r.ScopeTraversalExpr.Value(ctx)
		}
		inJob = scope == r.parser.root
	}
	switch {
	case !inJob:
		return r.ScopeTraversalExpr.Value(ctx)
	case name == "local": // the root scope gets it only once all locals are known
		return r.parser.resolveLocal(r.Traversal)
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
