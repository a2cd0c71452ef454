package conformance

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

// A step is a line of a file in testdata, with the indented lines below it.
type step struct {
	at      string // file:line
	text    string
	options []step
}

func readScript(t *testing.T, name string) (steps []step) {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	must.NoError(t, err)
	for i, line := range strings.Split(string(text), "\n") {
		s := step{at: fmt.Sprintf("testdata/%s:%d", name, i+1), text: strings.TrimSpace(line)}
		switch {
		case s.text == "" || s.text[0] == '#':
		case line[0] == ' ' || line[0] == '\t':
			must.SliceNotEmpty(t, steps, must.Sprint(s.at, ": nothing stands above this indented line"))
			last := &steps[len(steps)-1]
			last.options = append(last.options, s)
		default:
			steps = append(steps, s)
		}
	}
	return steps
}

func (s step) verb() string { return strings.Fields(s.text)[0] }

// rest is what follows the verb.
func (s step) rest() string { return strings.TrimSpace(strings.TrimPrefix(s.text, s.verb())) }

// all returns what follows the verb in each option that has it.
func (s step) all(verb string) (values []string) {
	for _, option := range s.options {
		if option.verb() == verb {
			values = append(values, option.rest())
		}
	}
	return values
}

func (s step) has(verb string) bool { return len(s.all(verb)) > 0 }

func (s step) one(verb string) string { return strings.Join(s.all(verb), "\n") }

// allow fails on any other option, since a misspelt check would pass.
func (s step) allow(t *testing.T, verbs ...string) {
	t.Helper()
	for _, option := range s.options {
		if !slices.Contains(verbs, option.verb()) {
			t.Fatalf("%s: unknown option %q", option.at, option.verb())
		}
	}
}

var word = regexp.MustCompile(`'[^']*'|\S+`)

// words splits at spaces, except between single quotes.
func words(text string) []string {
	found := word.FindAllString(text, -1)
	for i, w := range found {
		found[i] = strings.Trim(w, "'")
	}
	return found
}

// glob compiles a pattern in which only * is special, and stands for any text.
func glob(pattern string) *regexp.Regexp {
	return regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
}

// listed returns the entries below a heading of testdata/surface.txt.
func listed(t *testing.T, heading string) (entries []string) {
	t.Helper()
	for _, section := range readScript(t, "surface.txt") {
		if section.text == heading {
			for _, line := range section.options {
				entries = append(entries, strings.Split(line.text, ", ")...)
			}
		}
	}
	must.SliceNotEmpty(t, entries)
	return entries
}
