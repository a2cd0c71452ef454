package service

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
)

// state is how a check stands, in Consul's words.
type state string

const (
	// pending checks have not run yet, or their result cannot be had.
	pending  state = ""
	passing  state = "passing"
	warning  state = "warning"
	critical state = "critical"
)

type result struct {
	state      state
	output     string
	statusCode int
	at         time.Time
	// badSince is when the check began to count towards check_restart.
	badSince time.Time
}

// record stores a result, and reports whether its state changed. It needs the lock.
func (e *entry) record(c check, r result) (changed bool) {
	before := e.results[c.id]
	r.at = time.Now()
	if restart := c.CheckRestart; restart != nil && (r.state == critical || r.state == warning && !restart.IgnoreWarnings) {
		r.badSince = cmp.Or(before.badSince, r.at)
	}
	e.results[c.id] = r
	return r.state != before.state || !r.badSince.Equal(before.badSince)
}

func (c check) acceptable(s state) bool {
	return s == passing || c.OnUpdate == api.OnUpdateIgnore || s == warning && c.OnUpdate == api.OnUpdateIgnoreWarn
}

// failingCheck completes "Waiting for ...". It leaves a check's output out, which may differ on every run.
func (e *entry) failingCheck() string {
	for _, c := range e.checks {
		if found := e.results[c.id].state; !c.acceptable(found) {
			return fmt.Sprintf("check %q of service %q to pass", c.Name, e.name)
		}
	}
	return ""
}

func (s observation) failing() string {
	switch {
	case s.problemText() != "":
		return fmt.Sprintf("service %q to be registered: %s", s.Name, s.problemText())
	case s.entry != nil && s.entry.failingCheck() != "":
		return s.entry.failingCheck()
	case s.entry == nil || !s.entry.registered:
		return fmt.Sprintf("service %q to be registered", s.Name)
	}
	return ""
}

func (a *allocation) updateHealth(view provide.View, observations []observation, now time.Time) {
	health := lifecycle.Checks{JobModifyIndex: view.Alloc.JobModifyIndex}
	for _, s := range observations {
		if health.Failing == "" && s.expected(view) {
			health.Failing = s.failing()
		}
	}
	if health.Failing == "" {
		health.PassingSince = cmp.Or(a.health.PassingSince, now)
	}
	a.health = health
	a.SetChecks(health)
}

// restartUnhealthy carries out check_restart, and says when it may have to next.
func (a *allocation) restartUnhealthy(view provide.View, observations []observation, now time.Time) (next time.Time) {
	for _, s := range observations {
		if s.entry == nil {
			continue
		}
		for _, c := range s.entry.checks {
			tasks := s.restartedBy(c, view)
			switch due := s.entry.restartDue(c, view, tasks); {
			case due.IsZero():
			case due.After(now):
				next = earliest(next, due)
			default:
				for _, task := range tasks {
					// It fails only for a task that has begun to stop meanwhile.
					_ = a.Restart(task, fmt.Sprintf("healthcheck: check %q unhealthy", c.Name), true)
				}
				s.entry.forget(c)
			}
		}
	}
	return next
}

// restartedBy returns the task of a check, or for a check of the group every task that is up.
// It returns none until the tasks that serve the service have started.
func (d declared) restartedBy(c check, view provide.View) (tasks []string) {
	for _, server := range d.servingTasks() {
		if task := view.Tasks[server.Name]; !task.Up() && task.Phase != lifecycle.Dead {
			return nil
		}
	}
	_, named := view.Tasks[c.TaskName]
	for _, task := range d.group.Tasks {
		if view.Tasks[task.Name].Up() && (!named || task.Name == c.TaskName) {
			tasks = append(tasks, task.Name)
		}
	}
	return tasks
}

// restartDue is when the check will have failed limit times in a row after the grace period, or zero.
func (e *entry) restartDue(c check, view provide.View, tasks []string) time.Time {
	bad := e.results[c.id].badSince
	if bad.IsZero() || c.CheckRestart.Limit == 0 || len(tasks) == 0 {
		return time.Time{}
	}
	started := e.since
	for _, task := range tasks {
		started = latest(started, view.Tasks[task].StartedAt)
	}
	first := latest(bad, started.Add(*c.CheckRestart.Grace))
	const longest = 100 * 365 * 24 * time.Hour
	further := min(int64(c.CheckRestart.Limit-1), int64(longest/c.Interval))
	return first.Add(time.Duration(further) * c.Interval)
}

func (e *entry) forget(c check) {
	r := e.results[c.id]
	r.badSince = time.Time{}
	e.results[c.id] = r
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
