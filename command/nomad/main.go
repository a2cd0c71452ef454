// Command nomad is Drover: the CLI and the agent in one binary.
package main

import (
	"context"
	"os"

	"github.com/drover/drover/client/driver/container"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/command"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == keeper.Mode {
		os.Exit(keeper.Main(os.Args[2:]))
	}
	if len(os.Args) == 2 && os.Args[1] == container.PauseMode {
		os.Exit(container.Pause())
	}
	streams := command.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	os.Exit(command.Main(context.Background(), os.Args[1:], streams))
}
