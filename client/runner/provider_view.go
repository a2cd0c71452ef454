package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"sync"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/model"
)

// providerView is a Runner as a provide.Alloc.
type providerView struct{ *Runner }

// Look returns a snapshot of the allocation.
func (r *Runner) Look() provide.View {
	r.mu.Lock()
	defer r.mu.Unlock()
	view := provide.View{
		Alloc: r.input.Alloc, Tasks: make(map[string]provide.TaskView, len(r.state.Tasks)),
		Ending: r.state.Ending(), Released: r.state.Released(), Changed: r.changed.Changed(),
	}
	for name, t := range r.state.Tasks {
		view.Tasks[name] = provide.TaskView{Phase: t.Phase, Attempt: t.Attempt, StartedAt: t.StartedAt, Stopping: t.Stop != nil, Address: t.Address}
	}
	return view
}

// update is like change, for edits that providers repeat. One that changes nothing wakes
// nobody, so a provider may make it whenever View.Changed is closed.
func (r *Runner) update(edit func() (changed bool)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if edit() {
		r.wake.Notify()
	}
}

func (v providerView) Grant(provider, task string, grant provide.Grant) {
	v.update(func() bool {
		key := grantKey{task, provider}
		if v.grants == nil {
			v.grants = map[grantKey]provide.Grant{}
		}
		changed := !reflect.DeepEqual(v.grants[key], grant)
		v.grants[key] = grant
		return changed
	})
}

func (v providerView) Publish(edit func(*model.Provided)) {
	v.update(func() bool {
		before := v.published
		edit(&v.published)
		return !reflect.DeepEqual(before, v.published)
	})
}

func (v providerView) SetChecks(checks lifecycle.Checks) {
	v.update(func() bool {
		changed := v.input.Checks != checks
		v.input.Checks = checks
		return changed
	})
}

// Note records an event for a task, or with "" for each.
func (r *Runner) Note(task, eventType, text string) {
	r.change(func() { r.state.Note(r.input.Now, task, lifecycle.Event{Type: eventType, Text: text}) })
}

// WaitFor says what the step under way for a task, or with "" for a resource, waits for.
func (r *Runner) WaitFor(task, reason string) {
	r.update(func() bool {
		if r.input.Waits[task] == reason {
			return false
		}
		if r.input.Waits == nil {
			r.input.Waits = map[string]string{}
		}
		r.input.Waits[task] = reason
		return true
	})
}

func (v providerView) Restart(task, reason string, failure bool) (err error) {
	v.change(func() { err = v.state.RestartFor(v.input, task, reason, failure) })
	return err
}

func (v providerView) Signal(ctx context.Context, task, signal, reason string) (err error) {
	if err := heir(v).awaitTask(ctx, task); err != nil {
		return err
	}
	var id driver.TaskID
	v.change(func() {
		if id, err = v.state.Up(v.input, task); err == nil {
			v.state.Note(v.input.Now, task, lifecycle.Event{Type: api.TaskSignaling, Text: signal, Cause: reason})
		}
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	d := v.node.driverOf(v.Summary().Alloc, task)
	return v.CallDriver(d, task, func() error { return d.Signal(ctx, id, signal) })
}

// Running returns the driver and the attempt of a task that runs.
func (r *Runner) Running(task string) (driver.Driver, driver.TaskID, error) {
	view := r.Look()
	if view.Tasks[task].Phase != lifecycle.Running {
		return nil, driver.TaskID{}, lifecycle.ErrNotRunning
	}
	return r.node.driverOf(view.Alloc, task), driver.TaskID{AllocID: r.id, Task: task, Attempt: view.Tasks[task].Attempt}, nil
}

// Exec runs a command beside a task, and returns its exit code.
func (r *Runner) Exec(ctx context.Context, task string, command *driver.Command) (int, error) {
	if err := (heir{r}).awaitTask(ctx, task); err != nil {
		return 0, err
	}
	d, id, err := r.Running(task)
	if err != nil {
		return 0, err
	}
	execer, ok := d.(driver.Execer)
	if !ok {
		return 0, model.Invalid.Errorf("driver %q cannot run commands beside a task", d.Name())
	}
	var code int
	err = r.CallDriver(d, task, func() (err error) {
		code, err = execer.Exec(ctx, id, command)
		return err
	})
	return code, err
}

func (v providerView) Fail(task, reason string) {
	v.change(func() { v.state.Fail(v.input, task, reason) })
}

// providerRecords is what the store holds in its Provisions table for one allocation.
type providerRecords struct {
	mu     sync.Mutex
	values map[string]json.RawMessage
}

func (v providerView) Save(key string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	v.records.mu.Lock()
	defer v.records.mu.Unlock()
	values := map[string]json.RawMessage{}
	maps.Copy(values, v.records.values)
	values[key] = encoded
	if encoded, err = json.Marshal(values); err == nil {
		err = v.node.Store.Write(store.Change{Table: store.Provisions, Key: v.id, Value: encoded})
	}
	if err == nil {
		v.records.values = values
	}
	return err
}

func (v providerView) Load(key string, value any) (bool, error) {
	v.records.mu.Lock()
	defer v.records.mu.Unlock()
	encoded, found := v.records.values[key]
	if !found {
		return false, nil
	}
	if err := json.Unmarshal(encoded, value); err != nil {
		return false, fmt.Errorf("the saved record %q is damaged: %w", key, err)
	}
	return true, nil
}
