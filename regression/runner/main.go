// Command runner is make regression. It runs the fault cases against Drover,
// against Drover with each patch reversed, and against upstream if given.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/patch"
)

// subject is a binary, and what each of its cases must come out as.
type subject struct {
	title   string
	binary  func(scratch string) (string, error)
	cases   []string
	want    outcome
	results map[string]result
}

func main() {
	upstream := flag.String("upstream", "", "`path` of upstream's binary, on which every fault must reproduce")
	older := flag.String("older", "", "`path` of an older release, for the cases that name it")
	only := flag.String("run", "", "run only the cases that match this `regexp`")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	failed, err := run(ctx, *upstream, *older, *only)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "regression:", err)
	}
	if err != nil || failed > 0 {
		os.Exit(1)
	}
}

func run(ctx context.Context, upstream, older, only string) (failed int, err error) {
	repo, err := harness.RepoRoot()
	if err != nil {
		return 0, err
	}
	cases, err := selectCases(repo, only)
	if err != nil {
		return 0, err
	}
	subjects, err := plan(repo, upstream, older, cases)
	if err != nil {
		return 0, err
	}
	for _, s := range subjects {
		fmt.Printf("Running %d cases on %s\n", len(s.cases), s.title)
		// A subject that cannot run fails its cases, and the others still get their turn.
		if err := s.run(ctx, repo); err != nil {
			fmt.Printf("%s: %v\n", s.title, err)
		}
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
	}
	return report(os.Stdout, cases, subjects), nil
}

func selectCases(repo, only string) ([]string, error) {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	all, err := patch.Cases(repo)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(name string) bool { return !pattern.MatchString(name) })
	if len(all) == 0 {
		return nil, fmt.Errorf("no case matches %q", only)
	}
	guards := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !patch.IsGuard(name) })
	return append(slices.DeleteFunc(all, patch.IsGuard), guards...), nil
}

func plan(repo, upstream, older string, cases []string) ([]*subject, error) {
	patches, err := patch.Load(repo)
	if err != nil {
		return nil, err
	}
	subjects := []*subject{{title: "Drover", cases: cases, want: fixed, binary: func(scratch string) (string, error) {
		return build(scratch)
	}}}
	for _, p := range patches {
		named := slices.DeleteFunc(slices.Clone(cases), func(name string) bool { return !slices.Contains(p.Tests, name) })
		subjects = append(subjects, &subject{
			title: "without " + p.Number(), cases: named, want: reproduced,
			binary: func(scratch string) (string, error) {
				overlay, err := p.Reverse(repo, scratch)
				if err != nil {
					return "", err
				}
				return build(scratch, "-overlay", overlay)
			},
		})
	}
	for _, name := range []string{upstream, older} {
		if name == "" {
			continue
		}
		s, err := release(repo, name, name == upstream, cases)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		subjects = append(subjects, s)
	}
	return slices.DeleteFunc(subjects, func(s *subject) bool { return len(s.cases) == 0 }), nil
}

// release is an upstream binary. It gets the cases that name its version and,
// if it is the current one, those that name none.
func release(repo, name string, current bool, cases []string) (*subject, error) {
	path, err := harness.FindBinary(name)
	if err != nil {
		return nil, err
	}
	printed, err := exec.Command(path, "version").Output()
	found := regexp.MustCompile(`^Nomad v(\S+)`).FindSubmatch(printed)
	if found == nil {
		return nil, errors.Join(errors.New("it does not print a version"), err)
	}
	version := string(found[1])
	releases, err := patch.Releases(repo)
	cases = slices.DeleteFunc(slices.Clone(cases), func(name string) bool {
		named, limited := releases[name]
		return patch.IsGuard(name) || !slices.Contains(named, version) && (limited || !current)
	})
	return &subject{title: "upstream " + version, cases: cases, want: reproduced, binary: func(string) (string, error) { return path, nil }}, err
}

func build(scratch string, flags ...string) (string, error) {
	binary := filepath.Join(scratch, "nomad")
	return binary, harness.Build(binary, flags...)
}

func (s *subject) run(ctx context.Context, repo string) error {
	scratch, err := os.MkdirTemp("", "regression")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	binary, err := s.binary(scratch)
	if err != nil {
		return err
	}
	s.results, err = runCases(ctx, repo, binary, s.cases)
	return err
}
