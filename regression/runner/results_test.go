package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/gotest"
	"github.com/drover/drover/regression/patch"
)

func TestOnlyAnObservedSymptomCountsAsReproduced(t *testing.T) {
	tests, _, err := gotest.Read([]byte(`{"Action":"attr","Test":"TestSeen","Key":"reproduced","Value":"returned early"}
{"Action":"fail","Test":"TestSeen"}
{"Action":"output","Test":"TestCrashed","Output":"agent exited\n"}
{"Action":"fail","Test":"TestCrashed"}
{"Action":"pass","Test":"TestPassed"}
{"Action":"skip","Test":"TestSkipped"}
{"Action":"run","Test":"TestHung"}
{"Action":"fail"}
`))
	must.NoError(t, err)
	cases := []string{"TestSeen", "TestCrashed", "TestPassed", "TestSkipped", "TestHung", "TestGuardOther"}

	var out strings.Builder
	failed := report(&out, cases, []*subject{{title: "upstream", cases: cases[:5], want: patch.Reproduced, results: patch.Judge(tests)}})

	must.Eq(t, 4, failed)
	for _, row := range []string{
		`TestSeen +reproduced +returned early`,
		`TestCrashed on upstream: set-up failure, want reproduced\nagent exited`,
		`TestPassed +FAIL: fixed`,
		`TestSkipped +FAIL: skipped`,
		`TestHung +FAIL: not run`,
		`TestGuardOther +-`,
		`\n1 passed, 4 failed\n$`,
	} {
		must.RegexMatch(t, regexp.MustCompile(row), out.String())
	}
}
