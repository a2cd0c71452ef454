package harness

import (
	"context"
	"errors"
	"os/exec"
	"regexp"
)

// Offline prepares a command that needs no agent, for use outside the sandbox.
// It gets dir as its home, and starts only in a network namespace of its own.
func Offline(ctx context.Context, dir, binary string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir, cmd.Env = dir, environment(dir)
	cutOff(cmd)
	return cmd
}

// Version is the release that a binary says it is, such as 1.11.3.
func Version(ctx context.Context, binary string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	printed, err := Offline(ctx, "/", binary, "version").Output()
	found := regexp.MustCompile(`^Nomad v(\S+)`).FindSubmatch(printed)
	if found == nil {
		return "", errors.Join(errors.New("it does not print a version of Nomad"), err)
	}
	return string(found[1]), nil
}

// DependOnSources is for a test that runs Drover without a cluster. It keeps
// go test from serving a cached pass after Drover has changed.
func DependOnSources() { dependOnSources() }
