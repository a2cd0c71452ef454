package lifecycle

import (
	"cmp"
	"fmt"
	"time"

	"github.com/drover/drover/model"
)

const (
	// poststopLimit is how long each start of a poststop task may take once the allocation has
	// been stopped or has failed. It leaves time to pull an image.
	poststopLimit = 5 * time.Minute
	// After a purge it has until purgeLimit has passed, restart delays included. If the other
	// tasks took most of that to stop, it still gets purgeMinimum.
	purgeLimit   = 20 * time.Second
	purgeMinimum = 10 * time.Second
)

// limitPoststop fails a poststop task that cannot be started. A stop cancels the preparation
// of any other task; this one would hold up the allocation, and so its successor, for ever.
func (p *planner) limitPoststop(spec *model.Task, t *Task) {
	due := spec.IsPoststop() && p.Ending() && p.Confirmed && p.predecessorsReady(spec)
	if !due || t.Phase != Waiting && t.Phase != Starting || t.DriverError != "" {
		return
	}
	t.dueSince = cmp.Or(t.dueSince, p.Now)
	var limit string
	switch {
	case !p.PurgedAt.IsZero() && p.reached(p.PurgedAt.Add(purgeLimit)) && p.reached(t.dueSince.Add(purgeMinimum)):
		limit = fmt.Sprintf("%s of the job's removal", purgeLimit)
	case p.endsEarly() && p.reached(t.dueSince.Add(poststopLimit)) && p.reached(t.RestartAt.Add(poststopLimit)):
		limit = poststopLimit.String()
	default:
		return
	}
	reason := "The poststop task did not start within " + limit
	if wait := p.Waits[spec.Name]; wait != "" {
		reason += "; it was waiting for " + wait
	}
	p.Fail(p.Input, spec.Name, reason)
}

// fencePoststop ends a poststop task that would otherwise run beside the replacement which
// the servers start, by stop_on_client_after, without having heard of this allocation's end.
func (p *planner) fencePoststop(spec *model.Task, t *Task) {
	limit := p.group.Disconnect.StopOnClientAfter
	if limit <= 0 || !spec.IsPoststop() || !p.Ending() || t.Phase == Dead {
		return
	}
	allowed := p.group.StopTime() + model.PoststopGrace
	silent := !p.SilentSince.IsZero() && p.reached(p.SilentSince.Add(limit).Add(allowed))
	lost := p.Alloc.Lost && (p.Alloc.Next != "" || p.reached(p.EndingSince.Add(allowed)))
	if !silent && !lost {
		return
	}
	p.Fail(p.Input, spec.Name, "The time that stop_on_client_after leaves a poststop task is over, and a replacement may be running")
	if t.Stop != nil {
		t.Stop.NoDelay = true
	}
}

// endsEarly is false for wanted work that went well. Its poststop tasks wait like any task, until a stop.
func (p *planner) endsEarly() bool {
	return p.Stopped || p.Unfinished || !p.Alloc.Wanted() || p.any(func(t *Task) bool { return t.Failed })
}
