// Command nomad is Drover: the CLI and the agent in one binary.
package main

import (
	"context"
	"os"

	"github.com/drover/drover/command"
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	if len(args) > 0 {
		if worker := workerMode(args[0]); worker != nil {
			return worker(args[1:])
		}
	}
	return command.Main(context.Background(), args, os.Stdin, os.Stdout, os.Stderr)
}
