package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/drover/drover/regression/gotest"
	"github.com/drover/drover/regression/patch"
)

// outputLines is how much a report shows of a test that went wrong.
const outputLines = 8

func reportSurface(w io.Writer, recorded, found, drover surface) {
	fmt.Fprintf(w, "New since the record of %s:\n%s\n", recorded.release, found.without(recorded).list())
	fmt.Fprintf(w, "Gone since then:\n%s\n", recorded.without(found).list())
	fmt.Fprintf(w, "In %s, and not in Drover:\n%s", found.release, found.without(drover).list())
}

// reportFaults tells of this run alone, and returns an error if a case decided nothing.
func reportFaults(w io.Writer, faults []fault, release string, cases []string, results map[string]patch.Result) error {
	run := faultResults{}
	for _, name := range cases {
		run.add(release, name, verdictOf(results[name].Outcome))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Fault\tStill in %s\n", release)
	for _, f := range faults {
		if tally := run.tally(release, f.cases); tally != "" {
			fmt.Fprintf(table, "%s\t%s\n", f.title, tally)
		}
	}
	table.Flush()
	fmt.Fprintf(w, "\n%d of %d cases reproduce. These pass: %s\n",
		len(run.with(release, cases, reproduced)), len(cases), codes(run.with(release, cases, fixed)))

	open := run.with(release, cases, undecided)
	for _, name := range open {
		fmt.Fprintf(w, "\n%s: %s\n%s", name, results[name].Outcome.Describe(name), excerpt(results[name].Output))
	}
	if len(open) > 0 {
		return fmt.Errorf("some fault cases decided nothing; to try them again, use -parts=faults -run='^(%s)$'", strings.Join(open, "|"))
	}
	return nil
}

// reportConformance counts only the innermost subtests, and a test that failed on its own account.
func reportConformance(w io.Writer, tests map[string]gotest.Test) error {
	names := slices.Sorted(maps.Keys(tests))
	counts := map[string]map[string]int{}
	var details strings.Builder
	for _, name := range names {
		test := tests[name]
		explains := func(other string) bool {
			return strings.HasPrefix(other, name+"/") && (test.End != gotest.Fail || tests[other].End == gotest.Fail)
		}
		if slices.ContainsFunc(names, explains) {
			continue
		}
		top, _, _ := strings.Cut(name, "/")
		if counts[top] == nil {
			counts[top] = map[string]int{}
		}
		counts[top][test.End]++
		if test.End != gotest.Pass {
			fmt.Fprintf(&details, "\n%s: %s\n%s", name, endings[test.End], excerpt(test.Output))
		}
	}

	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Test\tPassed\tFailed\tUndecided")
	open := 0
	for _, top := range slices.Sorted(maps.Keys(counts)) {
		n := counts[top]
		open += n[gotest.Skip] + n[""]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\n", top, n[gotest.Pass], n[gotest.Fail], n[gotest.Skip]+n[""])
	}
	table.Flush()
	fmt.Fprint(w, &details)
	if open > 0 || len(tests) == 0 {
		return errors.New("not every conformance test ran to its end")
	}
	return nil
}

var endings = map[string]string{gotest.Fail: "failed", gotest.Skip: "skipped", "": "did not end"}

// excerpt is the start of what a test logged, without go test's own lines.
func excerpt(output string) string {
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(output)), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "=== ") || strings.HasPrefix(strings.TrimSpace(line), "--- ")
	})
	return strings.Join(lines[:min(len(lines), outputLines)], "")
}
