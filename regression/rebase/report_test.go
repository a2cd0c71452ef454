package main

import (
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/gotest"
	"github.com/drover/drover/regression/patch"
)

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestSetUpFailureDecidesNothing(t *testing.T) {
	results := map[string]patch.Result{
		"TestSeen":    {Outcome: patch.Reproduced},
		"TestGone":    {Outcome: patch.Fixed},
		"TestCrashed": {Outcome: patch.SetUpFailure, Output: "=== RUN TestCrashed\nagent exited\n"},
		"TestSkipped": {Outcome: patch.Skipped},
	}
	faults := []fault{
		{"Present", []string{"TestSeen"}},
		{"Mended", []string{"TestGone"}},
		{"Halved", []string{"TestSeen", "TestGone"}},
		{"Perhaps mended", []string{"TestGone", "TestCrashed"}},
		{"Unknown", []string{"TestSkipped", "TestHung"}},
		{"Partly known", []string{"TestSeen", "TestCrashed"}},
		{"Not picked", []string{"TestOther"}},
	}
	var out strings.Builder
	err := reportFaults(&out, faults, "2.0.0", []string{"TestSeen", "TestGone", "TestCrashed", "TestSkipped", "TestHung"}, results)
	must.ErrorContains(t, err, "-run='^(TestCrashed|TestSkipped|TestHung)$'")
	must.Eq(t, "Fault Still in 2.0.0 Present yes Mended no Halved 1 of 2 cases Perhaps mended undecided Unknown undecided "+
		"Partly known 1 of 2 cases, 1 undecided 1 of 5 cases reproduce. These pass: `TestGone` "+
		"TestCrashed: set-up failure agent exited TestSkipped: skipped TestHung: not run", oneLine(out.String()))
}

func TestFaultResults(t *testing.T) {
	seen, err := parseFaultResults(`
		A 1.11.3 reproduced
		B 1.11.3 reproduced
		C 1.11.3 undecided
		A 1.9.7 reproduced
		A 2.0.0-rc.1 fixed
		Removed 1.9.7 fixed`)
	must.NoError(t, err)
	seen.add("1.11.3", "A", undecided)
	seen.add("1.11.3", "A", fixed)
	seen.add("2.0.0-rc.1", "A", undecided)
	test.Eq(t, "1.9.7: yes<br>1.11.3: yes<br>2.0.0-rc.1: no", seen.cell([]string{"A"}))
	test.Eq(t, "1.9.7, 1.11.3", seen.header([]string{"A"}))
	test.Eq(t, "1.9.7 (only A), 1.11.3 (all but C)", seen.header([]string{"A", "B", "C"}))
	test.Eq(t, "none", seen.header([]string{"C"}))
	test.StrNotContains(t, seen.text([]string{"A", "B", "C"}), "Removed")
}

func TestReleasesFieldIsReplacedWhole(t *testing.T) {
	const rest = "Cause: c\n\ndiff --git a/a b/a\n Releases: context\n"
	must.Eq(t, "Releases: 3\n"+rest, withReleases("Releases: 1,\n  2\n"+rest, "3"))
}

func TestConformanceCountsEachSubtestOnce(t *testing.T) {
	tests := map[string]gotest.Test{
		"TestCommands":          {End: gotest.Fail},
		"TestCommands/job":      {End: gotest.Fail},
		"TestCommands/job/run":  {End: gotest.Pass},
		"TestCommands/job/stop": {End: gotest.Fail, Output: "exit 1, want 0\n"},
		"TestRoutes":            {End: gotest.Fail, Output: "the agent crashed\n"},
		"TestRoutes/jobs":       {End: gotest.Pass},
	}
	var out strings.Builder
	must.NoError(t, reportConformance(&out, tests))
	must.Eq(t, "Test Passed Failed Undecided TestCommands 1 1 0 TestRoutes 1 1 0 "+
		"TestCommands/job/stop: failed exit 1, want 0 TestRoutes: failed the agent crashed", oneLine(out.String()))

	tests["TestClients"] = gotest.Test{End: gotest.Skip}
	must.Error(t, reportConformance(&out, tests))
	must.Error(t, reportConformance(&out, nil))
}
