package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/drover/drover/regression/patch"
)

// verdict is what a case says about a release.
type verdict string

const (
	reproduced verdict = "reproduced"
	fixed      verdict = "fixed"
	undecided  verdict = "undecided" // a set-up failure, a skip, or no end
)

// verdicts lists the weakest first.
var verdicts = []verdict{undecided, fixed, reproduced}

func verdictOf(outcome patch.Outcome) verdict {
	switch outcome {
	case patch.Reproduced:
		return reproduced
	case patch.Fixed:
		return fixed
	default:
		return undecided
	}
}

// faultResults holds verdicts by release, then by case.
type faultResults map[string]map[string]verdict

const resultsHeader = "# Each fault case on each upstream release. Written by make rebase: see docs/internals/following-upstream.md.\n"

func parseFaultResults(text string) (faultResults, error) {
	s := faultResults{}
	for number, words := range records(text) {
		if len(words) != 3 || !slices.Contains(verdicts, verdict(words[2])) {
			return nil, fmt.Errorf("line %d: want a case, a release, and %s, %s or %s", number, reproduced, fixed, undecided)
		}
		if err := checkRelease(words[1]); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		s.add(words[1], words[0], verdict(words[2]))
	}
	return s, nil
}

func checkRelease(release string) error {
	if _, err := version.NewVersion(release); err != nil {
		return fmt.Errorf("%q is not a release", release)
	}
	return nil
}

// add keeps the strongest verdict. A slow machine can let a case pass on a
// release that has the fault, but one reproduction proves that it has.
func (s faultResults) add(release, name string, v verdict) {
	if s[release] == nil {
		s[release] = map[string]verdict{}
	}
	if slices.Index(verdicts, v) > slices.Index(verdicts, s[release][name]) {
		s[release][name] = v
	}
}

// releases lists the oldest first.
func (s faultResults) releases() []string {
	return slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(s))), func(a, b string) int {
		return version.Must(version.NewVersion(a)).Compare(version.Must(version.NewVersion(b)))
	})
}

// text has only the given cases, so that one which is gone drops out.
func (s faultResults) text(cases []string) string {
	var text strings.Builder
	text.WriteString(resultsHeader)
	for _, name := range sortedSet(cases) {
		for _, release := range s.releases() {
			if v := s[release][name]; v != "" {
				fmt.Fprintln(&text, name, release, v)
			}
		}
	}
	return text.String()
}

// with lists the cases that had one of the wanted verdicts on the release.
func (s faultResults) with(release string, cases []string, wanted ...verdict) []string {
	return slices.DeleteFunc(slices.Clone(cases), func(name string) bool { return !slices.Contains(wanted, s[release][name]) })
}

// tally words what a fault's cases say of a release. It is empty if none was run on it.
func (s faultResults) tally(release string, cases []string) string {
	seen, gone := len(s.with(release, cases, reproduced)), len(s.with(release, cases, fixed))
	switch open := len(cases) - seen - gone; {
	case len(s.with(release, cases, verdicts...)) == 0:
		return ""
	case seen == len(cases):
		return "yes"
	case gone == len(cases):
		return "no"
	case seen == 0:
		return string(undecided)
	case open > 0:
		return fmt.Sprintf("%d of %d cases, %d undecided", seen, len(cases), open)
	default:
		return fmt.Sprintf("%d of %d cases", seen, len(cases))
	}
}

// cell is the Releases column for a fault.
func (s faultResults) cell(cases []string) string {
	var parts []string
	for _, release := range s.releases() {
		if tally := s.tally(release, cases); tally != "" {
			parts = append(parts, release+": "+tally)
		}
	}
	return strings.Join(parts, "<br>")
}

// header is the Releases field for a patch.
func (s faultResults) header(cases []string) string {
	var parts []string
	for _, release := range s.releases() {
		seen, unseen := s.with(release, cases, reproduced), s.with(release, cases, fixed, undecided, "")
		switch {
		case len(seen) == 0:
		case len(unseen) == 0:
			parts = append(parts, release)
		case len(unseen) <= len(seen):
			parts = append(parts, fmt.Sprintf("%s (all but %s)", release, strings.Join(unseen, " ")))
		default:
			parts = append(parts, fmt.Sprintf("%s (only %s)", release, strings.Join(seen, " ")))
		}
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, ", ")
}
