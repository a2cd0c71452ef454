package jobspec

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
)

// evaluate computes an expression under a limit on calls, and returns what is reported.
func evaluate(t *testing.T, source string, limit size) string {
	ev := newEvaluator(true)
	ev.callLimit, ev.sources["t"] = limit, []byte(source)
	expr, diags := hclsyntax.ParseExpression([]byte(source), "t", hcl.InitialPos)
	must.False(t, diags.HasErrors(), must.Sprint(diags))
	ev.eval(expr, ev.root)
	return strings.Join(ev.errors, "\n")
}

func TestEveryFunctionIsBounded(t *testing.T) {
	for name, fn := range functions(true) {
		params := fn.Params()
		if fn.VarParam() != nil {
			params = append(params, *fn.VarParam())
		}
		var args []string
		for _, param := range params {
			switch {
			case param.Type.IsListType() || param.Type.IsSetType():
				args = append(args, `["1"]`)
			case name == "convert" && len(args) == 1:
				args = append(args, "string")
			default:
				args = append(args, `"1"`)
			}
		}
		got := evaluate(t, name+"("+strings.Join(args, ", ")+")", size{})
		test.StrContains(t, got, "Limit exceeded in "+name+"()")
	}
}

// explosive holds arguments of each kind that makes some function's result grow.
func explosive() (values []cty.Value) {
	repeat := strings.Repeat
	for _, text := range []string{
		"", "a", repeat("a", 1000), repeat("\n", 1000), repeat("a\n", 500), repeat("a,", 500), repeat("\x01", 2000), repeat("a ", 1000),
		repeat("%[1]v", 200), repeat("%[1]d", 200), "%999999s", repeat("$0", 500), "1e900",
		repeat("h", 1000) + repeat("\n1", 90), "[" + repeat("1,", 1000) + "1]", "a: &a [" + repeat("1,", 40) + "]\nb: [" + repeat("*a,", 40) + "]",
	} {
		values = append(values, cty.StringVal(text))
	}
	deep := cty.StringVal(repeat("a\n", 500))
	for range 30 {
		deep = cty.ObjectVal(map[string]cty.Value{"a": deep})
	}
	return append(values, deep, cty.NumberIntVal(1), cty.NumberIntVal(100_000),
		cty.ListVal(slices.Repeat([]cty.Value{cty.StringVal("a")}, 40)), cty.ListVal([]cty.Value{cty.StringVal(repeat("a", 1500))}))
}

// A function that can build far more than the limit needs a guard. This finds a new one that has none.
func TestNoFunctionBuildsFarMoreThanTheLimit(t *testing.T) {
	limit, samples := size{values: 100, text: 2048}, explosive()
	// These are held by a limit that does not shrink with the test's.
	fixed := map[string]size{"range": {values: 1025}, "split": {values: maxElements}, "jsondecode": {values: maxTokens}}
	for name, fn := range pureFunctions {
		params := fn.Params()
		for fn.VarParam() != nil && len(params) < 2 || name == "formatlist" && len(params) < 3 {
			params = append(params, *fn.VarParam())
		}
		// These take expressions or types, or much time for a result of one size.
		if slices.Contains([]string{"can", "try", "convert", "bcrypt"}, name) {
			continue
		}
		var built size
		watched := function.New(&function.Spec{
			Params: fn.Params(), VarParam: fn.VarParam(), Type: function.StaticReturnType(cty.DynamicPseudoType),
			Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
				result, err := fn.Call(args)
				if unlimited := (budget{callLimit: size{maxValues, maxTextBytes}}); err == nil {
					s := unlimited.sizeOf(result)
					built = size{max(built.values, s.values), max(built.text, s.text)}
				}
				return result, err
			},
		})
		eachCombination(params, samples, nil, func(args []cty.Value) {
			b := newBudget()
			b.callLimit = limit
			// Most combinations make no sense, and fail.
			_, _ = b.bound(name, watched).Call(args)
		})
		test.LessEq(t, max(3*limit.values, fixed[name].values), built.values, test.Sprint(name))
		test.LessEq(t, 3*limit.text, built.text, test.Sprint(name))
	}
}

func eachCombination(params []function.Parameter, samples, args []cty.Value, visit func([]cty.Value)) {
	if len(params) == 0 {
		visit(args)
		return
	}
	for _, sample := range samples {
		if arg, err := convert.Convert(sample, params[0].Type); err == nil {
			eachCombination(params[1:], samples, append(slices.Clip(args), arg), visit)
		}
	}
}

func TestLargeResultsAreRefusedBeforeTheWork(t *testing.T) {
	// times repeats a text.
	times := func(n int, text string) string { return fmt.Sprintf(`replace(indent(%d, "\n"), " ", %q)`, n, text) }
	var optional strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&optional, "a%d = optional(string), ", i)
	}
	for _, c := range []struct{ name, args string }{
		{"csvdecode", times(1<<20, "a\n")},
		{"csvdecode", times(1<<20, ",")},
		{"csvdecode", `"${` + times(1<<16, "h") + `}${` + times(9000, "1\n") + `}"`},
		{"yamldecode", `"[${` + times(1<<20, "a,") + `}]"`},
		{"jsondecode", `"` + strings.Repeat("[", 90) + `${jsonencode(trimspace(` + times(1<<20, "a") + `))}` + strings.Repeat("]", 90) + `"`},
		{"jsonencode", times(3<<20, "<")},
		{"yamlencode", strings.Repeat("[", 90) + times(1<<18, "a\n") + strings.Repeat("]", 90)},
		{"setproduct", "range(1000), [" + times(1<<20, "a") + "]"},
		{"convert", "[for i in range(1000) : {}], list(object({" + optional.String() + "}))"},
		{"indent", `30000000, "\n"`},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := evaluate(t, c.name+"("+c.args+")", maxCallSize)
		runtime.ReadMemStats(&after)
		test.StrContains(t, got, "Limit exceeded in "+c.name+"()")
		test.Less(t, 48<<20, after.TotalAlloc-before.TotalAlloc, test.Sprint(c.name))
	}
}

func TestLargeDataIsWithinTheLimitsOnCalls(t *testing.T) {
	rows := `[for i in range(1000) : { name = "site-${i}", port = 8000 + i, share = i / 7, tags = ["a", "b"] }]`
	for _, source := range []string{
		`csvdecode("name,port,zone\n` + strings.Repeat(`web,80,\"a, b\"\n`, 500) + `")`,
		`csvdecode("a,b${replace(indent(10000, "\n"), " ", "1,2\n")}")`,
		"jsondecode(jsonencode(" + rows + "))",
		"yamldecode(yamlencode(" + rows + "))",
		`base64encode(indent(4194303, "\n"))`,
	} {
		test.Eq(t, "", evaluate(t, source, maxCallSize))
	}
}
