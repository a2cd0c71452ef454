//go:build !linux

package command

import (
	"fmt"
	"runtime"
)

func (a agentCommand) Run([]string) int {
	fmt.Fprintf(a.Err, "An agent needs Linux; this build for %s is only the command line. Point it at an agent with -address or NOMAD_ADDR.\n", runtime.GOOS)
	return 1
}
