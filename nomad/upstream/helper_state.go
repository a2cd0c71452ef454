package upstream

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/drover/drover/client/handover"
)

// nativeDrivers run a task as the child of an executor.
var nativeDrivers = []string{"raw_exec", "exec", "java"}

// pluginAddress is how state.db names a helper or a plugin.
type pluginAddress struct {
	Addr string
	Pid  int
}

func (a pluginAddress) helper() helperAddress { return helperAddress{PID: a.Pid, Socket: a.Addr} }

// nativeState is what the nativeDrivers keep in a handle, beside a copy of its config.
type nativeState struct {
	// ReattachConfig is the executor, and Pid the task.
	ReattachConfig pluginAddress
	Pid            int
}

func readHelpers(t *clientTask, task *handover.Task) error {
	if task.Start == nil {
		return nil
	}
	helpers := new(taskHelpers)
	task.Start.Helpers = helpers
	if text := t.local.Hooks["logmon"].Data["reattach_config"]; text != "" {
		var logmon pluginAddress
		if err := json.Unmarshal([]byte(text), &logmon); err != nil {
			return fmt.Errorf("the address of its logmon: %w", err)
		}
		helpers.logmon = logmon.helper()
	}
	if !slices.Contains(nativeDrivers, t.spec.Driver) {
		return nil
	}
	state, err := decodeNested[nativeState](&t.decoder, t.local.TaskHandle.DriverState)
	if state.Pid <= 0 {
		return fmt.Errorf("its %s driver's state: %w", t.spec.Driver, errors.Join(errors.New("it names no process"), err))
	}
	task.Start.PID, helpers.executor = state.Pid, state.ReattachConfig.helper()
	return nil
}
