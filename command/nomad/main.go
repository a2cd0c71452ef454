// Command nomad is Drover: the CLI and the agent in one binary.
package main

import (
	"context"
	"os"

	"github.com/drover/drover/client/artifact"
	"github.com/drover/drover/client/driver/container"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/command"
)

func main() { os.Exit(run(os.Args[1:])) }

// run also enters the modes in which the agent starts this binary again.
func run(args []string) int {
	if len(args) > 0 {
		switch args[0] {
		case keeper.Mode:
			return keeper.Main(args[1:])
		case artifact.Mode:
			return artifact.Main()
		case container.PauseMode:
			return container.Pause()
		}
	}
	return command.Main(context.Background(), args, command.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
}
