// Command runner is make regression. It runs the fault cases against Drover,
// against Drover with each patch reversed, and against upstream if given.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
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
	only := flag.String("run", "", "run only the cases that match this `regexp`")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	failed, err := run(ctx, *upstream, *only)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "regression:", err)
	}
	if err != nil || failed > 0 {
		os.Exit(1)
	}
}

func run(ctx context.Context, upstream, only string) (failed int, err error) {
	repo, err := harness.RepoRoot()
	if err != nil {
		return 0, err
	}
	cases, err := selectCases(repo, only)
	if err != nil {
		return 0, err
	}
	subjects, err := plan(repo, upstream, cases)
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

func plan(repo, upstream string, cases []string) ([]*subject, error) {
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
	if upstream != "" {
		path, err := harness.FindBinary(upstream)
		if err != nil {
			return nil, fmt.Errorf("-upstream: %w", err)
		}
		subjects = append(subjects, &subject{
			title: "upstream", cases: slices.DeleteFunc(slices.Clone(cases), patch.IsGuard), want: reproduced,
			binary: func(string) (string, error) { return path, nil },
		})
	}
	return slices.DeleteFunc(subjects, func(s *subject) bool { return len(s.cases) == 0 }), nil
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
