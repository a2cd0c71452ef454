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

// guards charge the budget, before the call, for functions whose work or result can be far
// larger than their arguments. An argument is never unknown here, and null
// only where the function allows it.
var guards = map[string]func(b *budget, args []cty.Value){
	"bcrypt":        guardBcrypt,
	"csvdecode":     guardCSV,
	"distinct":      guardDistinct,
	"format":        guardFormat,
	"formatlist":    guardFormat,
	"indent":        guardIndent,
	"join":          guardJoin,
	"jsondecode":    guardJSON,
	"parseint":      guardParseInt,
	"regex_replace": guardRegexReplace,
	"replace":       guardReplace,
	"rsadecrypt":    func(b *budget, _ []cty.Value) { b.spend(b.at, valuesPerRSAKey, 0) },
	"setproduct":    guardSetProduct,
	"split":         guardSplit,
	"trim":          guardTrim,
	"yamldecode":    guardYAML,
}

// guardFunctions wraps, in place, the functions that have a guard or take numbers.
func guardFunctions(b *budget, functions map[string]function.Function) {
	for name, fn := range functions {
		if guard := guards[name]; guard != nil || takesNumbers(fn) {
			functions[name] = guarded(b, fn, guard)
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

func guarded(b *budget, fn function.Function, guard func(*budget, []cty.Value)) function.Function {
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
					b.checkNumber(b.at, arg)
				}
			}
			if guard != nil && !b.stopped {
				guard(b, args)
			}
			if b.stopped {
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

func guardBcrypt(b *budget, args []cty.Value) {
	cost := 10
	if len(args) > 1 {
		cost = max(asInt(args[1]), cost)
	}
	if cost > maxBcryptCost {
		b.exceed(b.at, "The cost of bcrypt is at most %d.", maxBcryptCost)
		return
	}
	b.spend(b.at, valuesPerBcryptStep<<cost, 0)
}

func guardCSV(b *budget, args []cty.Value) {
	text := args[0].AsString()
	b.spend(b.at, strings.Count(text, ",")+strings.Count(text, "\n"), 0)
}

// guardDistinct charges for comparing every pair.
func guardDistinct(b *budget, args []cty.Value) {
	b.spend(b.at, product(length(args[0]), length(args[0]))/2, 0)
}

var formatVerb = regexp.MustCompile(`%[-+# 0]*(\d*)(?:\.(\d*))?(?:\[(\d+)\])?(.)`)

func guardFormat(b *budget, args []cty.Value) {
	format, values := args[0].AsString(), args[1:]
	if !b.checkLength(b.at, strings.Count(format, "%")) {
		return
	}
	rounds := 1 // formatlist makes one for each element
	for _, value := range values {
		if typ := value.Type(); typ.IsListType() || typ.IsTupleType() || typ.IsSetType() {
			rounds = max(rounds, length(value))
		}
	}
	b.spend(b.at, 0, product(rounds, len(format)))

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
		if !b.spend(b.at, 0, product(rounds, max(width, precision))) || next >= len(values) {
			return
		}
		guardFormatted(b, values[next], rounds, !strings.Contains("vsqt", verb[4]))
		next++
	}
}

func guardFormatted(b *budget, value cty.Value, rounds int, asNumber bool) {
	before := b.textBytes
	b.spendValue(b.at, value)
	if value.IsNull() {
		return
	}
	if value.Type().IsPrimitiveType() || value.Type().IsMapType() || value.Type().IsObjectType() {
		b.spend(b.at, rounds, product(rounds-1, b.textBytes-before))
	}
	if asNumber {
		_ = cty.Walk(value, func(_ cty.Path, part cty.Value) (bool, error) { return b.checkNumber(b.at, part), nil })
	}
}

func guardIndent(b *budget, args []cty.Value) {
	b.spend(b.at, 0, product(asInt(args[0]), strings.Count(args[1].AsString(), "\n")+1))
}

func guardJoin(b *budget, args []cty.Value) {
	for _, list := range args[1:] {
		b.spend(b.at, 0, product(len(args[0].AsString()), length(list)))
	}
}

func guardJSON(b *budget, args []cty.Value) {
	text := args[0].AsString()
	if findJSONOverLimit([]byte(text)) >= 0 {
		b.exceed(b.at, "%v", errJSONOverLimit)
	}
	b.spend(b.at, strings.Count(text, ","), 0)
}

func guardParseInt(b *budget, args []cty.Value) {
	if args[0].Type() == cty.String && len(args[0].AsString()) > maxNumberDigits {
		b.exceed(b.at, "A number has more than %d digits.", maxNumberDigits)
	}
}

func guardReplace(b *budget, args []cty.Value) {
	b.spend(b.at, 0, product(strings.Count(args[0].AsString(), args[1].AsString()), len(args[2].AsString())))
}

func guardRegexReplace(b *budget, args []cty.Value) {
	text, pattern, replacement := args[0].AsString(), args[1].AsString(), args[2].AsString()
	size, _ := measure.Pattern(pattern)
	if size > measure.MaxPatternSize {
		b.exceed(b.at, "A regular expression is larger than %d, with its repeats written out.", measure.MaxPatternSize)
	}
	// Matching takes up to the product of the two sizes, in very cheap steps.
	if !b.spend(b.at, product(len(text)/100+1, size), 0) {
		return
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return // the function reports it
	}
	matches := 0
	unmatched := re.ReplaceAllStringFunc(text, func(string) string { matches++; return "" })
	b.spend(b.at, 0, product(matches, len(replacement))+product(strings.Count(replacement, "$"), len(text)-len(unmatched)))
}

func guardSetProduct(b *budget, args []cty.Value) {
	elements := 1
	for _, arg := range args {
		elements = product(elements, length(arg))
	}
	if b.checkLength(b.at, elements) {
		b.spend(b.at, product(elements, len(args)), 0)
	}
}

func guardSplit(b *budget, args []cty.Value) {
	b.checkLength(b.at, strings.Count(args[1].AsString(), args[0].AsString()))
}

// guardTrim charges for looking each character up in the other text.
func guardTrim(b *budget, args []cty.Value) {
	b.spend(b.at, product(len(args[0].AsString())/100+1, len(args[1].AsString())/10), 0)
}

// guardYAML charges for the document with its aliases written out.
func guardYAML(b *budget, args []cty.Value) {
	if args[0].IsNull() {
		return
	}
	var document yaml.Node
	err := yaml.NewDecoder(strings.NewReader(args[0].AsString())).Decode(&document)
	switch {
	case err == nil:
		spendYAML(b, &document, 0)
	case errors.Is(err, io.EOF):
	case strings.Contains(args[0].AsString(), "*") || strings.Contains(err.Error(), "max depth"):
		// Its expanded size is unknown, so the function must not be called.
		b.stop(b.at, "Invalid YAML", "%v.", err)
	}
}

func spendYAML(b *budget, node *yaml.Node, depth int) bool {
	if depth > maxNesting {
		b.exceed(b.at, "A value is nested more than %d levels deep.", maxNesting)
	}
	if !b.spend(b.at, 1, len(node.Value)) {
		return false
	}
	if node.Alias != nil {
		return spendYAML(b, node.Alias, depth+1)
	}
	for _, child := range node.Content {
		if !spendYAML(b, child, depth+1) {
			return false
		}
	}
	return true
}
