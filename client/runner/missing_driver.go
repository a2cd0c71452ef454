package runner

import (
	"context"
	"fmt"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/model"
)

func (n *Node) driverOf(alloc *model.Allocation, task string) driver.Driver {
	name := alloc.TaskSpec(task).Driver
	if d := n.Drivers[name]; d != nil {
		return d
	}
	return missingDriver(name)
}

// missingDriver stands in for a driver that the agent's configuration no longer enables. Every
// call fails, since it cannot know what became of that driver's tasks.
type missingDriver string

func (m missingDriver) err() error {
	return fmt.Errorf("driver %q is not enabled on this node", string(m))
}

func (m missingDriver) Name() string                                        { return string(m) }
func (m missingDriver) Fingerprint(context.Context) driver.Fingerprint      { return driver.Fingerprint{} }
func (m missingDriver) Signal(context.Context, driver.TaskID, string) error { return m.err() }
func (m missingDriver) Kill(context.Context, driver.TaskID) error           { return m.err() }
func (m missingDriver) Destroy(context.Context, driver.TaskID) error        { return m.err() }

func (m missingDriver) Start(context.Context, *driver.Task) (driver.Status, error) {
	return driver.Status{}, m.err()
}

func (m missingDriver) Inspect(context.Context, driver.TaskID) (driver.Status, error) {
	return driver.Status{}, m.err()
}

func (m missingDriver) Wait(context.Context, driver.TaskID) (driver.Status, error) {
	return driver.Status{}, m.err()
}
