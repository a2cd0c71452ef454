// Command nomad is Drover: the CLI and the agent in one binary.
package main

import (
	"context"
	"os"

	"github.com/drover/drover/command"
)

func main() {
	streams := command.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	os.Exit(command.Main(context.Background(), os.Args[1:], streams))
}
