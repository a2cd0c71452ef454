package lifecycle

import (
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// HealthWindow is the period in which an allocation has to become healthy, for
// one deployment or, with no DeploymentID, for a migration.
type HealthWindow struct {
	DeploymentID string `json:",omitempty"`
	Since        time.Time
}

// Checks is the state of an allocation's services and their checks.
type Checks struct {
	// JobModifyIndex is the version of the job whose checks these are. Results for
	// another version say nothing of checks that were added since.
	JobModifyIndex uint64
	// Failing completes "Waiting for ...". It is empty if all is well.
	Failing string
	// PassingSince is when the last of them began to pass.
	PassingSince time.Time
}

func (p *planner) healthRule() (rule model.HealthPolicy, applies bool) {
	update, migrate := p.group.Update, p.group.Migrate
	switch {
	case p.Alloc.DeploymentID != "" && update.Defined:
		return update.Health, update.Health.Check != "manual"
	case p.Alloc.DeploymentID == "" && migrate.Defined && p.Alloc.Job.Type() == api.JobTypeService:
		return migrate.Health, true
	}
	return rule, false
}

// checks returns the state of the checks, as far as the rule asks for them.
func (p *planner) checks(rule model.HealthPolicy) Checks {
	switch {
	case rule.Check != "checks" || !p.group.HasServices:
		return Checks{}
	case p.Checks.JobModifyIndex != p.Alloc.JobModifyIndex || p.Checks == Checks{}:
		return Checks{Failing: "its services to be registered"}
	}
	return p.Checks
}

// updateHealth decides once for each HealthWindow. A restart does not make the
// allocation unhealthy: it only restarts min_healthy_time.
func (p *planner) updateHealth() {
	if p.HealthWindow == nil || p.HealthWindow.DeploymentID != p.Alloc.DeploymentID {
		p.HealthWindow, p.Health = &HealthWindow{DeploymentID: p.Alloc.DeploymentID, Since: p.Now}, nil
	}
	rule, applies := p.healthRule()
	if !applies || !p.Alloc.Wanted() {
		return
	}
	if p.Health != nil {
		p.followHealth(rule)
		return
	}
	if p.any(func(t *Task) bool { return t.Failed }) {
		p.markUnhealthy(func(*model.Task, *Task) string { return "Unhealthy because of failed task" })
		return
	}
	// Wait until a restored task has been inspected: it may have become healthy in time.
	if p.Ending() || p.any(func(t *Task) bool { return t.Phase == Running && !t.seen && t.DriverError == "" }) {
		return
	}
	deadline := p.HealthWindow.Since.Add(rule.Deadline)
	if at, steady := p.healthyAt(rule); steady && !at.After(deadline) {
		if p.reached(at) {
			p.Health = &model.Health{DeploymentID: p.HealthWindow.DeploymentID, Healthy: true, Time: p.Now}
		}
	} else if p.reached(deadline) {
		p.markUnhealthy(func(spec *model.Task, t *Task) string { return p.deadlineMessage(rule, spec, t) })
	}
}

// followHealth goes on saying what keeps the allocation from serving, since drains and
// roll-outs need to know how it is now. Only a deployment holds it to its verdict.
func (p *planner) followHealth(rule model.HealthPolicy) {
	if p.Ending() {
		return
	}
	switch at, steady := p.healthyAt(rule); {
	case !steady, p.Health.Healthy:
	case !p.reached(at):
		p.waitFor("its tasks to stay up for min_healthy_time of %s", rule.MinHealthyTime)
	case p.Health.DeploymentID == "":
		p.Health = &model.Health{Healthy: true, Time: p.Now}
	}
}

// healthyAt says when the allocation will be healthy, if it stays as it is.
func (p *planner) healthyAt(rule model.HealthPolicy) (at time.Time, steady bool) {
	since := p.HealthWindow.Since
	for _, spec := range p.group.Tasks {
		switch t := p.Tasks[spec.Name]; {
		case spec.IsPoststop(), t.Phase == Dead:
		case t.Phase != Running || t.Stop != nil || t.DriverError != "":
			return at, false
		case t.StartedAt.After(since):
			since = t.StartedAt
		}
	}
	checks := p.checks(rule)
	if checks.Failing != "" {
		p.waitFor("%s", checks.Failing)
		return at, false
	}
	if checks.PassingSince.After(since) {
		since = checks.PassingSince
	}
	return since.Add(rule.MinHealthyTime), true
}

func (p *planner) deadlineMessage(rule model.HealthPolicy, spec *model.Task, t *Task) string {
	switch {
	case spec.IsPoststop(), t.Phase == Dead:
		return ""
	case t.Phase != Running:
		return fmt.Sprintf("Task not running by healthy_deadline of %s", rule.Deadline)
	case p.checks(rule).Failing != "":
		return fmt.Sprintf("Task not healthy by healthy_deadline of %s: still waiting for %s", rule.Deadline, p.checks(rule).Failing)
	}
	return fmt.Sprintf("Task not running for min_healthy_time of %s by healthy_deadline of %s", rule.MinHealthyTime, rule.Deadline)
}

func (p *planner) markUnhealthy(why func(*model.Task, *Task) string) {
	p.Health = &model.Health{DeploymentID: p.HealthWindow.DeploymentID, Time: p.Now}
	if p.HealthWindow.DeploymentID == "" {
		return
	}
	for _, spec := range p.group.Tasks {
		t := p.Tasks[spec.Name]
		if text := why(spec, t); text != "" && (t.Failed || !p.Ending()) {
			t.record(p.Now, Event{Type: EventUnhealthy, Text: text})
		}
	}
}
