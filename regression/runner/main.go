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
	want    patch.Outcome
	results map[string]patch.Result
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
	cases, err := patch.Select(repo, only)
	if err != nil {
		return 0, err
	}
	subjects, err := plan(ctx, repo, upstream, older, cases)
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

func plan(ctx context.Context, repo, upstream, older string, cases []string) ([]*subject, error) {
	patches, err := patch.Load(repo)
	if err != nil {
		return nil, err
	}
	subjects := []*subject{{title: "Drover", cases: cases, want: patch.Fixed, binary: func(scratch string) (string, error) {
		return build(scratch)
	}}}
	for _, p := range patches {
		named := slices.DeleteFunc(slices.Clone(cases), func(name string) bool { return !slices.Contains(p.Tests, name) })
		subjects = append(subjects, &subject{
			title: "without " + p.Number(), cases: named, want: patch.Reproduced,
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
		s, err := release(ctx, repo, name, name == upstream, cases)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		subjects = append(subjects, s)
	}
	return slices.DeleteFunc(subjects, func(s *subject) bool { return len(s.cases) == 0 }), nil
}

// release is an upstream binary. It gets the cases that name its version and,
// if it is the current one, those that name none.
func release(ctx context.Context, repo, name string, current bool, cases []string) (*subject, error) {
	path, err := harness.FindBinary(name)
	if err != nil {
		return nil, err
	}
	version, err := harness.Version(ctx, path)
	if err != nil {
		return nil, err
	}
	releases, err := patch.Releases(repo)
	cases = slices.DeleteFunc(slices.Clone(cases), func(name string) bool {
		named, limited := releases[name]
		return patch.IsGuard(name) || !slices.Contains(named, version) && (limited || !current)
	})
	return &subject{title: "upstream " + version, cases: cases, want: patch.Reproduced, binary: func(string) (string, error) { return path, nil }}, err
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
	s.results, err = patch.Run(ctx, repo, binary, s.cases)
	return err
}
