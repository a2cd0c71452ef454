package taskenv

import (
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

// The results are upstream's.
func TestConfigComputes(t *testing.T) {
	env, err := Build(source(map[string]string{"FOO": "foo", "N": "80", "HEX": "1e999999"}))
	must.NoError(t, err)
	for text, want := range map[string]string{
		`${upper(FOO)}-${FOO} $${FOO}`: "FOO-foo ${FOO}",
		`${N + 1}`:                     "81",
		`${1}${true}${"lit"}`:          "1truelit",
		`${null}`:                      "",
		`a ${~FOO~} b`:                 "afoob",
		`${attr.kernel.name == "linux" ? node.unique.name : X}`: "vm",
		`%{if env["FOO"] == "x"}a%{else}b%{endif}`:              "b",
		`${jsonencode({a = FOO})}`:                              `{"a":"foo"}`,
		`${substr(upper(HEX), 0, 2)}`:                           "1E",
		`${int(N / 3)}`:                                         "26",
	} {
		got, err := env.configText(text)
		must.NoError(t, err, must.Sprint(text))
		must.Eq(t, want, got)
	}
}

func TestConfigRefuses(t *testing.T) {
	env, err := Build(source(map[string]string{"FOO": "foo"}))
	must.NoError(t, err)
	nested := func(open string, n int) string {
		return "${" + strings.Repeat(open, n) + "FOO" + strings.Repeat(")", n) + "}"
	}
	for text, want := range map[string]string{
		`${FOO:-x}`:                        "meant for a shell",
		`${FOO`:                            "meant for a shell",
		`${upper(meta.rack)}`:              `"meta.rack"`,
		`${join(",", [])}`:                 `"join"`,
		`${[1]}`:                           "string",
		`${upper(FOO[0])}`:                 "not a list",
		`%{for x in [1]}a%{endfor}`:        `"for"`,
		`${1e99999999}`:                    "too large",
		`${"1e99999999" + 1}`:              "too large",
		`${jsondecode("[1e99999999]")[0]}`: "too large",
		nested("jsonencode(", 28):          "compute more than",
		nested("(", 100):                   "levels deep",
		nested("(", 10_000):                "words and symbols",
		nested("(", 100_000):               "at most",
	} {
		_, err := env.configText(text)
		must.ErrorContains(t, err, want)
	}
}
