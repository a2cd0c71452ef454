// Command nomad is Drover: the CLI and the agent in one binary.
package main

import (
	"context"
	"os"

	"github.com/drover/drover/command"
)

// modes are the first arguments with which the agent starts this binary again.
var modes map[string]func(args []string) int

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	if len(args) > 0 && modes[args[0]] != nil {
		return modes[args[0]](args[1:])
	}
	return command.Main(context.Background(), args, command.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
}
