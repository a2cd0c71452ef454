package jobspec

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"go.yaml.in/yaml/v3"

	"github.com/drover/drover/internal/measure"
)

const (
	maxBcryptCost       = 14
	valuesPerBcryptStep = 100
	valuesPerRSAKey     = 10000
)

// guards pay, before the call, for functions whose work or result can be far
// larger than their arguments. An argument is never unknown here, and null
// only where the function allows it.
var guards = map[string]func(p *parser, args []cty.Value){
	"bcrypt":        (*parser).guardBcrypt,
	"csvdecode":     (*parser).guardCSV,
	"distinct":      (*parser).guardDistinct,
	"format":        (*parser).guardFormat,
	"formatlist":    (*parser).guardFormat,
	"indent":        (*parser).guardIndent,
	"join":          (*parser).guardJoin,
	"jsondecode":    (*parser).guardJSON,
	"parseint":      (*parser).guardParseInt,
	"regex_replace": (*parser).guardRegexReplace,
	"replace":       (*parser).guardReplace,
	"rsadecrypt":    func(p *parser, _ []cty.Value) { p.spend(p.at, valuesPerRSAKey, 0) },
	"setproduct":    (*parser).guardSetProduct,
	"split":         (*parser).guardSplit,
	"trim":          (*parser).guardTrim,
	"yamldecode":    (*parser).guardYAML,
}

func (p *parser) guardFunctions() {
	for name, fn := range p.root.Functions {
		if guard := guards[name]; guard != nil || takesNumbers(fn) {
			p.root.Functions[name] = p.guarded(fn, guard)
		}
	}
}

func takesNumbers(fn function.Function) bool {
	for _, param := range fn.Params() {
		if param.Type == cty.Number {
			return true
		}
	}
	return fn.VarParam() != nil && fn.VarParam().Type == cty.Number
}

func (p *parser) guarded(fn function.Function, guard func(*parser, []cty.Value)) function.Function {
	return function.New(&function.Spec{
		Params:   fn.Params(),
		VarParam: fn.VarParam(),
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			for _, arg := range args {
				if !arg.IsWhollyKnown() {
					return cty.DynamicVal, nil
				}
				if arg.Type() == cty.Number { // it may have been a string until now
					p.checkNumber(p.at, arg)
				}
			}
			if guard != nil && !p.stopped {
				guard(p, args)
			}
			if p.stopped {
				return cty.NilVal, alreadyReported
			}
			return fn.Call(args)
		},
	})
}

// product multiplies sizes, and stops growing past every limit.
func product(factors ...int) int {
	result := 1.0
	for _, factor := range factors {
		result = min(result*float64(max(factor, 0)), 2*maxTextBytes)
	}
	return int(result)
}

func asInt(number cty.Value) int {
	n, _ := number.AsBigFloat().Int64()
	return int(min(max(n, 0), 2*maxTextBytes))
}

func length(value cty.Value) int {
	if value.IsNull() || !value.CanIterateElements() {
		return 1
	}
	return value.LengthInt()
}

func (p *parser) guardBcrypt(args []cty.Value) {
	cost := 10
	if len(args) > 1 {
		cost = max(asInt(args[1]), cost)
	}
	if cost > maxBcryptCost {
		p.exceed(p.at, "The cost of bcrypt is at most %d.", maxBcryptCost)
		return
	}
	p.spend(p.at, valuesPerBcryptStep<<cost, 0)
}

func (p *parser) guardCSV(args []cty.Value) {
	text := args[0].AsString()
	p.spend(p.at, strings.Count(text, ",")+strings.Count(text, "\n"), 0)
}

// guardDistinct pays for comparing every pair.
func (p *parser) guardDistinct(args []cty.Value) {
	p.spend(p.at, product(length(args[0]), length(args[0]))/2, 0)
}

var formatVerb = regexp.MustCompile(`%[-+# 0]*(\d*)(?:\.(\d*))?(?:\[(\d+)\])?(.)`)

func (p *parser) guardFormat(args []cty.Value) {
	format, values := args[0].AsString(), args[1:]
	if !p.checkLength(p.at, strings.Count(format, "%")) {
		return
	}
	rounds := 1 // formatlist makes one for each element
	for _, value := range values {
		if typ := value.Type(); typ.IsListType() || typ.IsTupleType() || typ.IsSetType() {
			rounds = max(rounds, length(value))
		}
	}
	p.spend(p.at, 0, product(rounds, len(format)))

	next := 0
	for _, verb := range formatVerb.FindAllStringSubmatch(format, -1) {
		if verb[4] == "%" {
			continue
		}
		// Atoi gives 0 for no digits and the largest int for too many.
		width, _ := strconv.Atoi(verb[1])
		precision, _ := strconv.Atoi(verb[2])
		if index, _ := strconv.Atoi(verb[3]); index > 0 {
			next = index - 1
		}
		if !p.spend(p.at, 0, product(rounds, max(width, precision))) || next >= len(values) {
			return
		}
		p.guardFormatted(values[next], rounds, !strings.Contains("vsqt", verb[4]))
		next++
	}
}

func (p *parser) guardFormatted(value cty.Value, rounds int, asNumber bool) {
	before := p.textBytes
	p.spendValue(p.at, value)
	if value.IsNull() {
		return
	}
	if value.Type().IsPrimitiveType() || value.Type().IsMapType() || value.Type().IsObjectType() {
		p.spend(p.at, rounds, product(rounds-1, p.textBytes-before))
	}
	if asNumber {
		_ = cty.Walk(value, func(_ cty.Path, part cty.Value) (bool, error) { return p.checkNumber(p.at, part), nil })
	}
}

func (p *parser) guardIndent(args []cty.Value) {
	p.spend(p.at, 0, product(asInt(args[0]), strings.Count(args[1].AsString(), "\n")+1))
}

func (p *parser) guardJoin(args []cty.Value) {
	for _, list := range args[1:] {
		p.spend(p.at, 0, product(len(args[0].AsString()), length(list)))
	}
}

func (p *parser) guardJSON(args []cty.Value) {
	text := args[0].AsString()
	if jsonExcess([]byte(text)) >= 0 {
		p.exceed(p.at, "%v", errJSONExcess)
	}
	p.spend(p.at, strings.Count(text, ","), 0)
}

func (p *parser) guardParseInt(args []cty.Value) {
	if args[0].Type() == cty.String && len(args[0].AsString()) > maxNumberDigits {
		p.exceed(p.at, "A number has more than %d digits.", maxNumberDigits)
	}
}

func (p *parser) guardReplace(args []cty.Value) {
	p.spend(p.at, 0, product(strings.Count(args[0].AsString(), args[1].AsString()), len(args[2].AsString())))
}

func (p *parser) guardRegexReplace(args []cty.Value) {
	text, pattern, replacement := args[0].AsString(), args[1].AsString(), args[2].AsString()
	size, _ := measure.Pattern(pattern)
	if size > measure.MaxPatternSize {
		p.exceed(p.at, "A regular expression is larger than %d, with its repeats written out.", measure.MaxPatternSize)
	}
	// Matching takes up to the product of the two sizes, in very small steps.
	if !p.spend(p.at, product(len(text)/100+1, size), 0) {
		return
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return // the function reports it
	}
	matches := 0
	unmatched := re.ReplaceAllStringFunc(text, func(string) string { matches++; return "" })
	p.spend(p.at, 0, product(matches, len(replacement))+product(strings.Count(replacement, "$"), len(text)-len(unmatched)))
}

func (p *parser) guardSetProduct(args []cty.Value) {
	elements := 1
	for _, arg := range args {
		elements = product(elements, length(arg))
	}
	if p.checkLength(p.at, elements) {
		p.spend(p.at, product(elements, len(args)), 0)
	}
}

func (p *parser) guardSplit(args []cty.Value) {
	p.checkLength(p.at, strings.Count(args[1].AsString(), args[0].AsString()))
}

// guardTrim pays for looking each character up in the other text.
func (p *parser) guardTrim(args []cty.Value) {
	p.spend(p.at, product(len(args[0].AsString())/100+1, len(args[1].AsString())/10), 0)
}

// guardYAML pays for the document with its aliases written out.
func (p *parser) guardYAML(args []cty.Value) {
	if args[0].IsNull() {
		return
	}
	var document yaml.Node
	err := yaml.NewDecoder(strings.NewReader(args[0].AsString())).Decode(&document)
	switch {
	case err == nil:
		p.spendYAML(&document, 0)
	case errors.Is(err, io.EOF):
	case strings.Contains(args[0].AsString(), "*") || strings.Contains(err.Error(), "max depth"):
		// Its size is unknown, so the function's own parser may not try it.
		p.stop(p.at, "Invalid YAML", "%v.", err)
	}
}

func (p *parser) spendYAML(node *yaml.Node, depth int) bool {
	if depth > maxNesting {
		p.exceed(p.at, "A value is nested more than %d levels deep.", maxNesting)
	}
	if !p.spend(p.at, 1, len(node.Value)) {
		return false
	}
	if node.Alias != nil {
		return p.spendYAML(node.Alias, depth+1)
	}
	for _, child := range node.Content {
		if !p.spendYAML(child, depth+1) {
			return false
		}
	}
	return true
}
