package container

import (
	"github.com/moby/moby/api/types/container"

	"github.com/drover/drover/client/driver"
)

// The states that only podman has, and that the driver has to tell from others.
const (
	stateConfigured  container.ContainerState = "configured"
	stateInitialized container.ContainerState = "initialized"
	stateStopping    container.ContainerState = "stopping"
	stateStopped     container.ContainerState = "stopped"
)

// isLive reports whether the engine says that a container's program runs, or is about to again.
func isLive(state *container.State) bool {
	switch state.Status {
	case container.StateRunning, container.StatePaused, container.StateRestarting, stateStopping:
		return true
	default:
		return state.Running || state.Paused
	}
}

// isUnstarted reports whether the engine knows of no run of a container's program. It may have a PID all the
// same: that of the runtime, which waits for the word to start or, after a start that failed late, is long gone.
func isUnstarted(state *container.State) bool {
	switch state.Status {
	case container.StateCreated, stateConfigured, stateInitialized:
		return true
	default:
		return !isLive(state) && parseTime(state.StartedAt).IsZero()
	}
}

// isOver is false of every state in which a container may hold a process or a port.
func isOver(status container.ContainerState) bool {
	return status == container.StateExited || status == stateStopped || status == container.StateDead
}

// exitOf names a signal only if it is known to have been sent, since engines give no more than a code.
func exitOf(state *container.State, rec record) driver.Exit {
	const signalled, kill = 128, 9
	// An engine that has not seen the end gives the code 0.
	sawEnd := state.Status == container.StateExited || state.Status == stateStopped || !isUnstarted(state) && !parseTime(state.FinishedAt).IsZero()
	if !sawEnd || state.ExitCode < 0 {
		return driver.Exit{Unknown: true}
	}
	exit := driver.Exit{Code: state.ExitCode, OOMKilled: (state.OOMKilled || rec.RanOutOfMemory) && state.ExitCode != 0}
	if signal := exit.Code - signalled; signal > 0 && signal == rec.LastSignal || signal == kill && exit.OOMKilled {
		exit.Signal = signal
	}
	return exit
}
