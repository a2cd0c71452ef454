// Package gotest runs go test, and reads how each test ended.
package gotest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
)

// How a test ends, in the words of go test -json.
const (
	Pass = "pass"
	Fail = "fail"
	Skip = "skip"
)

// Test is one test or subtest.
type Test struct {
	End    string // empty if it never ended
	Output string
	Attrs  map[string]string
}

// Run runs go test in dir, with more NAME=value in its environment. Failed
// tests are a result. A failure that no test accounts for is an error.
func Run(ctx context.Context, dir string, env []string, args ...string) (map[string]Test, error) {
	cmd := exec.CommandContext(ctx, "go", append([]string{"test", "-json", "-count=1", "-timeout=30m"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	cmd.Env = append(os.Environ(), env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // let the harness clean up
	events, runErr := cmd.Output()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	tests, rest, err := Read(events)
	if err != nil || runErr == nil {
		return tests, err
	}
	for _, test := range tests {
		if test.End == Fail {
			return tests, nil
		}
	}
	return nil, fmt.Errorf("go test: %w\n%s", runErr, rest)
}

// Read reads the output of go test -json. The rest is what belongs to no test.
func Read(events []byte) (tests map[string]Test, rest string, err error) {
	tests = map[string]Test{}
	for line := range bytes.Lines(events) {
		var e struct{ Action, Test, Output, Key, Value string }
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, "", fmt.Errorf("go test printed %q: %w", line, err)
		}
		test, seen := tests[e.Test]
		if !seen {
			test.Attrs = map[string]string{}
		}
		test.Output += e.Output
		switch e.Action {
		case "attr":
			test.Attrs[e.Key] = e.Value
		case Pass, Fail, Skip:
			test.End = e.Action
		}
		tests[e.Test] = test
	}
	rest = tests[""].Output
	delete(tests, "")
	return tests, rest, nil
}
