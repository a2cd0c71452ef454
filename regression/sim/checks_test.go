package sim

import (
	"cmp"
	"context"
	"time"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/model"
)

// checks stands in for the provider of services. Each service has one check, of the main task.
func (m *machine) checks(node *provide.Node) *provide.Provider {
	node.SetFacts("checks", func(facts *model.NodeFacts) { facts.Attributes["nomad.service_discovery"] = "true" })
	return &provide.Provider{ID: "checks", Title: "its checks", For: func(alloc provide.Alloc) *provide.Provision {
		if !alloc.Look().Alloc.Group().HasServices {
			return nil
		}
		return &provide.Provision{Run: func(ctx context.Context) { m.runChecks(ctx, alloc) }}
	}}
}

func (m *machine) runChecks(ctx context.Context, alloc provide.Alloc) {
	for told := (lifecycle.Checks{}); ctx.Err() == nil; {
		view := alloc.Look()
		found := lifecycle.Checks{JobModifyIndex: view.Alloc.JobModifyIndex, Failing: "its check to pass"}
		var changed chan struct{}
		m.w.locked(func() {
			task := view.Tasks[mainTask]
			if p := m.process(driver.TaskID{AllocID: view.Alloc.ID, Task: mainTask, Attempt: task.Attempt}); task.Up() && p != nil && p.passes() {
				found.Failing, found.PassingSince = "", cmp.Or(told.PassingSince, time.Now())
			}
			changed = m.w.changed
		})
		if found != told {
			told = found
			alloc.SetChecks(found)
		}
		select {
		case <-ctx.Done():
		case <-view.Changed:
		case <-changed:
		}
	}
}
