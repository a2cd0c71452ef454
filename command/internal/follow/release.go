package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
)

// finalReadTimeout bounds the read that lists the unreleased allocations when the wait
// was interrupted before its first answer.
const finalReadTimeout = 2 * time.Second

// Release returns once every allocation that a stop affects is released.
// If that cannot be confirmed, its error names those that may still run.
func Release(c *cli.Call, s Stop) error {
	w := &releaseWait{Call: c, Stop: s}
	err := w.watch(c.Ctx, w.observe)
	if c.Ctx.Err() != nil && !w.observed {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Ctx), finalReadTimeout)
		defer cancel()
		_ = w.watch(ctx, func(allocs []*lookup.AllocStub) bool {
			w.observe(allocs)
			return true
		})
	}
	if !w.observed || len(w.pending) > 0 {
		return w.unconfirmedError(err)
	}
	if w.announced {
		c.Stagef("Stop of %s confirmed", w.subject())
	}
	return nil
}

// A releaseWait is the state of one call of Release.
type releaseWait struct {
	*cli.Call
	Stop
	pending   []*lookup.AllocStub // affected and not confirmed, as last seen
	observed  bool
	announced bool
}

func (w *releaseWait) subject() string {
	if w.AllocID != "" {
		return fmt.Sprintf("allocation %q", w.ID(w.AllocID))
	}
	return fmt.Sprintf("job %q", w.JobID)
}

// watch feeds step the allocations that the stop may affect.
func (w *releaseWait) watch(ctx context.Context, step func([]*lookup.AllocStub) bool) (err error) {
	if w.AllocID != "" {
		err = Watch(ctx, w.Call, w.Namespace, lookup.AllocPath(w.AllocID), func(a lookup.AllocStub) bool { return step([]*lookup.AllocStub{&a}) })
	} else {
		// A purge takes the job away, but all=true still lists its allocations.
		err = Watch(ctx, w.Call, w.Namespace, lookup.JobPath(w.JobID)+"/allocations?all=true", step)
	}
	if cli.IsNotFound(err) {
		step(nil) // garbage collected, which happens only after the release
		return nil
	}
	return err
}

// observe reports what has changed, and whether there is nothing more to wait for.
func (w *releaseWait) observe(allocs []*lookup.AllocStub) (done bool) {
	before := w.pending
	w.pending = w.stillPending(allocs)
	if !w.observed && len(w.pending) > 0 {
		w.Stagef("Waiting for %s to stop", w.subject())
		w.announced = true
	}
	w.observed = true

	left := map[string]*lookup.AllocStub{}
	for _, a := range before {
		left[a.ID] = a
	}
	for _, a := range w.pending {
		if was := left[a.ID]; was == nil || StoppingText(was) != StoppingText(a) {
			w.Progressf("Allocation %q on node %q: %s", w.ID(a.ID), w.ID(a.NodeID), StoppingText(a))
		}
		delete(left, a.ID)
	}
	for _, a := range allocs {
		if left[a.ID] != nil && !a.IsReleased() {
			w.Progressf("Allocation %q was kept by a later run of the job", w.ID(a.ID))
			delete(left, a.ID)
		}
	}
	for id := range format.Sorted(left) {
		w.Progressf("Allocation %q has stopped", w.ID(id))
	}
	return !slices.ContainsFunc(w.pending, func(a *lookup.AllocStub) bool { return !a.Unreachable() })
}

// stillPending returns the allocations that the stop affects and that may still run.
func (w *releaseWait) stillPending(allocs []*lookup.AllocStub) (open []*lookup.AllocStub) {
	for _, a := range allocs {
		switch {
		case w.AllocID == "" && a.CreateIndex > w.Index:
			// A later run of the job created it.
		case a.IsReleased() && !a.Unreachable():
			// Its client has confirmed the end.
		case a.IsReleased() && a.ModifyIndex < w.Index && w.AllocID == "" && isReplaced(a, allocs):
			if !w.observed {
				w.Warnf("Allocation %q was lost with node %q and replaced before this stop, and is not waited for.", w.ID(a.ID), w.ID(a.NodeID))
			}
		default:
			open = append(open, a)
		}
	}
	if slices.ContainsFunc(open, (*lookup.AllocStub).Wanted) && w.jobWasRunAgain() {
		open = slices.DeleteFunc(open, (*lookup.AllocStub).Wanted)
	}
	return open
}

// jobWasRunAgain reports whether the job was submitted again after the stop. Upstream
// stops allocations only when it evaluates the job, so they may then never stop.
func (w *releaseWait) jobWasRunAgain() bool {
	if w.AllocID != "" {
		return false
	}
	job, err := lookup.Get[lookup.JobInfo](w.Call, lookup.JobPath(w.JobID), w.Query(w.Namespace))
	return err == nil && !ptr.Deref(job.Stop) && ptr.Deref(job.JobModifyIndex) > w.Index
}

// unconfirmedError explains a wait that ended without proof. cause is nil when only
// allocations on unreachable nodes were left.
func (w *releaseWait) unconfirmedError(cause error) error {
	reason := "a node does not answer"
	if errors.Is(cause, errTimeout) || (cause != nil && w.Ctx.Err() == nil) {
		reason = cause.Error()
	} else if cause != nil {
		reason = "interrupted"
	}
	lines := []string{fmt.Sprintf("Could not confirm that %s has stopped: %s", w.subject(), reason)}
	for _, a := range w.pending {
		lines = append(lines, fmt.Sprintf("  * Allocation %q on node %q%s: %s",
			w.ID(a.ID), w.ID(a.NodeID), format.InParens(a.NodeName), StoppingText(a)))
	}
	return cli.Failf("%s\nThe stop stays in force.", strings.Join(lines, "\n"))
}

// StoppingText says why a stopping allocation is not released yet.
func StoppingText(a *lookup.AllocStub) string {
	switch {
	case a.Unreachable():
		return fmt.Sprintf("status is %q, so its tasks may still run", a.ClientStatus)
	case a.WaitingFor != "":
		return "waiting for " + format.Text(a.WaitingFor)
	default:
		return "stopping"
	}
}

// isReplaced reports whether another allocation has taken over from a.
func isReplaced(a *lookup.AllocStub, allocs []*lookup.AllocStub) bool {
	return a.NextAllocation != "" || slices.ContainsFunc(allocs, func(other *lookup.AllocStub) bool {
		return other.Name == a.Name && other.CreateIndex > a.ModifyIndex && other.JobVersion != a.JobVersion
	})
}
