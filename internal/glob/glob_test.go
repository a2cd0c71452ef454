package glob

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

func TestMatchAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(letters string) string {
		text := make([]byte, random.IntN(6))
		for i := range text {
			text[i] = letters[random.IntN(len(letters))]
		}
		return string(text)
	}
	for range 5000 {
		pattern, name := draw("aa/?**"), draw("aaa/?")
		expression := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		must.Eq(t, expression.MatchString(name), Match(pattern, name), must.Sprintf("%q against %q", name, pattern))
	}
}

func TestMatchAny(t *testing.T) {
	must.True(t, MatchAny([]string{"us-*", "eu-*"}, "eu-1"))
	must.False(t, MatchAny([]string{"us-*", "eu"}, "eu-1"))
	must.False(t, MatchAny(nil, ""))
}
