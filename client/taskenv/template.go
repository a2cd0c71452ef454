package taskenv

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// Limits of a text that computes, as opposed to one that only names things.
const (
	maxTemplateBytes  = 128 << 10
	maxTemplateTokens = 2000
	maxOpenComments   = 200
	maxTemplateDepth  = 32
	maxNumberExponent = 1024 // binary
)

// functions are those that upstream has at run time.
var functions = map[string]function.Function{
	"abs": stdlib.AbsoluteFunc, "coalesce": stdlib.CoalesceFunc, "concat": stdlib.ConcatFunc,
	"hasindex": stdlib.HasIndexFunc, "int": stdlib.IntFunc, "jsondecode": jsonDecode,
	"jsonencode": stdlib.JSONEncodeFunc, "length": stdlib.LengthFunc, "lower": stdlib.LowerFunc,
	"max": stdlib.MaxFunc, "min": stdlib.MinFunc, "reverse": stdlib.ReverseFunc,
	"strlen": stdlib.StrlenFunc, "substr": stdlib.SubstrFunc, "upper": stdlib.UpperFunc,
}

var errHugeNumber = errors.New("a number is too large or too small")

// evaluate computes text as an HCL template.
func (e *Env) evaluate(text string) (string, error) {
	template, err := parseTemplate(text)
	if err != nil {
		return "", err
	}
	walk := &evaluation{env: e, scope: &hcl.EvalContext{Variables: map[string]cty.Value{}, Functions: functions}}
	if _ = hclsyntax.Walk(template, walk); walk.err != nil {
		return "", walk.err
	}
	value, problems := template.Value(walk.scope)
	if problems.HasErrors() {
		return "", errors.New(problems[0].Detail)
	}
	if value, err = convert.Convert(value, cty.String); err != nil || value.IsNull() {
		return "", err
	}
	return value.AsString(), nil
}

func parseTemplate(text string) (hclsyntax.Expression, error) {
	if len(text) > maxTemplateBytes {
		return nil, fmt.Errorf("a text with expressions has at most %d bytes", maxTemplateBytes)
	}
	// The lexer reads on to the end from each one.
	if strings.Count(text[strings.LastIndex(text, "*/")+1:], "/*") > maxOpenComments {
		return nil, fmt.Errorf(`a text with expressions has at most %d "/*" without a "*/"`, maxOpenComments)
	}
	// Counted before parsing, which recurses. The parser repeats the lexer's complaints.
	tokens, _ := hclsyntax.LexTemplate([]byte(text), "", hcl.InitialPos)
	tokens = slices.DeleteFunc(tokens, func(t hclsyntax.Token) bool { return t.Type == hclsyntax.TokenStringLit })
	if len(tokens) > maxTemplateTokens {
		return nil, fmt.Errorf("its expressions have more than %d words and symbols", maxTemplateTokens)
	}
	template, problems := hclsyntax.ParseTemplate([]byte(text), "", hcl.InitialPos)
	if problems.HasErrors() {
		return nil, fmt.Errorf("%s; if this is meant for a shell, write $NAME, or $$${...} in an HCL job file", problems[0].Summary)
	}
	return template, nil
}

// evaluation goes through a template from the inside out. It binds each name,
// and refuses a value that is too large before anything is computed from it.
type evaluation struct {
	env   *Env
	scope *hcl.EvalContext
	depth int
	bytes int
	err   error
}

func (v *evaluation) Enter(node hclsyntax.Node) hcl.Diagnostics {
	if v.depth++; v.depth > maxTemplateDepth {
		v.err = fmt.Errorf("its expressions are more than %d levels deep", maxTemplateDepth)
	}
	switch node := node.(type) {
	case *hclsyntax.ForExpr:
		v.err = errors.New(`"for" is not supported at run time`)
	case *hclsyntax.ScopeTraversalExpr:
		v.bind(node)
	}
	return nil
}

// bind makes one variable of a dotted name, since attr.a and attr.a.b may both exist.
func (v *evaluation) bind(node *hclsyntax.ScopeTraversalExpr) {
	name := node.Traversal.RootName()
	for _, step := range node.Traversal[1:] {
		switch step := step.(type) {
		case hcl.TraverseAttr:
			name += "." + step.Name
		case hcl.TraverseIndex:
			if step.Key.Type() != cty.String {
				v.err = fmt.Errorf("%s is not a list", name)
				return
			}
			name += "." + step.Key.AsString()
		}
	}
	node.Traversal = hcl.Traversal{hcl.TraverseRoot{Name: name}}
	if value, ok := v.env.configName(name); ok {
		v.scope.Variables[name] = cty.StringVal(value)
	}
}

func (v *evaluation) Exit(node hclsyntax.Node) hcl.Diagnostics {
	v.depth--
	expression, ok := node.(hclsyntax.Expression)
	if !ok || v.err != nil {
		return nil
	}
	if slices.ContainsFunc(numericOperands(expression), v.spellsHugeNumber) {
		v.err = errHugeNumber
		return nil
	}
	// An error counts only if the whole template has it: this may be a branch not taken.
	if value, problems := expression.Value(v.scope); !problems.HasErrors() {
		v.err = cty.Walk(value, v.measure)
	}
	return nil
}

func (v *evaluation) measure(_ cty.Path, value cty.Value) (bool, error) {
	v.bytes += 8
	switch {
	case !value.IsKnown() || value.IsNull():
	case value.Type() == cty.String:
		v.bytes += len(value.AsString())
	case value.Type() == cty.Number && isHuge(value):
		return false, errHugeNumber
	}
	if v.bytes > maxExpansion {
		return false, fmt.Errorf("its expressions compute more than %d bytes", maxExpansion)
	}
	return true, nil
}

// numericOperands returns the parts of expression that may turn from text into numbers.
func numericOperands(expression hclsyntax.Expression) []hclsyntax.Expression {
	switch expression := expression.(type) {
	case *hclsyntax.BinaryOpExpr:
		if expression.Op != hclsyntax.OpEqual && expression.Op != hclsyntax.OpNotEqual {
			return []hclsyntax.Expression{expression.LHS, expression.RHS}
		}
	case *hclsyntax.IndexExpr:
		return []hclsyntax.Expression{expression.Key}
	case *hclsyntax.FunctionCallExpr:
		if expression.Name == "int" {
			return expression.Args
		}
	}
	return nil
}

func (v *evaluation) spellsHugeNumber(operand hclsyntax.Expression) bool {
	value, problems := operand.Value(v.scope)
	number, err := convert.Convert(value, cty.Number)
	return !problems.HasErrors() && err == nil && number.IsKnown() && !number.IsNull() && isHuge(number)
}

func isHuge(number cty.Value) bool {
	exponent := number.AsBigFloat().MantExp(nil)
	return max(exponent, -exponent) > maxNumberExponent
}
