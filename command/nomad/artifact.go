package main

import (
	"os"

	"github.com/drover/drover/client/artifact"
)

func init() {
	if len(os.Args) > 1 && os.Args[1] == artifact.Mode {
		os.Exit(artifact.Main())
	}
}
