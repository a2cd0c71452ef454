package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/drover/drover/regression/harness"
)

// binary is a nomad program, which is asked only what needs no agent.
type binary struct {
	path    string
	home    string // a scratch directory
	release string // empty for Drover
}

// findUpstream refuses a program that is not a release of upstream.
func findUpstream(ctx context.Context, name, home string) (binary, error) {
	path, err := harness.FindBinary(name)
	if err != nil {
		return binary{}, err
	}
	release, err := harness.Version(ctx, path)
	if err != nil {
		return binary{}, err
	}
	if strings.Contains(release, "+drover") {
		return binary{}, fmt.Errorf("it is Drover (%s), not upstream", release)
	}
	return binary{path: path, home: home, release: release}, checkRelease(release)
}

// ask returns the command's standard output.
func (b binary) ask(ctx context.Context, stdin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	cmd := harness.Offline(ctx, b.home, b.path, args...)
	if b.release == "" {
		// Drover dials nothing unasked, and so is also read where there are no namespaces.
		cmd.SysProcAttr, cmd.Err = nil, nil
	}
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("nomad %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(stdout), nil
}

func (b binary) learn(ctx context.Context) (surface, error) {
	s, err := learnCommands(ctx, b)
	if err != nil {
		return surface{}, err
	}
	s.release = b.release
	s.fields, err = learnFields(ctx, b)
	return s, err
}
