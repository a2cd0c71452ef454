// Package drivertest is the suite that every driver.Driver must pass. It runs
// real shell scripts, and judges by the process table and the log files.
package drivertest

import (
	"maps"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
)

// Subject is the driver under test.
type Subject struct {
	// NewNode prepares an empty node. Each call of its result is a start of the
	// agent on that node, and returns the driver and a way to stop that agent.
	NewNode func(t *testing.T) (startAgent func() (d driver.Driver, stopAgent func()))
	// Shell returns the config of a task that runs script in /bin/sh.
	Shell func(script string) map[string]any
}

// Run runs the suite.
func Run(t *testing.T, subject Subject) {
	all := maps.Clone(checks)
	maps.Copy(all, abilityChecks)
	maps.Copy(all, surroundingsChecks)
	for name, check := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &rig{T: t, shell: subject.Shell, startAgent: subject.NewNode(t), sleeper: NewSleeper(t), task: NewTask(t)}
			r.driver, r.stopAgent = r.startAgent()
			defer r.destroyAll()
			check(r)
		})
	}
}

// rig is one check's node, with one task.
type rig struct {
	*testing.T
	driver     driver.Driver
	shell      func(string) map[string]any
	startAgent func() (driver.Driver, func())
	stopAgent  func()
	task       *driver.Task
	sleeper    Sleeper
}

func (r *rig) destroyAll() {
	for id := r.task.ID; id.Attempt >= 0; id.Attempt-- {
		must.NoError(r, r.driver.Destroy(Context(r), id))
	}
}

func (r *rig) start(script string) driver.Status {
	r.Helper()
	r.task.Config = r.shell(script)
	status, err := r.driver.Start(Context(r), r.task)
	must.NoError(r, err)
	must.NotEq(r, driver.Absent, status.State)
	return status
}

// startSleeper starts a task whose main process is the sleeper.
func (r *rig) startSleeper() driver.Status {
	r.Helper()
	status := r.start("exec " + string(r.sleeper))
	r.sleeper.Await(r, 1)
	return status
}

func (r *rig) wait() driver.Status {
	r.Helper()
	status, err := r.driver.Wait(Context(r), r.task.ID)
	must.NoError(r, err)
	must.Eq(r, driver.Exited, status.State)
	return status
}

func (r *rig) run(script string) driver.Exit {
	r.Helper()
	r.start(script)
	return r.wait().Exit
}

func (r *rig) inspect() driver.Status {
	r.Helper()
	status, err := r.driver.Inspect(Context(r), r.task.ID)
	must.NoError(r, err)
	return status
}

func (r *rig) signal(name string) {
	r.Helper()
	must.NoError(r, r.driver.Signal(Context(r), r.task.ID, name))
}

func (r *rig) log(name string) string {
	r.Helper()
	return Log(r, r.task, name)
}
