package taskenv

import (
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

func TestDeepJSONIsRefusedBeforeItIsDecoded(t *testing.T) {
	depth := func(n int) string {
		return `${length(jsondecode("` + strings.Repeat("[", n) + strings.Repeat("]", n) + `"))}`
	}
	got, err := new(Env).evaluate(depth(20))
	must.NoError(t, err)
	must.Eq(t, "1", got)
	_, err = new(Env).evaluate(depth(5000))
	must.ErrorContains(t, err, `"jsondecode" failed: the JSON has more than 16 MiB`)
}
