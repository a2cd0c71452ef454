package keeper

import (
	"errors"
	"fmt"
	"sync"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/keeper/internal/fence"
)

// coreTable keeps each task on the cores that it reserves, or else on the shared ones.
type coreTable struct {
	// mu is held around each fork, so that no process misses a change.
	mu     sync.Mutex
	shared driver.SharedCores
	tasks  map[string]placement
}

// placement is what it takes to move a task's processes.
type placement struct {
	fence    fence.Fence
	session  int
	reserved []uint16
}

// coresOf returns nothing for a task that may run anywhere.
func (table *coreTable) coresOf(reserved []uint16) []uint16 {
	if len(reserved) == 0 && table.shared.Limited {
		return table.shared.Cores
	}
	return reserved
}

// place calls fork with the cores to set as the child's affinity, where no cpuset does it.
func (table *coreTable) place(t *task, reserved []uint16, fork func(affinity []uint16) (child, error)) (child, error) {
	table.mu.Lock()
	defer table.mu.Unlock()
	affinity := reserved
	if cores := table.coresOf(reserved); len(cores) > 0 {
		if err := t.Fence.Confine(cores); errors.Is(err, fence.ErrNoCpuset) {
			affinity = cores
		} else if err != nil {
			return child{}, fmt.Errorf("placing the task on cores %v: %w", cores, err)
		}
	}
	forked, err := fork(affinity)
	if err == nil {
		table.tasks[t.name] = placement{t.Fence, forked.id.PID, reserved}
	}
	return forked, err
}

// add takes in a task that an earlier keeper started.
func (table *coreTable) add(t *task) {
	table.mu.Lock()
	defer table.mu.Unlock()
	if t.Setting != nil && t.Process.Alive() {
		table.tasks[t.name] = placement{t.Fence, t.Process.PID, t.Setting.Cores}
	}
}

func (table *coreTable) remove(t *task) {
	table.mu.Lock()
	defer table.mu.Unlock()
	delete(table.tasks, t.name)
}

// share changes the shared cores, and moves the running tasks.
func (table *coreTable) share(shared driver.SharedCores, warn func(string, ...any)) {
	table.mu.Lock()
	defer table.mu.Unlock()
	limited := table.shared.Limited || shared.Limited
	table.shared = shared
	for name := range table.tasks {
		table.move(name, limited, warn)
	}
}

// apply moves a task that has just been added.
func (table *coreTable) apply(name string, warn func(string, ...any)) {
	table.mu.Lock()
	defer table.mu.Unlock()
	if _, added := table.tasks[name]; added {
		table.move(name, table.shared.Limited, warn)
	}
}

func (table *coreTable) move(name string, limited bool, warn func(string, ...any)) {
	p := table.tasks[name]
	cores := table.coresOf(p.reserved)
	err := p.fence.Confine(cores)
	if errors.Is(err, fence.ErrNoCpuset) {
		if err = nil; limited && len(p.reserved) == 0 {
			err = p.fence.SetAffinity(p.session, cores)
		}
	}
	if err != nil {
		warn("task %s: moving it to cores %v: %v", name, cores, err)
	}
}
