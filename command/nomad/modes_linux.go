package main

import (
	"fmt"
	"os"

	"github.com/drover/drover/client/driver/container"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/client/provider/artifact"
	"github.com/drover/drover/client/provider/template"
	"github.com/drover/drover/nomad/upstream"
)

// platformWorkerMode covers the workers of the client, which runs only on Linux.
func platformWorkerMode(mode string) worker {
	switch mode {
	case keeper.Mode:
		return func(args []string) int { return keeper.Main(args, upstream.AskExit) }
	case artifact.Mode:
		return func([]string) int { return artifact.Main() }
	case template.Mode:
		return func(args []string) int {
			// Upstream has a helper of the same name, which takes arguments.
			if len(args) > 0 {
				return upstreamHelper(args)
			}
			return template.Main()
		}
	case container.PauseMode:
		return func([]string) int { return container.Pause() }
	}
	if upstream.IsHelperMode(mode) {
		return upstreamHelper
	}
	return nil
}

func upstreamHelper([]string) int {
	fmt.Fprintln(os.Stderr, upstream.BecomeHelper())
	return 1
}
