package driver

import (
	"context"

	"github.com/drover/drover/client/handover"
)

// Adopter is a driver that can take over a task which upstream started.
type Adopter interface {
	// Adopt makes that run the one with the task's ID, as if Start had launched it, and ends its helpers. It never
	// signals the task. A run that is over is then Exited. It can be repeated, also after a kill at any point.
	Adopt(ctx context.Context, task *Task, start *handover.Start) (Status, error)
}

// NetworkAdopter is a NetworkOwner that can take over the container which upstream made to hold a namespace.
type NetworkAdopter interface {
	// AdoptNetwork makes that container the one that CreateNetwork finds and DestroyNetwork removes.
	// It succeeds if the container has ended or is gone, and can be repeated.
	AdoptNetwork(ctx context.Context, allocID, holder string) error
}

// Reinstater is a driver whose tasks need more of their directory under upstream than under Drover.
type Reinstater interface {
	// Reinstate puts that back into the directory of a task that does not run. It can be repeated.
	Reinstate(taskDir string) error
}
