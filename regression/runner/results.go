package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/drover/drover/regression"
	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/patch"
)

type outcome int

const (
	notRun outcome = iota
	skipped
	setUpFailure
	reproduced
	fixed
)

func (o outcome) describe(name string) string {
	switch {
	case patch.IsGuard(name) && o == fixed:
		return "holds"
	case patch.IsGuard(name) && o == setUpFailure:
		return "broken"
	}
	return [...]string{"not run", "skipped", "set-up failure", "reproduced", "fixed"}[o]
}

type result struct {
	outcome outcome
	symptom string
	output  string
}

// testEvent is a line of go test -json.
type testEvent struct{ Action, Test, Output, Key, Value string }

func runCases(ctx context.Context, repo, binary string, cases []string) (map[string]result, error) {
	cmd := exec.CommandContext(ctx, "go", "test", "-json", "-count=1", "-tags=regression",
		"-run=^("+strings.Join(cases, "|")+")$", "./regression")
	cmd.Dir, cmd.Stderr = repo, os.Stderr
	cmd.Env = append(os.Environ(), harness.BinaryEnv+"="+binary)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // let the harness clean up
	events, runErr := cmd.Output()

	results, err := readEvents(events)
	if err != nil {
		return nil, err
	}
	// A failure is expected when a case reproduces. Any other must not be lost.
	explained := slices.ContainsFunc(cases, func(name string) bool {
		return results[name].outcome == reproduced || results[name].outcome == setUpFailure
	})
	if runErr != nil && !explained {
		return nil, fmt.Errorf("go test: %w\n%s", runErr, results[""].output)
	}
	return results, nil
}

// readEvents files output that belongs to no test under the empty name.
func readEvents(events []byte) (map[string]result, error) {
	results := map[string]result{}
	for line := range bytes.Lines(events) {
		var e testEvent
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("go test printed %q: %w", line, err)
		}
		r := results[e.Test]
		r.output += e.Output
		switch {
		case e.Action == "attr" && e.Key == regression.SymptomAttr:
			r.symptom = e.Value
		case e.Action == "pass":
			r.outcome = fixed
		case e.Action == "skip":
			r.outcome = skipped
		case e.Action == "fail" && r.symptom != "":
			r.outcome = reproduced
		case e.Action == "fail":
			r.outcome = setUpFailure
		}
		results[e.Test] = r
	}
	return results, nil
}

// report prints the output of each wrong result, the table, and the totals.
func report(w io.Writer, cases []string, subjects []*subject) (failed int) {
	var rows strings.Builder
	rows.WriteString("Case")
	for _, s := range subjects {
		rows.WriteString("\t" + s.title)
	}
	rows.WriteString("\tSymptom\n")
	passed := 0
	for _, name := range cases {
		symptom := ""
		rows.WriteString(name)
		for _, s := range subjects {
			r := s.results[name]
			cell := r.outcome.describe(name)
			switch {
			case !slices.Contains(s.cases, name):
				cell = "-"
			case r.outcome == s.want:
				passed++
			default:
				failed++
				fmt.Fprintf(w, "\n%s on %s: %s, want %s\n%s", name, s.title, cell, s.want.describe(name), r.output)
				cell = "FAIL: " + cell
			}
			if r.symptom != "" {
				symptom = r.symptom
			}
			rows.WriteString("\t" + cell)
		}
		rows.WriteString("\t" + symptom + "\n")
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s", &rows)
	table.Flush()
	fmt.Fprintf(w, "\n%d passed, %d failed\n", passed, failed)
	return failed
}
