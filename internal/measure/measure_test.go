package measure

import (
	"regexp/syntax"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

func TestJSON(t *testing.T) {
	must.Eq(t, Shape{Depth: 3, Objects: 2, Values: 5}, JSON([]byte(`{"a": [1, {"b": 2}], "c": "\"[{,\\"}`)))
}

func TestTextCountsEachUse(t *testing.T) {
	shared := new("four")
	must.Eq(t, 12, Text(struct {
		List []*string
		Tree map[string]any
	}{[]*string{shared, nil, shared}, map[string]any{"k": []any{"abc", 1, nil}}}))
}

func TestPatternFollowsTheCompiledSize(t *testing.T) {
	for _, pattern := range []string{`^web-\d+$`, `a{1000}`, `(a?){1000}`, `((ab|cd){10,30}x){30}`, `[a-z]{500,}`} {
		size, err := Pattern(pattern)
		must.NoError(t, err)
		tree, err := syntax.Parse(pattern, syntax.Perl)
		must.NoError(t, err)
		program, err := syntax.Compile(tree.Simplify())
		must.NoError(t, err)
		must.Between(t, len(program.Inst)/2, size, 2*len(program.Inst), must.Sprint(pattern))
	}
}

func TestCostlyPatternsAreNotParsed(t *testing.T) {
	for _, pattern := range []string{strings.Repeat("a", MaxPatternSize), strings.Repeat(`\pL`, 1000), "(?i)" + strings.Repeat(`[a-\x{1e900}]`, 100)} {
		size, err := Pattern(pattern + "(")
		must.NoError(t, err)
		must.Greater(t, MaxPatternSize, size)
	}
	_, err := Pattern("(")
	must.ErrorContains(t, err, "missing closing )")
}
