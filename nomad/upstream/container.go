package upstream

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover/drover/client/handover"
)

const (
	dockerDriver, podmanDriver = "docker", "podman"
	// dockerLoggerKind copies a container's log from Docker to the FIFOs that logmon reads.
	dockerLoggerKind helperKind = "docker_logger"
)

// containerState is what the docker and podman drivers keep in a handle. The engine tells the rest.
type containerState struct {
	ContainerID string
	// ReattachConfig is Docker's logger, if logs are collected.
	ReattachConfig pluginAddress
}

// readContainer follows the reader of a task's other helpers.
func readContainer(t *clientTask, task *handover.Task) error {
	if task.Start == nil || t.spec.Driver != dockerDriver && t.spec.Driver != podmanDriver {
		return nil
	}
	// The plugin has releases of its own, so other fields are expected.
	state, err := decodeNested[containerState](&t.decoder, t.local.TaskHandle.DriverState)
	if state.ContainerID == "" {
		return fmt.Errorf("its %s driver's state: %w", t.spec.Driver, errors.Join(errors.New("it names no container"), err))
	}
	task.Start.ContainerID = state.ContainerID
	if helpers, ok := task.Start.Helpers.(*taskHelpers); ok {
		helpers.dockerLogger = state.ReattachConfig.helper()
	}
	return nil
}

// readPodmanPlugin finds the process of the podman driver, which outlives an agent that is killed.
func readPodmanPlugin(c *clientState, node *handover.Node) error {
	// Without the record there is nothing to end.
	stored, _ := decodeKey[struct{ ReattachConfigs map[string]pluginAddress }](&c.decoder, c.root.bucket("drivermanager"), "plugin_state")
	if at := value(stored).ReattachConfigs[podmanDriver].helper(); at.PID != 0 {
		// Its arguments are the operator's, so its socket alone identifies it. Containers are no children of it.
		node.EndPlugins = func(ctx context.Context) error { return endHelper(ctx, kindOf(at.PID), at) }
	}
	return nil
}
