package jobspec

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/shoenig/test/must"
)

func TestBreakingAHeredocKeepsItsValue(t *testing.T) {
	value := func(text []byte) string {
		expr, diags := hclsyntax.ParseExpression(text, "", hcl.InitialPos)
		must.False(t, diags.HasErrors(), must.Sprint(diags))
		v, diags := expr.Value(nil)
		must.False(t, diags.HasErrors(), must.Sprint(diags))
		return v.AsString()
	}
	plain := []string{"", " ", "\t", "\u00a0", "a", "é", "e\u0301", `\`, `"`, "$", "%", "$$", "$${a}", "%%{a}", "a E", "~"}
	rare := []string{`${1}`, `${~ 1 ~}`, `%{~ if true ~} x %{~ endif ~}`}
	random, changed := rand.New(rand.NewPCG(1, 1)), 0
	for range 300 {
		var src strings.Builder
		src.WriteString([]string{"<<E\n", "<<-E\n"}[random.IntN(2)])
		for range 100 {
			src.WriteString(strings.Repeat(" ", 2+random.IntN(2)))
			if random.IntN(30) == 0 {
				src.WriteString(rare[random.IntN(len(rare))])
			}
			src.WriteString(plain[random.IntN(len(plain))] + plain[random.IntN(len(plain))] + "\n")
		}
		text := []byte(src.String() + "  E\n")
		tokens, _ := hclsyntax.LexExpression(text, "", hcl.InitialPos)
		if broken := breakHeredocs(text, tokens); len(broken) > len(text) {
			changed++
			must.Eq(t, value(text), value(broken), must.Sprint(string(broken)))
		}
	}
	must.Greater(t, 200, changed)
}
