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
