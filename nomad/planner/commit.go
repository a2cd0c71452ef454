package planner

import (
	"errors"
	"slices"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/core"
)

// planCommitter packs plans into raft entries, and submits each when it is
// full, so that the scheduler goes on while earlier plans are being written.
type planCommitter struct {
	submit func(model.Command) func() (model.Outcome, error)

	batch    []*model.Plan
	items    int
	inFlight []func() (model.Outcome, error)
	refused  bool
	err      error
}

func planItems(plan *model.Plan) int {
	items := len(plan.Stop) + len(plan.Update) + len(plan.Followups) + len(plan.Evals)
	for _, alloc := range plan.Place {
		items += placementItems(alloc)
	}
	return items
}

// placementItems counts an allocation with many tasks, ports or metrics as several.
func placementItems(alloc *model.Allocation) int {
	const partsPerItem = 8
	parts := len(alloc.Resources.Tasks) + len(alloc.Resources.Ports)
	if alloc.Metrics != nil {
		parts += len(alloc.Metrics.ConstraintFiltered) + len(alloc.Metrics.DimensionExhausted)
	}
	return 1 + parts/partsPerItem
}

func (c *planCommitter) add(plan *model.Plan) {
	if plan == nil {
		return
	}
	if planItems(plan) > core.EntryItems {
		c.addInParts(plan)
	} else {
		c.addWhole(plan)
	}
}

func (c *planCommitter) addWhole(plan *model.Plan) {
	if c.items+planItems(plan) > core.EntryItems {
		c.flush()
	}
	c.batch = append(c.batch, plan)
	c.items += planItems(plan)
}

// addInParts closes the plan's evaluations last, and only if every part went
// through. Otherwise they stay open, and the next round carries on from there.
func (c *planCommitter) addInParts(plan *model.Plan) {
	c.await()
	refusedBefore := c.refused
	c.refused = false
	addPart := func(part model.Plan) {
		part.Job, part.JobModifyIndex = plan.Job, plan.JobModifyIndex
		c.addWhole(&part)
	}

	addPart(model.Plan{EndDeployments: plan.EndDeployments, Deployment: plan.Deployment})
	others, placements := splitPlacements(plan)
	for stops := range slices.Chunk(others, core.EntryItems) {
		addPart(model.Plan{Stop: stops})
	}
	for updates := range slices.Chunk(plan.Update, core.EntryItems) {
		addPart(model.Plan{Update: updates})
	}
	for _, part := range placements {
		addPart(part)
	}
	if c.await(); !c.refused {
		addPart(model.Plan{Followups: plan.Followups, Evals: plan.Evals, Queued: plan.Queued})
	}
	c.refused = c.refused || refusedBefore
}

// splitPlacements cuts a plan's placements into parts that fill an entry. A stop goes
// with the first placement that needs it, so that the state refuses both or neither.
// Others are the stops that no placement needs.
func splitPlacements(plan *model.Plan) (others []model.AllocStop, parts []model.Plan) {
	unclaimed := make(map[string]model.AllocStop, len(plan.Stop))
	for _, stop := range plan.Stop {
		unclaimed[stop.ID] = stop
	}
	items := 0
	for _, alloc := range plan.Place {
		if len(parts) == 0 || items >= core.EntryItems {
			parts, items = append(parts, model.Plan{}), 0
		}
		part := &parts[len(parts)-1]
		part.Place, items = append(part.Place, alloc), items+placementItems(alloc)
		for _, id := range append(slices.Clip(alloc.Awaits), alloc.Previous) {
			if stop, found := unclaimed[id]; found {
				delete(unclaimed, id)
				part.Stop, items = append(part.Stop, stop), items+1
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(plan.Stop), func(stop model.AllocStop) bool {
		_, found := unclaimed[stop.ID]
		return !found
	}), parts
}

func (c *planCommitter) flush() {
	if len(c.batch) > 0 {
		c.inFlight = append(c.inFlight, c.submit(&model.CommitPlans{Plans: c.batch}))
	}
	c.batch, c.items = nil, 0
}

// await flushes the batch, and waits for every entry in flight.
func (c *planCommitter) await() {
	c.flush()
	for _, wait := range c.inFlight {
		outcome, err := wait()
		c.refused = c.refused || outcome.Refused > 0 || err != nil
		c.err = errors.Join(c.err, err)
	}
	c.inFlight = nil
}

// finish waits for every write, and reports whether any plan was not applied.
func (c *planCommitter) finish() (refused bool, err error) {
	c.await()
	return c.refused, c.err
}
