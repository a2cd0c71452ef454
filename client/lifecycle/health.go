package lifecycle

import (
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/nomad/model"
)

// Trial is the time in which an allocation has to prove healthy, for one
// deployment or, with no DeploymentID, for a migration.
type Trial struct {
	DeploymentID string `json:",omitempty"`
	Since        time.Time
}

// Checks is the state of an allocation's service checks. The zero value means
// that they pass, or that there are none.
type Checks struct {
	// Failing names a check that does not pass, and why.
	Failing string
	// PassingSince is when the last of them began to pass.
	PassingSince time.Time
}

type healthRule struct {
	minHealthy, deadline time.Duration
}

func (p *pass) healthRule() (rule healthRule, applies bool) {
	update, migrate := p.group.Update, p.group.Migrate
	switch {
	case p.Alloc.DeploymentID != "" && update != nil:
		return healthRule{*update.MinHealthyTime, *update.HealthyDeadline}, *update.HealthCheck != "manual"
	case p.Alloc.DeploymentID == "" && migrate != nil && p.Alloc.Job.Type() == api.JobTypeService:
		return healthRule{*migrate.MinHealthyTime, *migrate.HealthyDeadline}, true
	}
	return rule, false
}

// judgeHealth gives one verdict per trial. A restart is none: it only starts
// min_healthy_time anew.
func (p *pass) judgeHealth() {
	if p.Trial == nil || p.Trial.DeploymentID != p.Alloc.DeploymentID {
		p.Trial, p.Health = &Trial{DeploymentID: p.Alloc.DeploymentID, Since: p.Now}, nil
	}
	rule, applies := p.healthRule()
	if !applies || p.Health != nil || !p.Alloc.Wanted() {
		return
	}
	if p.any(func(t *Task) bool { return t.Failed }) {
		p.condemn(func(*api.Task, *Task) string { return "Unhealthy because of failed task" })
		return
	}
	// A restored task may well have been healthy in time.
	if p.Ending() || p.any(func(t *Task) bool { return t.Phase == Running && !t.seen && t.Doubt == "" }) {
		return
	}
	deadline := p.Trial.Since.Add(rule.deadline)
	if at, steady := p.healthyAt(rule); steady && !at.After(deadline) {
		if p.reached(at) {
			p.Health = &model.Health{DeploymentID: p.Trial.DeploymentID, Healthy: true, Time: p.Now}
		}
	} else if p.reached(deadline) {
		p.condemn(func(spec *api.Task, t *Task) string { return p.lateness(rule, spec, t) })
	}
}

// healthyAt says when the allocation will be healthy, if it stays as it is.
func (p *pass) healthyAt(rule healthRule) (at time.Time, steady bool) {
	since := p.Trial.Since
	for _, spec := range p.group.Tasks {
		switch t := p.Tasks[spec.Name]; {
		case isPoststop(spec), t.Phase == Dead:
		case t.Phase != Running || t.Stop != nil || t.Doubt != "":
			return at, false
		case t.StartedAt.After(since):
			since = t.StartedAt
		}
	}
	return since.Add(rule.minHealthy), true
}

func (p *pass) lateness(rule healthRule, spec *api.Task, t *Task) string {
	switch {
	case isPoststop(spec), t.Phase == Dead:
		return ""
	case t.Phase != Running:
		return fmt.Sprintf("Task not running by healthy_deadline of %s", rule.deadline)
	}
	return fmt.Sprintf("Task not running for min_healthy_time of %s by healthy_deadline of %s", rule.minHealthy, rule.deadline)
}

func (p *pass) condemn(why func(*api.Task, *Task) string) {
	p.Health = &model.Health{DeploymentID: p.Trial.DeploymentID, Time: p.Now}
	if p.Trial.DeploymentID == "" {
		return
	}
	for _, spec := range p.group.Tasks {
		t := p.Tasks[spec.Name]
		if text := why(spec, t); text != "" && (t.Failed || !p.Ending()) {
			t.record(p.Now, Event{Type: EventUnhealthy, Text: text})
		}
	}
}
