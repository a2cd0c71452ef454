package provide

import (
	"context"
	"sync"

	"github.com/drover/drover/internal/notify"
)

// Rendering knows which tasks are waiting for their templates. Unlike a download or a pull,
// that wait may depend on the allocation's own services. Its zero value is ready.
type Rendering struct {
	mu      sync.Mutex
	tasks   map[allocTask]bool
	changed notify.Broadcast
}

type allocTask struct{ allocID, task string }

// Track wraps the Prepare of an allocation's templates.
func (r *Rendering) Track(allocID string, prepare func(context.Context, string) error) func(context.Context, string) error {
	return func(ctx context.Context, task string) error {
		r.set(allocTask{allocID, task}, true)
		defer r.set(allocTask{allocID, task}, false)
		return prepare(ctx, task)
	}
}

func (r *Rendering) set(key allocTask, waits bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tasks == nil {
		r.tasks = map[allocTask]bool{}
	}
	if r.tasks[key] = waits; !waits {
		delete(r.tasks, key)
	}
	r.changed.Notify()
}

// Waits reports whether a task is waiting for its templates.
func (r *Rendering) Waits(allocID, task string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tasks[allocTask{allocID, task}]
}

// Changed is closed when any answer of Waits may be out of date.
func (r *Rendering) Changed() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed.Changed()
}
