//go:build !linux

package command

import (
	"context"
	"fmt"
	"io"
	"runtime"
)

func (a agentCommand) Run([]string) int {
	fmt.Fprintf(a.Err, "An agent needs Linux; this build for %s is only the command line. Point it at an agent with -address or NOMAD_ADDR.\n", runtime.GOOS)
	return 1
}

func stopLocalTasks(context.Context, []string, []string, io.Writer) error {
	return fmt.Errorf("an agent needs Linux, and this build is for %s", runtime.GOOS)
}
