package hcltree

import (
	"errors"
	"testing"

	"github.com/shoenig/test/must"
)

func TestLabelsNestAsJSONDoes(t *testing.T) {
	want := []Node{Nest([]string{"a", "b", "c"}, Node{Pos: Pos{"f", 2}, Text: "1"})}
	for _, src := range []string{"\na \"b\" { c = 1 }", "{\n\"a\": {\"b\": {\"c\": \"1\", \"d\": null,}}}"} {
		got, err := ParseFile("f", []byte(src))
		must.NoError(t, err)
		must.Eq(t, want, got.Children)
	}
}

func TestSyntaxErrorsHaveAKindAndALine(t *testing.T) {
	for src, want := range map[string]ErrorKind{
		"\na = )": BadToken, "\na = b": BadGrammar, "\na = \"\\400\"": BadString, "\na =": MissingValue, "\na = [[[]]]": TooDeep,
	} {
		_, err := ParseHCL([]byte(src), Options{Source: "f", MaxDepth: 2})
		syntax, ok := errors.AsType[*SyntaxError](err)
		must.True(t, ok)
		must.Eq(t, want, syntax.Kind)
		must.Eq(t, Pos{"f", 2}, syntax.Pos)
	}
}
