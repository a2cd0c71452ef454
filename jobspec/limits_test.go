package jobspec

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness/race"
)

func withValue(expr string) string { return inTask("config {\na = " + expr + "\n}") }

// chainedLocals defines each local from the one before; step names it as %[1]s.
func chainedLocals(count int, first, step string) string {
	var src strings.Builder
	src.WriteString("locals {\n")
	for i := count; i > 0; i-- {
		fmt.Fprintf(&src, "l%d = %s\n", i, fmt.Sprintf(step, fmt.Sprintf("local.l%d", i-1)))
	}
	return src.String() + "l0 = " + first + "\n}\n" + inTask("")
}

func TestLimits(t *testing.T) {
	if race.Enabled() {
		t.Skip("under the race detector, the limit on time is reached before the others")
	}
	repeat := strings.Repeat
	const (
		nested   = "levels deep"
		chained  = "chains more than"
		text     = "MiB of text"
		values   = "values"
		elements = "elements"
		digits   = "digits"
		megabyte = `format("%1000000s", "")`
	)
	aliases := `a0: &a0 [1]\n`
	for i := range 40 {
		aliases += fmt.Sprintf(`a%d: &a%[1]d [*a%[2]d, *a%[2]d]\n`, i+1, i)
	}
	dynamic := "dynamic \"a\" {\nfor_each = range(100)\ncontent {\n"

	for name, c := range map[string]struct{ src, want string }{
		"file":             {repeat(" ", MaxFileBytes+1), "larger than the limit"},
		"tokens":           {repeat("\n", maxTokens+1), "words and symbols"},
		"JSON values":      {`{"a": [` + repeat("1,", maxTokens), "300000 values"},
		"heredoc":          {withValue("<<E\n" + repeat("a\n", 50000) + "E"), "too many lines"},
		"text of digits":   {withValue(`format("%030000d", 1)`), digits},
		"open comments":    {repeat("/* ", 1<<20), "Unterminated comment"},
		"blocks":           {repeat("a {\n", 200), nested},
		"brackets":         {withValue(repeat("[", 200)), nested},
		"mismatched":       {withValue(repeat("(]", 200)), nested},
		"strings":          {withValue(repeat(`"${`, 200)), nested},
		"JSON syntax":      {repeat(`{"a":`, 200), nested},
		"JSON template":    {`{"locals": {"a": "${` + repeat("(", 200) + `"}}`, nested},
		"JSON type":        {`{"variable": {"a": {"type": "` + repeat("list(", 200) + `"}}}`, nested},
		"value":            {chainedLocals(200, "1", "[%s]"), nested},
		"locals":           {chainedLocals(maxEvalDepth+1, "1", "%s"), nested},
		"jsondecode":       {withValue(`jsondecode("` + repeat("[", 200) + `")`), nested},
		"yamldecode":       {withValue(`yamldecode("` + repeat("- ", 200) + `a")`), nested},
		"negations":        {withValue(repeat("!", 2000) + "true"), chained},
		"conditions":       {withValue(repeat("true ? 1 : ", 2000) + "1"), chained},
		"sums":             {withValue(repeat("1 + ", 2000) + "1"), chained},
		"directives":       {withValue(`"` + repeat("%{if true}", 2000) + `"`), chained},
		"doubled text":     {chainedLocals(60, `"a"`, `"${%[1]s}${%[1]s}"`), text},
		"doubled value":    {chainedLocals(60, "1", "[%[1]s, %[1]s]"), values},
		"doubled list":     {chainedLocals(60, "[1]", "concat(%[1]s, %[1]s)"), elements},
		"squared number":   {chainedLocals(60, "10", "%[1]s * %[1]s"), digits},
		"loops":            {withValue(repeat("[for i in range(1000) : ", 4) + "1]]]]"), values},
		"failing loops":    {withValue(repeat("[for i in range(1000) : ", 3) + "can(var.a)]]]"), values},
		"dynamic":          {inTask("config {\n" + repeat(dynamic, 4) + repeat("}\n}\n", 4) + "}"), "blocks"},
		"inherited":        {"job j {\nvault { role = " + megabyte + " }\n" + repeat("task t {}\n", 100) + "}", text},
		"try":              {withValue(`try(indent(1e12, "a\nb"), 1)`), text},
		"format":           {withValue(`format("%99999999999d", 1)`), text},
		"format repeats":   {withValue(`format("` + repeat("%[1]s", 1000) + `", ` + megabyte + ")"), text},
		"formatlist":       {withValue(`formatlist("%s%s", range(1000), ` + megabyte + ")"), text},
		"join":             {withValue("join(" + megabyte + ", range(1000))"), text},
		"replace":          {withValue("replace(" + megabyte + `, " ", ` + megabyte + ")"), text},
		"regex_replace":    {withValue(`regex_replace(format("%1000s", ""), ".", ` + megabyte + ")"), text},
		"regex repeats":    {withValue(`regex_replace("a", "` + repeat("a{1000}", 101) + `", "")`), "repeats written out"},
		"regex matching":   {withValue(`regex_replace(` + megabyte + `, "( ?){1000}", "")`), values},
		"trim":             {withValue("trim(" + megabyte + ", " + megabyte + ")"), values},
		"split":            {withValue(`split("", ` + megabyte + ")"), elements},
		"setproduct":       {withValue("setproduct(range(1000), range(1000), range(1000))"), elements},
		"range":            {withValue("range(1e9)"), "1024 values"},
		"aliases":          {withValue(`yamldecode("` + aliases + `")`), values},
		"bcrypt":           {withValue(`bcrypt("a", 31)`), "at most 14"},
		"number":           {withValue("1e99999999"), digits},
		"long number":      {withValue(repeat("9", 2000)), digits},
		"text as operand":  {withValue(`"1e99999999" + 1`), digits},
		"text as argument": {withValue(`ceil("1e99999999")`), digits},
		"text as verb":     {withValue(`format("%d", "1e99999999")`), digits},
		"text as index":    {withValue(`[1][lower("1e99999999")]`), digits},
		"text converted":   {withValue(`convert("1e99999999", number)`), digits},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse([]byte(c.src), Options{})
			must.ErrorContains(t, err, c.want)
			must.StrNotContains(t, err.Error(), "\n")
		})
	}
}

func TestAtAndPastEachLimit(t *testing.T) {
	repeat := strings.Repeat
	local := func(expr string) string { return "job j {}\nlocals {\na = " + expr + "\n}\n" }
	for want, c := range map[string]struct {
		limit int
		src   func(n int) string
	}{
		"limit of 4 MiB":  {MaxFileBytes, func(n int) string { return "job j {} #" + repeat("a", n-len("job j {} #")) }},
		"100 levels":      {maxNesting, func(n int) string { return local(repeat("[", n-1) + repeat("]", n-1)) }},
		"1000 operations": {maxChain, func(n int) string { return local(repeat("!", n) + "true") }},
		"10000 elements":  {maxElements, func(n int) string { return local("[" + repeat("true,", n) + "]") }},
		"1000 digits":     {maxNumberDigits, func(n int) string { return local(repeat("9", n)) }},
		"1024 values":     {1024, func(n int) string { return local(fmt.Sprintf("range(%d)", n)) }},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := Parse([]byte(c.src(c.limit)), Options{})
			must.NoError(t, err)
			_, err = Parse([]byte(c.src(c.limit+1)), Options{})
			must.ErrorContains(t, err, want)
		})
	}
}

func TestOversizedFilesAreNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "large")
	must.NoError(t, os.WriteFile(path, make([]byte, MaxFileBytes+1), 0o600))
	_, err := Parse([]byte(withValue(fmt.Sprintf("file(%q)", path))), Options{AllowFS: true})
	must.ErrorContains(t, err, "larger than the limit")
	_, err = Parse([]byte(inTask("")), Options{VarFiles: []string{path}})
	must.ErrorContains(t, err, "larger than the limit")
}

func TestLargeJobsAreWithinTheLimits(t *testing.T) {
	src := `
locals {
  sites = { for i in range(1000) : "site-${i}" => { port = 8000 + i, tags = ["a", "b", "c"] } }
  hashes = { "1e99999999" = "a key that looks like a number" }
}
job "large" {
  dynamic "group" {
    for_each = keys(local.sites)
    labels   = [group.value]
    content {
      network {
        port "http" { static = local.sites[group.value].port }
      }
      task "t" {
        user = local.hashes[lower("1e99999999")]
        template { data = "` + strings.Repeat("%{ if true }text%{ endif }", 20) + strings.Repeat("x", 4000) + `" }
      }
    }
  }
}`
	result, err := Parse([]byte(src), Options{})
	must.NoError(t, err)
	must.Len(t, 1000, result.Job.TaskGroups)
}

func TestErrorsAreCapped(t *testing.T) {
	_, err := Parse([]byte(inTask(strings.Repeat("bogus {}\n", 100))), Options{})
	must.ErrorContains(t, err, "Further errors are not shown")
	must.Eq(t, maxProblems, strings.Count(err.Error(), "\n"))
}
