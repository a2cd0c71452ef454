package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/internal/panics"
	"github.com/drover/drover/model"
)

// inheritAtOnce is how many allocations are adopted together, so that their writes share commits.
const inheritAtOnce = 128

// InheritedRecords returns the first records of the allocations in node.Inherited, for Restore to find.
func InheritedRecords(node *Node) (changes []store.Change, _ error) {
	for id, from := range node.Inherited {
		alloc := assignment(from.Assigned)
		// The servers' version replaces this one as soon as it is heard.
		alloc.WantIndex = 0
		in := lifecycle.Input{Alloc: alloc, Now: time.Now(), Boot: node.Boot, Random: rand.Float64}
		state, stateErr := json.Marshal(progress{State: lifecycle.Inherit(in, from)})
		record, recordErr := json.Marshal(progressRecord{State: state})
		assigned, err := json.Marshal(assignmentRecord{alloc, alloc.Job})
		if err := errors.Join(stateErr, recordErr, err); err != nil {
			return nil, fmt.Errorf("allocation %s: %w", id, err)
		}
		changes = append(changes, store.Change{Table: store.Progress, Key: id, Value: record}, store.Change{Table: store.Assignments, Key: id, Value: assigned})
	}
	return changes, nil
}

// AwaitAdoption returns once the saved record of the allocation needs nothing of upstream's any more.
func AwaitAdoption(ctx context.Context, r *Runner) error {
	return r.await(ctx, func() bool { return !r.stored.adopting })
}

// heir is a Runner that adopts what upstream's client left of its allocation.
type heir struct{ *Runner }

// left is never nil. It is empty if upstream's record is gone.
func (h heir) left(task string) *handover.Task {
	if from := h.node.Inherited[h.id]; from != nil && from.Tasks[task] != nil {
		return from.Tasks[task]
	}
	return new(handover.Task)
}

// giveUpIfLost treats an allocation whose adoption can no longer be finished like one whose drivers have lost their records.
func (h heir) giveUpIfLost() {
	if !h.state.Adopting() || h.node.Inherited[h.id] != nil {
		return
	}
	h.state.Note(time.Now(), "", lifecycle.Event{Type: lifecycle.EventRecordLost, Text: "Upstream's record of this allocation was lost before it was adopted"})
	h.state.Adopted = h.state.Inherited
	for _, t := range h.state.Tasks {
		t.Foreign = false
	}
}

// adopts reports whether the task has a run of upstream's that its driver is still to adopt. It needs the lock, or
// that the runner does not run yet. After a reboot only a container is left: a process ID may be another's by then.
func (h heir) adopts(task string) bool {
	t, start := h.state.Tasks[task], h.left(task).Start
	return t.Foreign && start != nil && (start.ContainerID != "" || !h.node.Boot.CameAfter(t))
}

// inheritAll has the providers adopt each allocation for which they have yet to.
func inheritAll(runners map[string]*Runner) {
	var work sync.WaitGroup
	slots := make(chan struct{}, inheritAtOnce)
	for _, r := range runners {
		if r.state.Inherited {
			slots <- struct{}{}
			work.Go(func() {
				defer func() { <-slots }()
				if (heir{r}).inherit() {
					// Once a provider runs, its records must not be replaced by upstream's again. Run reports a failure.
					_ = r.save()
				}
			})
		}
	}
	work.Wait()
}

// inherit makes one try.
func (h heir) inherit() (done bool) {
	h.initProvisions()
	from, p := h.node.Inherited[h.id], &h.provisions
	if p.unadopted == nil && from != nil && from.Prepared && !from.Ended() {
		if !h.Dir().Exists() {
			// Should this fail, so does the next start of a task.
			_ = h.Dir().Make()
		}
		// Upstream writes it just before a task first starts, and Drover with the allocation's directory.
		if err := h.files().writePayloads(from.Assigned, func(task string) bool { return !h.left(task).HasPayload }); err != nil {
			p.unadopted = fmt.Errorf("%s to be written: %w", payload.Title, err)
		}
	}
	if p.unadopted != nil {
		h.WaitFor("", p.unadopted.Error())
		return false
	}
	h.WaitFor("", "")
	h.change(func() { h.state.ProvidersAdopted(h.input.Resources, from != nil && from.Prepared) })
	return true
}

func (h heir) keepTrying(ctx context.Context) {
	h.node.Logger.Warn("cannot adopt an allocation yet; its tasks run on", "alloc_id", h.id, "waiting_for", h.provisions.unadopted)
	h.Note("", api.TaskSetupFailure, "Its tasks run on unwatched, waiting for "+h.provisions.unadopted.Error())
	for backoff := endBackoff; backoff.Wait(ctx); {
		if h.inherit() {
			return
		}
	}
}

// adoptBy does nothing unless the allocation is Inherited. Its error completes "Waiting for ...".
func (h heir) adoptBy(provider *provide.Provider) error {
	from := h.node.Inherited[h.id]
	if !h.state.Inherited || from == nil || provider.Adopt == nil {
		return nil
	}
	if err := panics.Catch(h.node.Logger, provider.Title, func() error { return provider.Adopt(providerView(h), from) }); err != nil {
		return fmt.Errorf("%s to be adopted from upstream: %w", provider.Title, err)
	}
	return nil
}

// adoptTask performs a TakeOver step.
func (h heir) adoptTask(ctx context.Context, d driver.Driver, id driver.TaskID) (driver.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	h.mu.Lock()
	left, adopts, rebooted := h.left(id.Task), h.adopts(id.Task), h.node.Boot.CameAfter(h.state.Tasks[id.Task])
	h.mu.Unlock()
	if !adopts {
		return driver.Status{State: driver.Absent}, nil
	}
	adopter, can := d.(driver.Adopter)
	if missing, isMissing := d.(missingDriver); isMissing {
		return driver.Status{}, missing.err()
	} else if !can {
		return driver.Status{}, fmt.Errorf("driver %q cannot adopt tasks", d.Name())
	}
	start := *left.Start
	if rebooted || start.Helpers == nil {
		start.Helpers = noHelpers{}
	}
	task, err := starter{h.Runner, d, id}.describe(start.Env)
	if err != nil {
		return driver.Status{}, err
	}
	// A panic must not fail the task, which would stop it.
	var status driver.Status
	err = panics.Catch(h.node.Logger, fmt.Sprintf("driver %q", d.Name()), func() (err error) {
		status, err = adopter.Adopt(ctx, task, &start)
		return err
	})
	if err != nil {
		return status, errors.New(err.Error())
	}
	return status, nil
}

type noHelpers struct{}

func (noHelpers) StopLogging(context.Context) error { return nil }
func (noHelpers) Executor() handover.Executor       { return handover.Executor{} }
func (noHelpers) End(context.Context) error         { return nil }

// awaitTask returns when the driver knows the named task, or with "" every task. That takes a moment after the agent's start.
func (h heir) awaitTask(ctx context.Context, task string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err := h.await(ctx, func() bool {
		for name, t := range h.state.Tasks {
			if (task == "" || name == task) && t.Foreign {
				return false
			}
		}
		return true
	})
	if err != nil {
		return model.Unavailable.Errorf("the task has yet to be adopted from upstream: %v", err)
	}
	return nil
}
