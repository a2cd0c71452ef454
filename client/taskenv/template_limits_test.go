package taskenv

import (
	"strings"
	"testing"

	"github.com/shoenig/test/must"
)

func TestOpenCommentsAreBounded(t *testing.T) {
	_, err := parseTemplate("${1 + 1}" + strings.Repeat(" logs/*", maxOpenComments))
	must.NoError(t, err)
	_, err = parseTemplate("${" + strings.Repeat("/* ", maxOpenComments+1))
	must.ErrorContains(t, err, `at most 200 "/*"`)
}
