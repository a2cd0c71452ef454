package nodes

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// reportItems is how many observations go into one raft entry.
const reportItems = 100

// ReportAllocs returns once a node's observations are committed.
func (s *Service) ReportAllocs(_ context.Context, report *rpc.StatusReport) error {
	if _, _, err := s.authenticate(report.NodeCredentials); err != nil {
		return err
	}
	var parts []*model.ReportAllocs
	knowsWorkDone := s.core.View().ClusterVersion() >= 2
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(report.Allocs)), reportItems) {
		part := &model.ReportAllocs{NodeID: report.NodeID, Allocs: map[string]model.Observation{}}
		for _, id := range ids {
			seen := report.Allocs[id]
			if err := checkObservation(id, seen); err != nil {
				return err
			}
			seen.WorkDone = seen.WorkDone && knowsWorkDone
			part.Allocs[id] = seen
		}
		parts = append(parts, part)
	}
	if err := s.replaceStopped(report); err != nil {
		return err
	}
	return s.reports.commit(parts, s.core.Submit)
}

// replaceStopped migrates the wanted allocations that their node has stopped. That comes before the
// report, by which the end would pass for a failure, with its delay, or for finished work.
func (s *Service) replaceStopped(report *rpc.StatusReport) error {
	view := s.core.View()
	ids := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(report.Stopped))), func(id string) bool {
		alloc := view.Alloc(id)
		return alloc == nil || alloc.NodeID != report.NodeID || !alloc.Wanted() || !alloc.MayRun() || alloc.Transition.Migrate
	})
	if len(ids) == 0 {
		return nil
	}
	_, err := s.core.Apply(&model.TransitionAllocs{AllocIDs: ids, Transition: model.Transition{Migrate: true}, Trigger: model.TriggerAllocStop})
	return err
}

// reportQueue writes a report at once when idle. Those that arrive meanwhile,
// from whichever nodes, share the next entries.
type reportQueue struct {
	mu      sync.Mutex
	waiting []*queuedReport
	writing bool
}

type queuedReport struct {
	*model.ReportAllocs
	done chan error
}

type submitFunc func(model.Command) (wait func() (model.Outcome, error))

func (q *reportQueue) commit(parts []*model.ReportAllocs, submit submitFunc) (err error) {
	done := make(chan error, len(parts))
	q.mu.Lock()
	for _, part := range parts {
		q.waiting = append(q.waiting, &queuedReport{part, done})
	}
	if !q.writing {
		q.writing = true
		go q.write(submit)
	}
	q.mu.Unlock()
	for range parts {
		err = cmp.Or(err, <-done)
	}
	return err
}

func (q *reportQueue) take() (taken []*queuedReport) {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken, q.waiting, q.writing = q.waiting, nil, len(q.waiting) > 0
	return taken
}

func (q *reportQueue) write(submit submitFunc) {
	for reports := q.take(); len(reports) > 0; reports = q.take() {
		var finish []func()
		for len(reports) > 0 {
			n := 1
			for items := len(reports[0].Allocs); n < len(reports) && items+len(reports[n].Allocs) <= reportItems; n++ {
				items += len(reports[n].Allocs)
			}
			finish = append(finish, submitTogether(reports[:n], submit))
			reports = reports[n:]
		}
		for _, f := range finish {
			f()
		}
	}
}

func submitTogether(reports []*queuedReport, submit submitFunc) (finish func()) {
	cmd := *reports[0].ReportAllocs
	for _, other := range reports[1:] {
		cmd.Others = append(cmd.Others, other.ReportAllocs)
	}
	wait := submit(&cmd)
	return func() {
		_, err := wait()
		for i, report := range reports {
			if len(reports) > 1 && model.KindOf(err) == model.Invalid {
				// One node's report that is too large must not fail the others.
				submitTogether(reports[i:i+1], submit)()
			} else {
				report.done <- err
			}
		}
	}
}
