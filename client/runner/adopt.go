package runner

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/model"
)

// reacquireTimeout bounds each try at learning what an adopted allocation holds.
const reacquireTimeout = 10 * time.Second

// adopt returns the runner of an allocation that has run on this node, which has lost or collected its record.
func adopt(node *Node, alloc *model.Allocation, found traces) *Runner {
	attempts := map[string]int{}
	for _, task := range found.tasks {
		if task.recorded && alloc.TaskSpec(task.Task) != nil && task.inventory == inventoryOf(node.driverOf(alloc, task.Task)) {
			attempts[task.Task] = max(attempts[task.Task], task.attempt)
		}
	}
	r := newRunner(node, alloc, lifecycle.Adopt(alloc, attempts, isPlainPlugin(alloc.TaskGroup()), time.Now()), alloc.Observed.Seq)
	r.adopted, r.published = true, alloc.Observed.Provided
	r.state.Adopted = found.hasTasks() || found.dir && !alloc.Observed.Released
	compare(r, found)
	r.initProvisions()

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state.Began = lifecycle.StartedBefore(alloc); r.state.Adopted {
		r.state.AssumeHeld(r.input.Resources)
		node.claims.resume(r, alloc)
	}
	return r
}

// isPlainPlugin is true of a CSI plugin that needs no records. The other allocations need it to unmount their volumes.
func isPlainPlugin(group *api.TaskGroup) (plugin bool) {
	for _, task := range group.Tasks {
		if len(task.Templates)+len(task.Identities) > 0 || task.Vault != nil {
			return false
		}
		plugin = plugin || task.CSIPluginConfig != nil
	}
	return plugin
}

// reacquiring has a provider that lost its records make them anew, so that it knows what to give
// back. Acquire can be repeated, and saves what it is about to do even if that then fails.
func reacquiring(acquire, release func(context.Context) error) func(context.Context) error {
	if acquire == nil || release == nil {
		return release
	}
	var once sync.Once
	return func(ctx context.Context) error {
		once.Do(func() {
			ctx, cancel := context.WithTimeout(ctx, reacquireTimeout)
			defer cancel()
			_ = acquire(ctx)
		})
		return release(ctx)
	}
}

// compare checks the state of a runner that does not run yet against what was found of its
// allocation. Whatever the state does not account for must end before the runner goes on.
func compare(r *Runner, found traces) {
	alloc, s := r.input.Alloc, &r.node.survey
	// missing holds the tasks that may run although their drivers have no record of them.
	missing := map[string]driver.Inventory{}
	for name, t := range r.state.Tasks {
		recorded := slices.ContainsFunc(found.tasks, func(task foundTask) bool { return task.recorded && task.Task == name })
		mayRun := r.adopted && r.state.Adopted || (t.Phase == lifecycle.Running || t.Phase == lifecycle.Starting) && !r.node.Boot.CameAfter(t)
		if t.Foreign || r.state.Inherited {
			// Upstream may have died before it recorded a start.
			mayRun = !heir{r}.adopts(name) && t.Phase != lifecycle.Dead
		}
		if inventory := inventoryOf(r.node.driverOf(alloc, name)); inventory != nil && mayRun && !recorded {
			missing[name] = inventory
		}
	}
	// A stray with no name may be any task.
	spared := map[string]bool{}
	for name := range r.state.Tasks {
		if (heir{r}).adopts(name) {
			spared[name], spared[""] = true, true
		}
	}
	isOurs := func(stray foundTask) bool {
		return stray.AllocID == alloc.ID && !spared[stray.Task] && (stray.Own || stray.Task == "" || missing[stray.Task] == stray.inventory)
	}
	strays := slices.DeleteFunc(found.tasks, func(task foundTask) bool {
		if !task.recorded {
			return !isOurs(task)
		}
		t := r.state.Tasks[task.Task]
		return task.Task == "" || spared[task.Task] || t != nil && t.Attempt == task.attempt && (t.Leftover || t.Phase == lifecycle.Running || t.Phase == lifecycle.Starting)
	})
	unsearched := map[driver.Inventory]bool{}
	for _, inventory := range missing {
		if s.unsearched[inventory] {
			unsearched[inventory] = true
		}
	}
	if len(strays)+len(missing) == 0 {
		return
	}
	r.input.Strays = waitingForStrays
	r.endStrays = func(ctx context.Context) error {
		for inventory := range unsearched {
			more, err := s.search(ctx, inventory)
			if err != nil {
				return err
			}
			delete(unsearched, inventory)
			strays = append(strays, slices.DeleteFunc(more, func(stray foundTask) bool { return !isOurs(stray) })...)
		}
		var ending sync.WaitGroup
		errs := make([]error, len(strays))
		for i, stray := range strays {
			ending.Go(func() { errs[i] = s.end(ctx, stray) })
		}
		ending.Wait()
		return errors.Join(errs...)
	}
}

// clearStrays repeats endStrays until it succeeds, and then lets the runner go on.
func clearStrays(ctx context.Context, r *Runner) {
	for backoff := endBackoff; ; {
		err := r.endStrays(ctx)
		if err == nil {
			break
		}
		r.change(func() { r.input.Strays = waitingForStrays + ": " + err.Error() })
		if !backoff.Wait(ctx) {
			return
		}
	}
	// A process that does not say whose it is may be this allocation's.
	select {
	case <-r.node.survey.swept:
		r.change(func() { r.input.Strays = "" })
	case <-ctx.Done():
	}
}
