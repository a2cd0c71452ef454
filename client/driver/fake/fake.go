// Package fake is a driver whose tasks are only entries in memory, for
// tests and simulations. It works inside testing/synctest.
//
// A task's config scripts it:
//
//	run_for        a duration after which it exits by itself; without one it runs on
//	exit_code      the code that it then exits with
//	ignore_signals true if only Kill ends it
package fake

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/drover/drover/client/driver"
)

// Call is one call to the driver.
type Call struct {
	// Method is the name of a method of driver.Driver.
	Method string
	ID     driver.TaskID
	Signal string
	Time   time.Time
}

// Process is a start that took place.
type Process struct {
	Task *driver.Task
	driver.Status
	Destroyed bool

	ended chan struct{}
	timer *time.Timer
}

// Driver outlives the clients that use it, as real tasks do.
type Driver struct {
	name string

	mu        sync.Mutex
	intercept func(context.Context, Call) error
	calls     []Call
	history   []*Process
	known     map[driver.TaskID]*Process
}

// New returns a driver with no tasks.
func New(name string) *Driver { return &Driver{name: name, known: map[driver.TaskID]*Process{}} }

// Intercept has hook run before each call. It may block, and an error from it
// fails the call, which then has no effect.
func (d *Driver) Intercept(hook func(context.Context, Call) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.intercept = hook
}

// Calls returns the calls of one method so far.
func (d *Driver) Calls(method string) []Call {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.calls), func(call Call) bool { return call.Method != method })
}

// Processes returns every start so far, in order.
func (d *Driver) Processes() (all []Process) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.history {
		all = append(all, *p)
	}
	return all
}

// Exit ends a task from outside.
func (d *Driver) Exit(id driver.TaskID, exit driver.Exit) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.known[id].end(exit)
}

// Reboot ends and forgets every task.
func (d *Driver) Reboot() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id := range d.known {
		d.destroy(id)
	}
}

var (
	interrupted = driver.Exit{Code: 130, Signal: 2}
	killed      = driver.Exit{Code: 137, Signal: 9}
)

func (p *Process) end(exit driver.Exit) {
	if p == nil || p.State != driver.Running {
		return
	}
	p.State, p.Exit, p.FinishedAt = driver.Exited, exit, time.Now()
	if close(p.ended); p.timer != nil {
		p.timer.Stop()
	}
}

func (d *Driver) destroy(id driver.TaskID) {
	if p := d.known[id]; p != nil {
		p.end(killed)
		p.Destroyed = true
		delete(d.known, id)
	}
}

// call runs effect under the lock, and returns the task's status after it.
func (d *Driver) call(ctx context.Context, call Call, effect func(*Process)) (driver.Status, error) {
	call.Time = time.Now()
	d.mu.Lock()
	d.calls = append(d.calls, call)
	hook := d.intercept
	d.mu.Unlock()
	if hook != nil {
		if err := hook(ctx, call); err != nil {
			return driver.Status{}, err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	effect(d.known[call.ID])
	if p := d.known[call.ID]; p != nil {
		return p.Status, nil
	}
	return driver.Status{State: driver.Absent}, nil
}

func (d *Driver) Name() string { return d.name }

func (d *Driver) Fingerprint(context.Context) driver.Fingerprint {
	return driver.Fingerprint{Detected: true, Healthy: true, Description: "Healthy", Attributes: map[string]string{"driver." + d.name: "1"}}
}

func (d *Driver) Start(ctx context.Context, task *driver.Task) (driver.Status, error) {
	return d.call(ctx, Call{Method: "Start", ID: task.ID}, func(p *Process) {
		if p != nil {
			return
		}
		p = &Process{Task: task, Status: driver.Status{State: driver.Running, StartedAt: time.Now()}, ended: make(chan struct{})}
		d.known[task.ID], d.history = p, append(d.history, p)
		text, _ := task.Config["run_for"].(string)
		code, _ := task.Config["exit_code"].(float64)
		if runFor, err := time.ParseDuration(text); err == nil {
			p.timer = time.AfterFunc(runFor, func() { d.Exit(task.ID, driver.Exit{Code: int(code)}) })
		}
	})
}

func (d *Driver) Inspect(ctx context.Context, id driver.TaskID) (driver.Status, error) {
	return d.call(ctx, Call{Method: "Inspect", ID: id}, func(*Process) {})
}

func (d *Driver) Wait(ctx context.Context, id driver.TaskID) (driver.Status, error) {
	var found *Process
	status, err := d.call(ctx, Call{Method: "Wait", ID: id}, func(p *Process) { found = p })
	if err != nil || found == nil {
		return status, err
	}
	select {
	case <-ctx.Done():
		return driver.Status{}, ctx.Err()
	case <-found.ended:
		return found.Status, nil
	}
}

// Signal ends a task on SIGKILL, and unless it ignores them on SIGINT and SIGTERM.
func (d *Driver) Signal(ctx context.Context, id driver.TaskID, signal string) error {
	_, err := d.call(ctx, Call{Method: "Signal", ID: id, Signal: signal}, func(p *Process) {
		if signal == "SIGKILL" {
			p.end(killed)
		} else if p != nil && p.Task.Config["ignore_signals"] != true && (signal == "SIGINT" || signal == "SIGTERM") {
			p.end(interrupted)
		}
	})
	return err
}

func (d *Driver) Kill(ctx context.Context, id driver.TaskID) error {
	_, err := d.call(ctx, Call{Method: "Kill", ID: id}, func(p *Process) { p.end(killed) })
	return err
}

func (d *Driver) Destroy(ctx context.Context, id driver.TaskID) error {
	_, err := d.call(ctx, Call{Method: "Destroy", ID: id}, func(*Process) { d.destroy(id) })
	return err
}

// Inventory implements driver.Inventoried.
func (d *Driver) Inventory() driver.Inventory { return d }

// List implements driver.Inventory.
func (d *Driver) List() ([]driver.TaskID, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.known)), nil
}

// LoseRecords forgets every task, and leaves them running.
func (d *Driver) LoseRecords() {
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.known)
}

// Strays implements driver.Inventory.
func (d *Driver) Strays(context.Context) (strays []driver.Stray, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.history {
		if id := p.Task.ID; p.State == driver.Running && d.known[id] != p {
			strays = append(strays, driver.Stray{AllocID: id.AllocID, Task: id.Task, SharedDir: p.Task.SharedDir, End: func(ctx context.Context) error {
				_, err := d.call(ctx, Call{Method: "End", ID: id}, func(*Process) { p.end(killed) })
				return err
			}})
		}
	}
	return strays, nil
}
