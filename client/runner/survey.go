package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/internal/panics"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

const (
	searchTimeout = 5 * time.Second
	endTimeout    = driver.StrayGrace + callTimeout
)

var endBackoff = retry.Backoff{First: time.Second, Max: 10 * time.Second}

// survey is what the agent found on the node when it started, whatever its records say.
// Each allocation takes its part, and what none takes is ended.
type survey struct {
	node *Node
	// unsearched holds the inventories that could not be searched for strays. It does not change.
	unsearched map[driver.Inventory]bool
	// swept is closed once each unclaimed task has ended, or failed to at the first try.
	swept chan struct{}

	mu      sync.Mutex
	byAlloc map[string]traces
	// stubborn counts the unclaimed tasks that have yet to end.
	stubborn map[driver.Inventory]int
	waiting  map[*Runner]bool
}

// traces is what was found of one allocation.
type traces struct {
	dir   bool
	tasks []foundTask
}

func (t traces) hasTasks() bool { return len(t.tasks) > 0 }

// foundTask is a stray, or else a start of which its driver has a record.
type foundTask struct {
	driver.Stray
	inventory driver.Inventory
	recorded  bool
	attempt   int
}

func inventoryOf(d driver.Driver) driver.Inventory {
	if inventoried, ok := d.(driver.Inventoried); ok {
		return inventoried.Inventory()
	}
	return nil
}

func (s *survey) look(ctx context.Context, node *Node) error {
	s.node, s.swept, s.byAlloc = node, make(chan struct{}), map[string]traces{}
	s.unsearched, s.stubborn, s.waiting = map[driver.Inventory]bool{}, map[driver.Inventory]int{}, map[*Runner]bool{}
	entries, err := os.ReadDir(node.AllocDir)
	if err != nil {
		node.Logger.Warn("cannot list the allocation directory", "error", err)
	}
	for _, entry := range entries {
		s.byAlloc[entry.Name()] = traces{dir: true}
	}
	drivers, healthy := map[driver.Inventory]driver.Driver{}, map[driver.Inventory]bool{}
	for name, d := range node.Drivers {
		if inventory := inventoryOf(d); inventory != nil {
			drivers[inventory], healthy[inventory] = d, healthy[inventory] || node.Facts().Drivers[name].Healthy
		}
	}
	for inventory, d := range drivers {
		if err := panics.Catch(node.Logger, "the list of tasks", func() error { return s.list(d, inventory) }); err != nil {
			return fmt.Errorf("listing the tasks of driver %q: %w", d.Name(), err)
		}
		if s.unsearched[inventory] = !healthy[inventory]; healthy[inventory] {
			strays, err := s.search(ctx, inventory)
			if s.unsearched[inventory] = err != nil; err != nil {
				node.Logger.Warn("cannot look for tasks that have no record", "driver", d.Name(), "error", err)
			}
			for _, stray := range strays {
				s.add(stray)
			}
		}
	}
	return nil
}

func (s *survey) add(task foundTask) {
	found := s.byAlloc[task.AllocID]
	found.tasks = append(found.tasks, task)
	s.byAlloc[task.AllocID] = found
}

func (s *survey) list(d driver.Driver, inventory driver.Inventory) error {
	ids, err := inventory.List()
	for _, id := range ids {
		end := func(ctx context.Context) error { return endRecorded(ctx, d, id) }
		s.add(foundTask{driver.Stray{AllocID: id.AllocID, Task: id.Task, Own: true, End: end}, inventory, true, id.Attempt})
	}
	return err
}

func (s *survey) search(ctx context.Context, inventory driver.Inventory) (found []foundTask, _ error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	err := panics.Catch(s.node.Logger, "the search for tasks", func() error {
		strays, err := inventory.Strays(ctx)
		recorded, listErr := s.recordedElsewhere(inventory, strays)
		if listErr != nil {
			return listErr
		}
		for _, stray := range strays {
			if stray.Is != nil && slices.ContainsFunc(recorded, stray.Is) {
				continue
			}
			stray.Own = stray.Own || stray.SharedDir == allocdir.For(s.node.AllocDir, stray.AllocID).Path(allocdir.Shared)
			found = append(found, foundTask{Stray: stray, inventory: inventory})
		}
		return err
	})
	return found, err
}

// recordedElsewhere returns the starts that other inventories have records of, if any stray could be one of them.
func (s *survey) recordedElsewhere(inventory driver.Inventory, strays []driver.Stray) (all []driver.TaskID, _ error) {
	if !slices.ContainsFunc(strays, func(stray driver.Stray) bool { return stray.Is != nil }) {
		return nil, nil
	}
	listed := map[driver.Inventory]bool{inventory: true}
	for _, d := range s.node.Drivers {
		if other := inventoryOf(d); other != nil && !listed[other] {
			ids, err := other.List()
			if err != nil {
				return nil, err
			}
			all, listed[other] = append(all, ids...), true
		}
	}
	return all, nil
}

// endRecorded is the stop sequence for a task whose job is not known.
func endRecorded(ctx context.Context, d driver.Driver, id driver.TaskID) error {
	grace, cancel := context.WithTimeout(ctx, driver.StrayGrace)
	defer cancel()
	if id.Task != "" && d.Signal(grace, id, "SIGTERM") == nil {
		_, _ = d.Wait(grace, id) // what is left is killed
	}
	return d.Destroy(ctx, id)
}

func (s *survey) end(ctx context.Context, task foundTask) error {
	ctx, cancel := context.WithTimeout(ctx, endTimeout)
	defer cancel()
	s.node.Logger.Warn("ending a task that the node's records do not account for", "alloc_id", task.AllocID, "task", task.Task)
	return panics.Catch(s.node.Logger, "the end of a task", func() error { return task.End(ctx) })
}

func (s *survey) take(allocID string) traces {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.byAlloc, allocID)
	return s.byAlloc[allocID]
}

// unclaimed needs the lock. It leaves out what may be another agent's.
func (s *survey) unclaimed() (tasks []foundTask) {
	for _, found := range s.byAlloc {
		// A network's holder shows no directory, but goes with the tasks that do.
		if slices.ContainsFunc(found.tasks, func(task foundTask) bool { return task.Own && !task.recorded }) {
			tasks = append(tasks, slices.DeleteFunc(slices.Clone(found.tasks), func(task foundTask) bool { return !task.Own && task.Task != "" })...)
		} else {
			tasks = append(tasks, slices.DeleteFunc(slices.Clone(found.tasks), func(task foundTask) bool { return !task.Own })...)
		}
	}
	return tasks
}

// openIfAllClaimed lets allocations start without a wait if all that was found has its record.
func (s *survey) openIfAllClaimed() {
	if !s.node.HasUnclaimed() {
		close(s.swept)
	}
}

// HasUnclaimed reports whether tasks were found that no allocation has taken yet.
func (n *Node) HasUnclaimed() bool {
	n.survey.mu.Lock()
	defer n.survey.mu.Unlock()
	return len(n.survey.unclaimed()) > 0
}

// EndUnclaimed ends the tasks that no allocation has taken, and returns when they are gone or ctx
// ends. It is called once, when the node has heard of every allocation that the servers have for it.
func (n *Node) EndUnclaimed(ctx context.Context) {
	s := &n.survey
	var tried, ended sync.WaitGroup
	s.mu.Lock()
	tasks := slices.DeleteFunc(s.unclaimed(), s.spares)
	for _, task := range tasks {
		s.stubborn[task.inventory]++
	}
	clear(s.byAlloc)
	s.mu.Unlock()

	for _, task := range tasks {
		tried.Add(1)
		ended.Go(func() {
			err := s.end(ctx, task)
			tried.Done()
			for backoff := endBackoff; err != nil; err = s.end(ctx, task) {
				if n.Logger.Warn("cannot end a task", "alloc_id", task.AllocID, "task", task.Task, "error", err); !backoff.Wait(ctx) {
					return
				}
			}
			s.dropSecrets(task)
			s.change(func() { s.stubborn[task.inventory]-- })
		})
	}
	tried.Wait()
	s.change(func() {
		if !s.isSwept() && ctx.Err() == nil {
			close(s.swept)
		}
	})
	ended.Wait()
}

func (s *survey) spares(task foundTask) bool {
	if inventory, ok := task.inventory.(driver.Sparing); !ok || !inventory.SparesUnclaimed() {
		return false
	}
	s.node.Logger.Warn("a task that no allocation claims stays because of its driver's settings", "alloc_id", task.AllocID, "task", task.Task)
	return true
}

// dropSecrets leaves the rest of the directory, which may hold the only copy of some data.
func (s *survey) dropSecrets(task foundTask) {
	if filepath.IsLocal(task.AllocID) && filepath.IsLocal(task.Task) {
		if err := allocdir.For(s.node.AllocDir, task.AllocID).DropSecrets([]string{task.Task}); err != nil {
			s.node.Logger.Warn("cannot remove an allocation's secrets", "alloc_id", task.AllocID, "error", err)
		}
	}
}

func (s *survey) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	for waiter := range s.waiting {
		waiter.wake.Notify()
	}
	clear(s.waiting)
}

func (s *survey) isSwept() bool {
	select {
	case <-s.swept:
		return true
	default:
		return false
	}
}

const waitingForStrays = "the node to end tasks that its records do not account for"

// blocker holds a new allocation back while an unclaimed task may be a copy of it, or have its
// port. After the first try, a driver that cannot end one holds back only its own tasks.
func (s *survey) blocker(r *Runner, alloc *model.Allocation) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	blocked := !s.isSwept()
	for _, task := range alloc.Group().Tasks {
		blocked = blocked || s.stubborn[inventoryOf(s.node.driverOf(alloc, task.Name))] > 0
	}
	if !blocked {
		return ""
	}
	s.waiting[r] = true
	return waitingForStrays
}
