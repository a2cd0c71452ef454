package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

// lastLook bounds the one read that names what is left after a wait was cut short.
const lastLook = 2 * time.Second

// awaitRelease returns once every allocation that a stop affects is released.
// If that cannot be confirmed, its error names those that may still run.
func (c *call) awaitRelease(s stop) error {
	w := &releaseWait{call: c, stop: s}
	err := w.watch(c.ctx, w.observe)
	if c.ctx.Err() != nil && !w.looked {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), lastLook)
		defer cancel()
		_ = w.watch(ctx, func(allocs []*allocStub) bool {
			w.observe(allocs)
			return true
		})
	}
	if !w.looked || len(w.open) > 0 {
		return w.unconfirmed(err)
	}
	if w.announced {
		c.stagef("Stop of %s confirmed", w.subject())
	}
	return nil
}

type releaseWait struct {
	*call
	stop
	open      []*allocStub // affected and not confirmed, as last seen
	looked    bool
	announced bool
}

func (w *releaseWait) subject() string {
	if w.allocID != "" {
		return fmt.Sprintf("allocation %q", w.id(w.allocID))
	}
	return fmt.Sprintf("job %q", w.jobID)
}

// watch feeds step the allocations that the stop may affect.
func (w *releaseWait) watch(ctx context.Context, step func([]*allocStub) bool) (err error) {
	if w.allocID != "" {
		err = watch(ctx, w.call, w.namespace, allocPath(w.allocID), func(a allocStub) bool { return step([]*allocStub{&a}) })
	} else {
		// A purge takes the job away, but all=true still lists its allocations.
		err = watch(ctx, w.call, w.namespace, jobPath(w.jobID)+"/allocations?all=true", step)
	}
	if isNotFound(err) {
		step(nil) // collected as garbage, which comes after the release
		return nil
	}
	return err
}

// observe reports what has changed, and whether there is nothing more to wait for.
func (w *releaseWait) observe(allocs []*allocStub) (done bool) {
	before := w.open
	w.open = w.stillOpen(allocs)
	if !w.looked && len(w.open) > 0 {
		w.stagef("Waiting for %s to stop", w.subject())
		w.announced = true
	}
	w.looked = true

	left := map[string]*allocStub{}
	for _, a := range before {
		left[a.ID] = a
	}
	for _, a := range w.open {
		if was := left[a.ID]; was == nil || stoppingText(was) != stoppingText(a) {
			w.progressf("Allocation %q on node %q: %s", w.id(a.ID), w.id(a.NodeID), stoppingText(a))
		}
		delete(left, a.ID)
	}
	for _, a := range allocs {
		if left[a.ID] != nil && !a.released() {
			w.progressf("Allocation %q was kept by a later run of the job", w.id(a.ID))
			delete(left, a.ID)
		}
	}
	for id := range sorted(left) {
		w.progressf("Allocation %q has stopped", w.id(id))
	}
	return !slices.ContainsFunc(w.open, func(a *allocStub) bool { return !a.outOfReach() })
}

// stillOpen picks the allocations that the stop affects and that are not confirmed.
func (w *releaseWait) stillOpen(allocs []*allocStub) (open []*allocStub) {
	for _, a := range allocs {
		switch {
		case w.allocID == "" && a.CreateIndex > w.index:
			// A later run made it.
		case a.released() && !a.outOfReach():
			// Confirmed.
		case a.released() && a.ModifyIndex < w.index && w.allocID == "" && a.replacedAmong(allocs):
			if !w.looked {
				w.warnf("Allocation %q was lost with node %q and replaced before this stop, and is not waited for.", w.id(a.ID), w.id(a.NodeID))
			}
		default:
			open = append(open, a)
		}
	}
	if slices.ContainsFunc(open, (*allocStub).wanted) && w.overtaken() {
		open = slices.DeleteFunc(open, (*allocStub).wanted)
	}
	return open
}

// overtaken reports whether the job was run again since the stop. Upstream
// stops allocations only when it evaluates the job, so it then keeps them.
func (w *releaseWait) overtaken() bool {
	if w.allocID != "" {
		return false
	}
	job, err := get[jobInfo](w.call, jobPath(w.jobID), w.query(w.namespace))
	return err == nil && !deref(job.Stop) && deref(job.JobModifyIndex) > w.index
}

// unconfirmed explains a wait that ended without proof. cause is nil when only
// allocations on unreachable nodes were left.
func (w *releaseWait) unconfirmed(cause error) error {
	reason := "a node does not answer"
	if errors.Is(cause, errTimeout) || (cause != nil && w.ctx.Err() == nil) {
		reason = cause.Error()
	} else if cause != nil {
		reason = "interrupted"
	}
	lines := []string{fmt.Sprintf("Could not confirm that %s has stopped: %s", w.subject(), reason)}
	for _, a := range w.open {
		lines = append(lines, fmt.Sprintf("  * Allocation %q on node %q%s: %s",
			w.id(a.ID), w.id(a.NodeID), inBrackets(a.NodeName), stoppingText(a)))
	}
	return failf("%s\nThe stop stays in force.", strings.Join(lines, "\n"))
}

func stoppingText(a *allocStub) string {
	switch {
	case a.outOfReach():
		return fmt.Sprintf("status is %q, so its tasks may still run", a.ClientStatus)
	case a.WaitingFor != "":
		return "waiting for " + format.Text(a.WaitingFor)
	default:
		return "stopping"
	}
}

// released reports whether the servers hold nothing for the allocation. That
// includes one whose node they gave up on.
func (a *allocStub) released() bool {
	if a.Released != nil {
		return *a.Released
	}
	return slices.Contains([]string{api.AllocClientStatusComplete, api.AllocClientStatusFailed, api.AllocClientStatusLost}, a.ClientStatus)
}

// outOfReach reports whether the allocation's node stopped heartbeating.
func (a *allocStub) outOfReach() bool {
	return a.ClientStatus == api.AllocClientStatusLost || a.ClientStatus == api.AllocClientStatusUnknown
}

// replacedAmong reports whether the job has gone on without the allocation.
func (a *allocStub) replacedAmong(allocs []*allocStub) bool {
	return a.NextAllocation != "" || slices.ContainsFunc(allocs, func(other *allocStub) bool {
		return other.Name == a.Name && other.CreateIndex > a.ModifyIndex && other.JobVersion != a.JobVersion
	})
}

func (a *allocStub) wanted() bool { return a.DesiredStatus == api.AllocDesiredStatusRun }
