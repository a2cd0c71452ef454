package driver

import (
	"context"
	"time"
)

// StrayGrace is how long a task whose job is not known gets to exit, before it is killed.
const StrayGrace = 5 * time.Second

// Inventoried is a driver that can tell what it runs, to a client that may have lost its records.
type Inventoried interface {
	// Inventory returns equal values for drivers that share their tasks, as those of one keeper do.
	Inventory() Inventory
}

// Inventory finds tasks without being told their IDs.
type Inventory interface {
	// List returns every start of which the driver has a record. It reads only local
	// files. An ID without a Task is the holder of an allocation's network.
	List() ([]TaskID, error)
	// Strays looks for tasks of which the driver has lost its own record. Some may
	// be another agent's: the caller decides.
	Strays(ctx context.Context) ([]Stray, error)
}

// Sparing is an Inventory whose operator may have asked that tasks which no allocation claims be left alone.
type Sparing interface {
	SparesUnclaimed() bool
}

// Stray is a task that can no longer be watched, only ended.
type Stray struct {
	// AllocID, Task and SharedDir are each empty if they are not known.
	AllocID, Task, SharedDir string
	// Own says that it is sure to be this node's.
	Own bool
	// Is, if set, reports whether it is that start. Another driver of this node may have the
	// record, as when docker's socket is podman's.
	Is func(TaskID) bool
	// End asks it to exit, kills it after StrayGrace, and returns when it is gone.
	End func(ctx context.Context) error
}
