package nomad_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver/fake"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/scheduler"
)

// quietTime is longer than any delay or deadline of these tests.
const quietTime = 50 * sec

// settle returns once raft has been idle for quietTime.
func (c *cluster) settle() {
	for range 15 {
		before := c.server.Replica().Stats()["last_log_index"]
		if pass(quietTime); c.server.Replica().Stats()["last_log_index"] == before {
			return
		}
	}
	c.t.Fatal("the cluster never stops writing")
}

// check holds a settled cluster against what its drivers saw.
func (c *cluster) check() {
	view := c.view()
	c.checkOverlaps()
	c.checkAllocs(view)
	for _, eval := range view.PendingEvals() {
		c.t.Errorf("pending evaluation: %s of %s", eval.TriggeredBy, eval.JobID)
	}
	for _, n := range view.Nodes() {
		if !n.Ready() {
			c.t.Errorf("node is not back: %s", n.Name)
		}
		if n.Drain != nil && !drainSparesGroup(view, n) {
			c.t.Errorf("drain never ends: %s", n.Name)
		}
	}
	for _, d := range view.ActiveDeployments() {
		if !awaitsOperator(d) && !isBlocked(view, d.JobKey()) {
			c.t.Errorf("deployment never ends: %s", d.JobID)
		}
	}
	for job := range view.JobsByPrefix(api.DefaultNamespace, "") {
		c.checkNothingOverlooked(view, job)
		for _, group := range job.Spec.TaskGroups {
			c.checkSlots(view, job, group)
		}
	}
	c.checkCollectionChangesNothing()
}

func awaitsOperator(d *model.Deployment) bool {
	return d.Status == api.DeploymentStatusPaused || d.RunningDescription() == model.DeploymentNeedsPromotion
}

func isBlocked(view *state.View, job model.JobKey) bool {
	return slices.ContainsFunc(view.BlockedEvals(), func(eval *model.Evaluation) bool { return model.EvalJob(eval) == job })
}

// drainSparesGroup reports whether a drain rightly waits, for a group that is
// short of working allocations. One without a verdict is no reason.
func drainSparesGroup(view *state.View, n *model.Node) bool {
	return n.Drain.Deadline == 0 && slices.ContainsFunc(view.AllocsByNode(n.ID), func(a *model.Allocation) bool {
		if a.Released() || a.Job.Type() != api.JobTypeService {
			return false
		}
		return len(slices.DeleteFunc(allocsOf(view, a.JobKey(), a.GroupName), isOutOfOrder)) < view.Job(a.JobKey()).Group(a.GroupName).Count
	})
}

func allocsOf(view *state.View, job model.JobKey, group string) []*model.Allocation {
	return slices.DeleteFunc(view.AllocsByJob(job), func(a *model.Allocation) bool { return a.GroupName != group })
}

func isOutOfOrder(a *model.Allocation) bool {
	return a.Released() || a.Health() != nil && !a.Health().Healthy
}

// start is one process, and where it ran.
type start struct {
	fake.Process
	node *node
}

func (s start) lifetime() period { return period{s.StartedAt, s.FinishedAt} }

func (s start) String() string {
	return fmt.Sprintf("%s (%s on %s)", s.Task.Env["NOMAD_ALLOC_NAME"], model.ShortID(s.Task.ID.AllocID), s.node.name)
}

func (c *cluster) starts() (all []start) {
	for _, n := range c.nodes {
		for _, p := range n.driver.Processes() {
			all = append(all, start{p, n})
		}
	}
	slices.SortStableFunc(all, func(a, b start) int { return a.StartedAt.Compare(b.StartedAt) })
	return all
}

// checkOverlaps looks at every two processes that ever ran at the same time.
func (c *cluster) checkOverlaps() {
	all := c.starts()
	for i, a := range all {
		for _, b := range all[i+1:] {
			same := func(name string) bool { return a.Task.Env[name] != "" && a.Task.Env[name] == b.Task.Env[name] }
			switch {
			case !a.lifetime().overlaps(b.lifetime()):
			case a.node == b.node && same("NOMAD_PORT_p"):
				c.t.Errorf("two holders of a port: %s and %s", a, b)
			case same("NOMAD_ALLOC_ID"), same("NOMAD_ALLOC_NAME") && !mayOverlap(a, b):
				c.t.Errorf("two copies of a task: %s and %s", a, b)
			}
		}
	}
}

// mayOverlap excuses canaries, and copies that were made because a node was silent.
func mayOverlap(a, b start) bool {
	if a.Task.Env["EVERYWHERE"] == "true" && a.node != b.node || a.Task.Env["CANARIES"] == "true" {
		return true
	}
	lately := period{a.StartedAt.Add(-quietTime), b.StartedAt.Add(sec)}
	return slices.ContainsFunc(slices.Concat(a.node.outages, b.node.outages), lately.overlaps)
}

func (c *cluster) checkAllocs(view *state.View) {
	running := map[string]bool{}
	for _, n := range c.nodes {
		for _, p := range n.running() {
			running[p.Task.ID.AllocID] = true
			if alloc := view.Alloc(p.Task.ID.AllocID); alloc == nil || !alloc.Wanted() || alloc.Released() {
				c.t.Errorf("process is not wanted: %s", start{p, n})
			}
		}
	}
	for alloc := range view.AllocsByPrefix("") {
		if !alloc.Released() && (!running[alloc.ID] || alloc.WaitingFor() != "" || alloc.Transition.Migrate) {
			c.t.Errorf("allocation is stuck: %s waits for %q", model.ShortID(alloc.ID), alloc.WaitingFor())
		}
	}
}

// checkNothingOverlooked finds lost wake-ups: one more evaluation must find nothing to do.
func (c *cluster) checkNothingOverlooked(view *state.View, job *model.Job) {
	blocked := isBlocked(view, job.JobKey)
	// A sysbatch job does not go after nodes that open once it has been placed.
	if job.Type() == api.JobTypeSysbatch && !blocked {
		return
	}
	round := scheduler.NewRound(view, time.Now(), rand.New(rand.NewPCG(1, 1)))
	plan := round.Evaluate(job.JobKey, []*model.Evaluation{model.NewEvaluation("extra", job, model.TriggerQueuedAllocs)})
	if len(plan.Place)+len(plan.Stop)+len(plan.Update)+len(plan.EndDeployments) > 0 || plan.Deployment != nil {
		c.t.Errorf("work was overlooked: %s has %d to place, stops %v, updates %v, deployment %v", job.ID, len(plan.Place), plan.Stop, plan.Update, plan.Deployment)
	}
	if queued, groups := plan.Queued["g"]+plan.Queued["h"], view.JobSummary(job.JobKey).Groups; queued != groups["g"].Queued+groups["h"].Queued || blocked != (queued > 0) {
		c.t.Errorf("queue is out of date: %s has %d to place, blocked %t", job.ID, queued, blocked)
	}
}

// checkSlots asks, without the scheduler's help, whether each slot of a job runs once.
func (c *cluster) checkSlots(view *state.View, job *model.Job, group *api.TaskGroup) {
	deployment := view.LatestDeployment(job.JobKey)
	heldBack := deployment != nil && deployment.JobModifyIndex == job.JobModifyIndex && deployment.Status != api.DeploymentStatusSuccessful
	live, ended := map[string]int{}, map[string]bool{}
	for _, alloc := range allocsOf(view, job.JobKey, *group.Name) {
		slot := fmt.Sprint(alloc.Index)
		if job.RunsOnEveryNode() {
			slot = alloc.NodeName
		}
		switch {
		case alloc.Released():
			ended[slot] = ended[slot] || (alloc.Wanted() || alloc.DesiredDescription == model.StopWorkDone) && alloc.CreateIndex >= job.RunIndex
		case job.Stop:
			c.t.Errorf("stopped job runs: %s", job.ID)
		case !alloc.Canary || !heldBack:
			if live[slot]++; live[slot] > 1 {
				c.t.Errorf("slot runs twice: %s %s", job.ID, slot)
			}
		}
	}
	if job.Stop || heldBack || job.Type() == api.JobTypeSysbatch {
		return
	}
	for _, n := range view.Nodes() {
		if !hasRoom(view, n, job, group) {
			continue
		}
		for index := range *group.Count {
			slot := fmt.Sprint(index)
			if job.RunsOnEveryNode() {
				slot = n.Name
			}
			if live[slot] == 0 && !ended[slot] {
				c.t.Errorf("slot is empty: %s %s fits on %s", job.ID, slot, n.Name)
			}
		}
	}
}

func hasRoom(view *state.View, n *model.Node, job *model.Job, group *api.TaskGroup) bool {
	apart := slices.ContainsFunc(group.Constraints, func(c *api.Constraint) bool { return c.Operand == api.ConstraintDistinctHosts })
	memory := *group.Tasks[0].Resources.MemoryMB
	for _, alloc := range view.AllocsByNode(n.ID) {
		if alloc.Released() {
			continue
		}
		memory += int(alloc.Resources.Tasks["t"].MemoryMB)
		ports := alloc.Resources.Ports
		if apart && alloc.JobID == job.ID && alloc.GroupName == *group.Name || len(ports) > 0 && len(group.Networks) > 0 && ports[0].Value == group.Networks[0].ReservedPorts[0].Value {
			return false
		}
	}
	return n.Schedulable() && memory <= nodeMemoryMB
}

func (c *cluster) checkCollectionChangesNothing() {
	if c.t.Failed() {
		return
	}
	c.note("before the check's gc:\n%s", c.describe())
	if err := c.server.Admin.CollectGarbage(); err != nil {
		c.t.Error(err)
	}
	view := c.view()
	c.checkNoGarbageIsLeft(view)
	for job := range view.JobsByPrefix(api.DefaultNamespace, "") {
		c.checkNothingOverlooked(view, job)
	}
}

// watchDeadlines runs until ctx ends, and objects to a deployment that runs out
// of time while nothing is in its way.
func (c *cluster) watchDeadlines(ctx context.Context) {
	for ctx.Err() == nil {
		time.Sleep(sec)
		view := c.view()
		for _, d := range view.ActiveDeployments() {
			for name, group := range d.Groups {
				left := time.Until(group.RequireProgressBy)
				if left <= 0 || left > sec || isHindered(view, d, name) {
					continue
				}
				if control.JudgeDeployment(alone(d, name), view.AllocsByDeployment(d), group.RequireProgressBy).Failure != nil {
					c.note("at the deadline:\n%s", c.describe())
					c.t.Errorf("deployment stalls: %s", d.JobID)
				}
			}
		}
	}
}

// alone returns the deployment with only one of its groups.
func alone(d *model.Deployment, group string) *model.Deployment {
	part := *d
	part.Groups = map[string]model.DeploymentGroup{group: d.Groups[group]}
	return &part
}

func isHindered(view *state.View, d *model.Deployment, group string) bool {
	if d.Groups[group].UnhealthyAllocs > 0 || d.Groups[group].DesiredTotal == 0 || isBlocked(view, d.JobKey()) {
		return true
	}
	return slices.ContainsFunc(view.PendingEvals(), func(eval *model.Evaluation) bool { return eval.JobID == d.JobID }) ||
		slices.ContainsFunc(allocsOf(view, d.JobKey(), group), func(a *model.Allocation) bool {
			return a.WaitingFor() != "" || a.Wanted() && a.DeploymentID == d.ID && (a.Released() || a.Health() == nil)
		})
}

func (c *cluster) describe() string {
	var out strings.Builder
	view := c.view()
	for _, n := range view.Nodes() {
		fmt.Fprintf(&out, "  node %s %s ineligible=%t drain=%t\n", n.Name, n.Status, n.Ineligible, n.Drain != nil)
	}
	for job := range view.JobsByPrefix(api.DefaultNamespace, "") {
		fmt.Fprintf(&out, "  job %s v%d stop=%t count=%d blocked=%t\n", job.ID, job.Version, job.Stop, job.Group("g").Count, isBlocked(view, job.JobKey))
		if d := view.LatestDeployment(job.JobKey); d != nil {
			for name, g := range d.Groups {
				fmt.Fprintf(&out, "    deployment %.8s v%d %q %s total=%d canaries=%d promoted=%t placed=%d healthy=%d unhealthy=%d\n",
					d.ID, d.JobVersion, d.StatusDescription, name, g.DesiredTotal, g.DesiredCanaries, g.Promoted, g.PlacedAllocs, g.HealthyAllocs, g.UnhealthyAllocs)
			}
		}
	}
	for _, a := range slices.SortedFunc(view.AllocsByPrefix(""), func(a, b *model.Allocation) int {
		return cmp.Or(cmp.Compare(a.JobID, b.JobID), cmp.Compare(a.CreateIndex, b.CreateIndex))
	}) {
		health := "none"
		if h := a.Health(); h != nil {
			health = fmt.Sprint(h.Healthy)
		}
		fmt.Fprintf(&out, "  %.8s %s v%d %s %.0f-%.0fs %s/%s deployment=%.8s canary=%t healthy=%s next=%.8s lost=%t migrate=%t %s\n",
			a.ID, a.Name(), a.Job.Version, a.NodeName, a.CreateTime.Sub(c.began).Seconds(), a.ModifyTime.Sub(c.began).Seconds(),
			a.Desired, a.ClientStatus(), a.DeploymentID, a.Canary, health, a.Next, a.Lost, a.Transition.Migrate, a.DesiredDescription)
	}
	return out.String()
}
