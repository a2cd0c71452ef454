// Command rebase is make rebase. It compares a release of upstream with Drover,
// and rewrites what the repository says of upstream. See docs/internals/following-upstream.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/drover/drover/regression/gotest"
	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/patch"
)

// docsPart asks upstream nothing. Every run ends with it.
const docsPart = "docs"

var allParts = []string{"surface", "faults", "conformance", docsPart}

type options struct {
	upstream, only string
	parts          []string
}

// rebase is one run of the program.
type rebase struct {
	*tree
	out      io.Writer
	drover   binary
	upstream binary
	selected []string // the fault cases to run
}

func main() {
	upstream := flag.String("upstream", "", "`path` of upstream's binary")
	parts := flag.String("parts", strings.Join(allParts, ","), "comma-separated `names` of the parts to run; docs alone needs no upstream")
	only := flag.String("run", "", "run only the fault cases that match this `regexp`")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, options{upstream: *upstream, only: *only, parts: strings.Split(strings.ReplaceAll(*parts, " ", ""), ",")})
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "rebase:", err)
		os.Exit(1)
	}
}

func (o options) check() error {
	for _, part := range o.parts {
		switch {
		case !slices.Contains(allParts, part):
			return fmt.Errorf("no part is called %q; there are %s", part, strings.Join(allParts, ", "))
		case part != docsPart && o.upstream == "":
			return fmt.Errorf("the part %s needs -upstream=PATH", part)
		}
	}
	if o.only != "" && !slices.Contains(o.parts, "faults") {
		return errors.New("-run picks fault cases, but -parts leaves out faults")
	}
	return nil
}

func run(ctx context.Context, o options) error {
	if err := o.check(); err != nil {
		return err
	}
	repo, err := harness.RepoRoot()
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "rebase")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	s := &rebase{out: os.Stdout, drover: binary{path: filepath.Join(scratch, "nomad"), home: scratch}}
	if o.upstream != "" {
		if s.upstream, err = findUpstream(ctx, o.upstream, scratch); err != nil {
			return fmt.Errorf("%s: %w", o.upstream, err)
		}
	}
	if s.selected, err = patch.Select(repo, o.only); err != nil {
		return err
	}
	if err := harness.Build(s.drover.path); err != nil {
		return err
	}
	own, err := s.drover.learn(ctx)
	if err != nil {
		return fmt.Errorf("asking Drover: %w", err)
	}
	if s.tree, err = loadTree(repo, own); err != nil {
		return err
	}
	return s.run(ctx, o.parts)
}

// run goes on after a part has failed, so that what the others found is kept.
func (s *rebase) run(ctx context.Context, parts []string) error {
	steps := map[string]func(context.Context) error{
		"surface": s.compareSurface, "faults": s.runFaults, "conformance": s.runConformance, docsPart: s.writeDocs,
	}
	var errs []error
	for _, part := range allParts {
		if part != docsPart && (!slices.Contains(parts, part) || ctx.Err() != nil) {
			continue
		}
		fmt.Fprintf(s.out, "== %s\n\n", part)
		if err := steps[part](ctx); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", part, err))
		}
		fmt.Fprintln(s.out)
	}
	return errors.Join(errs...)
}

func (s *rebase) compareSurface(ctx context.Context) error {
	found, err := s.upstream.learn(ctx)
	if err != nil {
		return err
	}
	reportSurface(s.out, s.recorded, found, s.own)
	s.recorded = found
	return nil
}

func (s *rebase) runFaults(ctx context.Context) error {
	cases := among(s.selected, s.cases)
	if len(cases) == 0 {
		return errors.New("-run matches no case that can run on upstream")
	}
	results, err := patch.Run(ctx, s.repo, s.upstream.path, cases)
	if err != nil {
		return err
	}
	for _, name := range cases {
		s.seen.add(s.upstream.release, name, verdictOf(results[name].Outcome))
	}
	return reportFaults(s.out, s.fixes.faults, s.upstream.release, cases, results)
}

func (s *rebase) runConformance(ctx context.Context) error {
	env := []string{harness.UpstreamEnv + "=" + s.upstream.path, harness.BinaryEnv + "=" + s.drover.path}
	tests, err := gotest.Run(ctx, s.repo, env, "./regression/conformance")
	if err != nil {
		return err
	}
	return reportConformance(s.out, tests)
}

func (s *rebase) writeDocs(context.Context) error {
	changed, err := s.save()
	if err == nil {
		fmt.Fprintln(s.out, "Rewritten:", codes(changed))
	}
	return err
}
