package driver

import "context"

// SharedCores is where the tasks run that reserve no cores.
type SharedCores struct {
	Cores []uint16
	// Limited is false if Cores are all that the agent has.
	Limited bool
}

// CoreSharer is a driver that can keep its tasks off the cores that others reserve.
type CoreSharer interface {
	// CorePool returns equal values for drivers that have one pool.
	CorePool() CorePool
}

// CorePool holds the tasks of a driver that reserve no cores.
type CorePool interface {
	// Set applies to every later start, and does not block.
	Set(SharedCores)
	// Move puts the running tasks on the cores that were set last.
	Move(ctx context.Context) error
}
