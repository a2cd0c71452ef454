package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/model"
)

const driverName = "fake"

// process is the truth about one start of a task.
type process struct {
	*driver.Task
	machine *machine
	// plugin is set if it is one.
	plugin *plugin

	startedAt, endedAt time.Time
	// askedToEnd is the first time that the agent tried to stop it.
	askedToEnd time.Time
	succeeded  bool
	// crashed says that a fault ended it, and rebooted that a power cut took it or the driver's record of it.
	crashed, rebooted bool
	// noticed says that the agent has been shown its end, and forgotten that it has destroyed its record.
	noticed, forgotten bool
}

func (p *process) String() string {
	return fmt.Sprintf("%s %s/%s#%d release %s on %s",
		model.ShortID(p.ID.AllocID), p.Env["NOMAD_ALLOC_NAME"], p.ID.Task, p.ID.Attempt, p.Env[envRelease], p.machine.name)
}

func (p *process) runs() bool { return p.endedAt.IsZero() }

func (p *process) record() *record { return p.machine.w.record(p.Owner.JobID) }

// reap brings the truth up to date with the fake kernel. It needs the lock.
func (p *process) reap() {
	status, _ := p.machine.kernel.Inspect(context.Background(), p.ID)
	if p.forgotten = status.State == driver.Absent; !p.runs() || status.State == driver.Running {
		return
	}
	p.endedAt, p.succeeded = time.Now(), status.State == driver.Exited && status.Exit.Succeeded()
	p.machine.w.note("task", "%s ends: %s, code %d", p, status.State, status.Exit.Code)
	p.machine.w.service(p.Owner.JobID, p.Owner.Group).changedAt = time.Now()
	if p.plugin != nil {
		go p.plugin.server.Stop()
	}
}

// running needs the lock.
func (m *machine) running() []*process {
	return slices.DeleteFunc(slices.Clone(m.processes), func(p *process) bool { return !p.runs() })
}

func (w *world) running() (all []*process) {
	for _, m := range w.machines {
		all = append(all, m.running()...)
	}
	return all
}

// processes returns the processes that ever ran and that keep accepts.
func (w *world) processes(keep func(*process) bool) (found []*process) {
	for _, m := range w.machines {
		for _, p := range m.processes {
			if keep(p) {
				found = append(found, p)
			}
		}
	}
	return found
}

func (m *machine) process(id driver.TaskID) *process {
	for _, p := range slices.Backward(m.processes) {
		if p.ID == id {
			return p
		}
	}
	return nil
}

// machineDriver is the fake driver with latencies, faults and a record of the truth.
type machineDriver struct{ m *machine }

func (d machineDriver) Name() string                { return driverName }
func (d machineDriver) Isolation() driver.Isolation { return driver.InImage }

func (d machineDriver) Fingerprint(ctx context.Context) driver.Fingerprint {
	return d.m.kernel.Fingerprint(ctx)
}

// act may hang before the effect and after it, so a call that fails may have worked.
func (d machineDriver) act(ctx context.Context, id driver.TaskID, effect func() error) (err error) {
	m, w := d.m, d.m.w
	if err := w.stall(ctx, &m.driverHung, pick(w.noise, 0, 0, 10*ms, 200*ms)); err != nil {
		return err
	}
	w.locked(func() {
		err = effect()
		if p := m.process(id); p != nil {
			p.reap()
		}
	})
	if err != nil {
		return err
	}
	return w.stall(ctx, &m.driverHung, pick(w.noise, 0, 0, 10*ms, 200*ms))
}

func (d machineDriver) Start(ctx context.Context, task *driver.Task) (status driver.Status, err error) {
	err = d.act(ctx, task.ID, func() (err error) {
		if known := d.m.process(task.ID); known == nil || known.forgotten {
			d.m.launch(task)
		}
		status, err = d.m.kernel.Start(ctx, task)
		return err
	})
	return status, err
}

func (m *machine) launch(task *driver.Task) {
	p := &process{Task: task, machine: m, startedAt: time.Now()}
	m.w.note("task", "%s starts", p)
	m.w.checkStart(p)
	m.w.checkOrder(p)
	m.w.checkRuns(p)
	m.w.checkDisk(p)
	m.w.service(p.Owner.JobID, p.Owner.Group).changedAt = time.Now()
	m.processes = append(m.processes, p)
	if task.Env["CSI_ENDPOINT"] != "" {
		p.plugin = startPlugin(p)
	}
	if runFor, err := time.ParseDuration(fmt.Sprint(task.Config["run_for"])); err == nil {
		time.AfterFunc(runFor+ms, func() { m.w.locked(p.reap) })
	}
}

func (d machineDriver) Inspect(ctx context.Context, id driver.TaskID) (status driver.Status, err error) {
	if err := d.m.w.stall(ctx, &d.m.driverHung, 0); err != nil {
		return status, err
	}
	d.m.w.locked(func() {
		status, err = d.m.kernel.Inspect(ctx, id)
		if p := d.m.process(id); p != nil && status.State != driver.Running {
			p.reap()
			p.noticed = true
		}
	})
	return status, err
}

// Wait never tells of an exit that comes while events are lost.
func (d machineDriver) Wait(ctx context.Context, id driver.TaskID) (driver.Status, error) {
	status, err := d.m.kernel.Wait(ctx, id)
	var lost bool
	if d.m.w.locked(func() { lost = d.m.eventsLost || d.m.driverHung }); lost {
		<-ctx.Done()
		return driver.Status{}, ctx.Err()
	}
	return status, err
}

func (d machineDriver) Signal(ctx context.Context, id driver.TaskID, signal string) error {
	return d.end(ctx, id, func() error { return d.m.kernel.Signal(ctx, id, signal) })
}

func (d machineDriver) Kill(ctx context.Context, id driver.TaskID) error {
	return d.end(ctx, id, func() error { return d.m.kernel.Kill(ctx, id) })
}

func (d machineDriver) Destroy(ctx context.Context, id driver.TaskID) error {
	return d.end(ctx, id, func() error { return d.m.kernel.Destroy(ctx, id) })
}

// end judges the decision to stop a task when it is made, however late the driver acts on it.
func (d machineDriver) end(ctx context.Context, id driver.TaskID, effect func() error) error {
	d.m.w.locked(func() {
		if p := d.m.process(id); ctx.Err() == nil && p != nil && p.runs() && p.askedToEnd.IsZero() {
			d.m.w.note("task", "%s is asked to end", p)
			d.m.w.checkServing(p)
			if p.askedToEnd = time.Now(); p.plugin != nil {
				d.m.w.checkPluginStop(p)
			}
		}
	})
	return d.act(ctx, id, effect)
}
