package jobspec

import (
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/nomad/api"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// variable is a declared input variable.
type variable struct {
	name        string
	declared    hcl.Range
	typ         cty.Type // declared, or that of the default; NilType with neither
	validations hcl.Blocks

	value cty.Value // NilVal while unset
	from  hcl.Range
}

var (
	variableSchema = &hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "description"}, {Name: "type"}, {Name: "default"}},
		Blocks:     []hcl.BlockHeaderSchema{{Type: "validation"}},
	}
	validationSchema = &hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "condition", Required: true}, {Name: "error_message", Required: true}},
	}
)

// setVariables defines "var", and notes in submission where its values came from.
func (ev *evaluator) setVariables(blocks hcl.Blocks, opts Options, submission *api.JobSubmission) {
	variables := ev.declareVariables(blocks)
	if ev.failed() {
		return
	}
	if ev.applyInputs(variables, opts, submission); ev.failed() {
		return
	}

	values := map[string]cty.Value{}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		v := variables[name]
		if v.value == cty.NilVal {
			ev.fail(v.declared, "Unset variable "+strconv.Quote(name),
				"Give it a default, or set it with -var, -var-file or %s%s.", envPrefix, name)
			continue
		}
		for _, rule := range v.validations {
			ev.validate(v, rule)
		}
		values[name] = v.value
	}
	ev.root.Variables["var"] = cty.ObjectVal(values)
}

func (ev *evaluator) declareVariables(blocks hcl.Blocks) map[string]*variable {
	variables := map[string]*variable{}
	declare := func(name string, at hcl.Range) *variable {
		if earlier := variables[name]; earlier != nil {
			ev.fail(at, "Duplicate variable", "The variable %q is already declared at %s.", name, earlier.declared)
		}
		if !hclsyntax.ValidIdentifier(name) {
			ev.fail(at, "Invalid variable name", "Use only letters, digits, _ and -, and start with a letter or _.")
		}
		variables[name] = &variable{name: name, declared: at}
		return variables[name]
	}
	for _, b := range blocks {
		switch b.Type {
		case "variable":
			ev.decodeVariable(declare(b.Labels[0], b.LabelRanges[0]), b.Body)
		case "variables":
			for _, attr := range ev.attributes(b.Body) {
				ev.setDefault(declare(attr.Name, attr.NameRange), attr.Expr)
			}
		}
	}
	return variables
}

func (ev *evaluator) decodeVariable(v *variable, body hcl.Body) {
	content, diags := body.Content(variableSchema)
	if !ev.check(diags) {
		return
	}
	v.validations = content.Blocks
	if attr := content.Attributes["description"]; attr != nil {
		ev.decodeExpr(attr.Expr, nil, new(string))
	}
	if attr := content.Attributes["type"]; attr != nil {
		if v.typ = ev.decodeType(attr.Expr); v.typ == cty.NilType {
			return
		}
	}
	if attr := content.Attributes["default"]; attr != nil {
		ev.setDefault(v, attr.Expr)
	}
}

func (ev *evaluator) decodeType(expr hcl.Expression) cty.Type {
	if _, native := expr.(hclsyntax.Expression); !native {
		// The JSON syntax has the type in a string, which typeexpr parses.
		var text string
		at := expr.Range()
		if !ev.decodeExpr(expr, nil, &text) || !ev.checkSource(hclsyntax.LexExpression, []byte(text), at.Filename, at.Start) {
			return cty.NilType
		}
	}
	typ, diags := typeexpr.Type(expr)
	if !ev.check(diags) {
		return cty.NilType
	}
	return typ
}

func (ev *evaluator) setDefault(v *variable, expr hcl.Expression) {
	value, ok := ev.eval(expr, nil)
	if !ok {
		return
	}
	if v.typ == cty.NilType {
		v.typ = value.Type()
	}
	ev.assign(v, value, expr.Range())
}

func (ev *evaluator) assign(v *variable, value cty.Value, from hcl.Range) {
	if v.typ != cty.NilType {
		converted, err := convert.Convert(value, v.typ)
		if err != nil {
			ev.fail(from, "Invalid value for variable "+strconv.Quote(v.name), "Its type is %s: %v.", typeexpr.TypeString(v.typ), err)
			return
		}
		if v.typ.IsObjectType() && value.Type().IsObjectType() {
			for _, name := range slices.Sorted(maps.Keys(value.Type().AttributeTypes())) {
				if !v.typ.HasAttribute(name) {
					ev.warn(from, "the type of var.%s has no attribute %q, so it is ignored", v.name, name)
				}
			}
		}
		value = converted
	}
	if ev.spendValue(from, value) {
		v.value, v.from = value, from
	}
}

func (ev *evaluator) validate(v *variable, rule *hcl.Block) {
	content, diags := rule.Body.Content(validationSchema)
	if !ev.check(diags) {
		return
	}
	ctx := &hcl.EvalContext{
		Variables: map[string]cty.Value{"var": cty.ObjectVal(map[string]cty.Value{v.name: v.value})},
		Functions: ev.root.Functions,
	}
	var valid bool
	var message string
	if ev.decodeExpr(content.Attributes["condition"].Expr, ctx, &valid) &&
		ev.decodeExpr(content.Attributes["error_message"].Expr, ctx, &message) && !valid {
		ev.fail(v.from, "Invalid value for variable "+strconv.Quote(v.name), "%s (rule at %s)", message, rule.DefRange)
	}
}
