// Package templatetext checks the text of a template block, and rewords
// consul-template's errors. Servers and clients both use it.
package templatetext

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/hashicorp/consul-template/template"
)

// MaxActions bounds how deeply a text can nest, and so the parser's stack.
const MaxActions = 20_000

// maxLookups bounds uses times assignments: the parser searches all assignments at each use of a variable.
const maxLookups = 100_000_000

var assignment = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$[\pL\pN_]*\s*(:=|=|,)`) })

// Check parses a text and runs none of it.
func Check(text, left, right string) error {
	left, right = cmp.Or(left, "{{"), cmp.Or(right, "}}")
	switch actions := strings.Count(text, left); {
	case actions == 0:
		return nil
	case actions > MaxActions:
		return fmt.Errorf("it has more than %d actions", MaxActions)
	}
	if uses := strings.Count(text, "$"); uses*uses > maxLookups && uses*len(assignment().FindAllStringIndex(text, maxLookups/uses+1)) > maxLookups {
		return fmt.Errorf("its assignments times its uses of $variables are more than %d", maxLookups)
	}
	// The library cannot parse without executing, so a prepended action aborts the execution.
	parsed := false
	stop := func() (string, error) {
		parsed = true
		return "", errors.New("stop")
	}
	guarded, err := template.NewTemplate(&template.NewTemplateInput{
		Contents: left + " _stop " + right + text, LeftDelim: left, RightDelim: right,
		ExtFuncMap: map[string]any{"_stop": stop},
	})
	if err != nil {
		return err
	}
	if _, err = guarded.Execute(nil); err == nil || parsed {
		return nil
	}
	return Explain(err.Error())
}

// Problem is an error in a template.
type Problem struct {
	// Line is empty if it is not known, and so is Action, the piece of text that failed.
	Line, Action string
	// Cause may quote the data that the template has read.
	Cause string
}

func (p Problem) Error() string {
	switch {
	case p.Line == "":
		return p.Cause
	case p.Action == "":
		return fmt.Sprintf("line %s: %s", p.Line, p.Cause)
	}
	return fmt.Sprintf("line %s: at <%s>: %s", p.Line, p.Action, p.Cause)
}

var libraryError = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(?:parse|execute): template: :(\d+)(?::\d+)?: (?:executing ".*?" at <(.*?)>: )?(.*)$`)
})

// Explain parses one of consul-template's error messages.
func Explain(message string) Problem {
	parts := libraryError().FindStringSubmatch(message)
	if parts == nil {
		return Problem{Cause: message}
	}
	cause := strings.Replace(parts[3], "started at :", "started at line ", 1)
	if cause == "unexpected EOF" {
		cause += ": an if, range, with or define lacks its end"
	}
	return Problem{Line: parts[1], Action: parts[2], Cause: cause}
}
