package patch

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/drover/drover/regression"
	"github.com/drover/drover/regression/gotest"
	"github.com/drover/drover/regression/harness"
)

// Outcome is how a case ended on one binary.
type Outcome int

// Only the last two say anything about the fault.
const (
	NotRun Outcome = iota
	Skipped
	SetUpFailure
	Reproduced
	Fixed
)

// Describe words the outcome of the named case.
func (o Outcome) Describe(name string) string {
	switch {
	case IsGuard(name) && o == Fixed:
		return "holds"
	case IsGuard(name) && o == SetUpFailure:
		return "broken"
	}
	return [...]string{"not run", "skipped", "set-up failure", "reproduced", "fixed"}[o]
}

// Result is one run of one case.
type Result struct {
	Outcome Outcome
	Symptom string
	Output  string
}

// Select lists the cases that match a regexp, with the guards last.
func Select(repo, only string) ([]string, error) {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	all, err := Cases(repo)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(name string) bool { return !pattern.MatchString(name) })
	if len(all) == 0 {
		return nil, fmt.Errorf("no case matches %q", only)
	}
	guards := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !IsGuard(name) })
	return append(slices.DeleteFunc(all, IsGuard), guards...), nil
}

// Run runs cases on a binary.
func Run(ctx context.Context, repo, binary string, cases []string) (map[string]Result, error) {
	tests, err := gotest.Run(ctx, repo, []string{harness.BinaryEnv + "=" + binary},
		"-tags=regression", "-run=^("+strings.Join(cases, "|")+")$", "./regression")
	return Judge(tests), err
}

// Judge gives each case its outcome. A failure counts as reproduced only with a symptom.
func Judge(tests map[string]gotest.Test) map[string]Result {
	results := map[string]Result{}
	for name, test := range tests {
		r := Result{Symptom: test.Attrs[regression.SymptomAttr], Output: test.Output}
		switch {
		case test.End == gotest.Pass:
			r.Outcome = Fixed
		case test.End == gotest.Skip:
			r.Outcome = Skipped
		case test.End == gotest.Fail && r.Symptom != "":
			r.Outcome = Reproduced
		case test.End == gotest.Fail:
			r.Outcome = SetUpFailure
		}
		results[name] = r
	}
	return results
}
