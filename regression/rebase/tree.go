package main

import (
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover/drover/internal/textfile"
	"github.com/drover/drover/regression/patch"
)

const (
	surfaceFile       = "regression/rebase/recorded/surface.txt"
	resultsFile       = "regression/rebase/recorded/faults.txt"
	compatibilityPage = "docs/differences.md"
	fixesPage         = "patches/README.md"
)

// tree is what the repository says of upstream, and Drover's own surface.
type tree struct {
	repo          string
	recorded, own surface
	seen          faultResults
	cases         []string // the fault cases that can run on upstream
	fixes         fixTable
}

func loadTree(repo string, own surface) (t *tree, err error) {
	t = &tree{repo: repo, own: own}
	if t.cases, err = upstreamCases(repo); err != nil {
		return nil, err
	}
	if t.recorded, err = load(repo, surfaceFile, parseSurface); err != nil {
		return nil, err
	}
	if t.seen, err = load(repo, resultsFile, parseFaultResults); err != nil {
		return nil, err
	}
	if t.fixes, err = load(repo, fixesPage, func(page string) (fixTable, error) { return parseFixTable(page, t.cases) }); err != nil {
		return nil, err
	}
	_, err = t.stale() // a file that cannot be rewritten is found before the slow parts
	return t, err
}

// upstreamCases leaves out the guards, and the cases that shownBy gives to no release.
func upstreamCases(repo string) ([]string, error) {
	cases, err := patch.Cases(repo)
	if err != nil {
		return nil, err
	}
	releases, err := patch.Releases(repo)
	return slices.DeleteFunc(cases, func(name string) bool {
		named, limited := releases[name]
		return patch.IsGuard(name) || limited && len(named) == 0
	}), err
}

// stale gives the new text of each file that no longer says what the tree does.
func (t *tree) stale() (map[string]string, error) {
	rewrites := map[string]func(old string) (string, error){
		surfaceFile:       func(string) (string, error) { return t.recorded.String(), nil },
		resultsFile:       func(string) (string, error) { return t.seen.text(t.cases), nil },
		compatibilityPage: func(old string) (string, error) { return withGap(old, t.recorded, t.own) },
		fixesPage: func(old string) (string, error) {
			fixes, err := parseFixTable(old, t.cases) // the page may have been edited during a long run
			return fixes.page(t.seen), err
		},
	}
	patches, err := patch.Load(t.repo)
	if err != nil {
		return nil, err
	}
	for _, p := range patches {
		rewrites["patches/"+p.Name] = func(old string) (string, error) {
			return withReleases(old, t.seen.header(among(p.Tests, t.cases))), nil
		}
	}
	stale := map[string]string{}
	for name, rewrite := range rewrites {
		old, err := readText(t.repo, name)
		if err != nil {
			return nil, err
		}
		text, err := rewrite(old)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if text != old {
			stale[name] = text
		}
	}
	return stale, nil
}

// save returns the names of the files that it changed.
func (t *tree) save() ([]string, error) {
	stale, err := t.stale()
	if err != nil {
		return nil, err
	}
	for name, text := range stale {
		if err := os.WriteFile(filepath.Join(t.repo, name), []byte(text), 0o644); err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(stale)), nil
}

func load[T any](repo, name string, parse func(text string) (T, error)) (value T, err error) {
	text, err := readText(repo, name)
	if err != nil {
		return value, err
	}
	if value, err = parse(text); err != nil {
		return value, fmt.Errorf("%s: %w", name, err)
	}
	return value, nil
}

func readText(repo, name string) (string, error) {
	content, err := textfile.Read(filepath.Join(repo, name))
	return string(content), err
}

// records yields the number and the words of each line that is not empty or a comment.
func records(text string) iter.Seq2[int, []string] {
	return func(yield func(int, []string) bool) {
		for i, line := range strings.Split(text, "\n") {
			if words := strings.Fields(line); len(words) > 0 && !strings.HasPrefix(words[0], "#") && !yield(i+1, words) {
				return
			}
		}
	}
}
