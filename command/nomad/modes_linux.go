package main

import (
	"github.com/drover/drover/client/driver/container"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/client/provider/artifact"
)

func init() {
	modes = map[string]func([]string) int{
		keeper.Mode:         keeper.Main,
		artifact.Mode:       func([]string) int { return artifact.Main() },
		container.PauseMode: func([]string) int { return container.Pause() },
	}
}
