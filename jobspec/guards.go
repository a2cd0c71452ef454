package jobspec

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"

	"github.com/drover/drover/internal/measure"
)

const (
	maxBcryptCost       = 14
	valuesPerBcryptStep = 100
	valuesPerRSAKey     = 10000
)

// guards run before the call, for functions whose work or result can be far larger than
// their arguments. They spend for work, and expect for the result. An argument is never unknown here, and null
// only where the function allows it.
var guards = map[string]func(b *budget, args []cty.Value){
	"bcrypt":        guardBcrypt,
	"convert":       guardConvert,
	"csvdecode":     guardCSV,
	"distinct":      guardDistinct,
	"format":        guardFormat,
	"formatlist":    guardFormat,
	"indent":        guardIndent,
	"join":          guardJoin,
	"jsondecode":    guardJSON,
	"jsonencode":    guardJSONEncode,
	"parseint":      guardParseInt,
	"regex_replace": guardRegexReplace,
	"replace":       guardReplace,
	"rsadecrypt":    func(b *budget, _ []cty.Value) { b.spend(b.at, valuesPerRSAKey, 0) },
	"setproduct":    guardSetProduct,
	"split":         guardSplit,
	"trim":          guardTrim,
	"urlencode":     guardURLEncode,
	"yamldecode":    guardYAML,
	"yamlencode":    guardYAMLEncode,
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
	if !value.IsKnown() || value.IsNull() || !value.CanIterateElements() {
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

// guardConvert counts the attributes of each object, since the optional ones are filled in.
func guardConvert(b *budget, args []cty.Value) {
	expectAttributes(b, args[0], typeexpr.TypeConstraintFromVal(args[1]))
}

func expectAttributes(b *budget, value cty.Value, typ cty.Type) {
	if b.stopped || value.IsNull() || !value.CanIterateElements() {
		return
	}
	if typ.IsObjectType() {
		for name := range typ.AttributeTypes() {
			b.expect(1, len(name))
		}
	}
	position := 0
	for key, element := range value.Elements() {
		switch {
		case typ.IsCollectionType():
			expectAttributes(b, element, typ.ElementType())
		case typ.IsObjectType() && hasKeys(value) && typ.HasAttribute(key.AsString()):
			expectAttributes(b, element, typ.AttributeType(key.AsString()))
		case typ.IsTupleType() && position < typ.Length():
			expectAttributes(b, element, typ.TupleElementType(position))
		}
		position++
	}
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
	b.expect(0, product(rounds, len(format)))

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
		if !b.expect(0, product(rounds, max(width, precision))) || next >= len(values) {
			return
		}
		guardFormatted(b, values[next], rounds, verb[0])
		next++
	}
}

func guardFormatted(b *budget, value cty.Value, rounds int, verb string) {
	s := b.sizeOf(value)
	letter := verb[len(verb)-1:]
	if letter == "q" || letter == "v" && (value.Type() != cty.String || strings.Contains(verb, "#")) {
		s.text = jsonLength(value)
	}
	// A list gives each round one element. Any other value is in every round.
	if value.Type().IsPrimitiveType() || hasKeys(value) {
		s = size{product(rounds, s.values), product(rounds, s.text)}
	}
	if b.expect(0, s.text) && b.spend(b.at, s.values, 0) && !strings.Contains("vsqt", letter) {
		walk(value, 0, func(part cty.Value, _ string, _ int) bool {
			if !b.checkNumber(b.at, part) {
				return false
			}
			// A text such as "1e900" is short only until it is printed as a number.
			if number, err := cty.ParseNumberVal(textOf(part)); err == nil {
				b.expect(0, product(longDigitsOf(number), max(rounds/length(value), 1)))
			}
			return !b.stopped
		})
	}
}

func guardIndent(b *budget, args []cty.Value) {
	b.expect(0, product(asInt(args[0]), max(strings.Count(args[1].AsString(), "\n"), 1)))
}

func guardJoin(b *budget, args []cty.Value) {
	for _, list := range args[1:] {
		b.expect(0, product(len(args[0].AsString()), length(list)))
	}
}

func guardParseInt(b *budget, args []cty.Value) {
	if args[0].Type() == cty.String && len(args[0].AsString()) > maxNumberDigits {
		b.exceed(b.at, "A number has more than %d digits.", maxNumberDigits)
	}
}

func guardReplace(b *budget, args []cty.Value) {
	b.expect(0, product(strings.Count(args[0].AsString(), args[1].AsString()), len(args[2].AsString())))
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
	b.expect(0, product(matches, len(replacement))+product(strings.Count(replacement, "$"), len(text)-len(unmatched)))
}

func guardSetProduct(b *budget, args []cty.Value) {
	elements := 1
	for _, arg := range args {
		elements = product(elements, length(arg))
	}
	if !b.checkLength(b.at, elements) {
		return
	}
	for _, arg := range args {
		s, repeats := b.sizeOf(arg), elements/max(length(arg), 1)
		b.expect(product(repeats, s.values-1), product(repeats, s.text))
	}
}

func guardSplit(b *budget, args []cty.Value) {
	b.checkLength(b.at, strings.Count(args[1].AsString(), args[0].AsString()))
}

// guardTrim charges for looking each character up in the other text.
func guardTrim(b *budget, args []cty.Value) {
	b.spend(b.at, product(len(args[0].AsString())/100+1, len(args[1].AsString())/10), 0)
}
