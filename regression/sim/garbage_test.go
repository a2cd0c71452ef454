package sim

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/nomad"
	"github.com/drover/drover/nomad/control"
)

// checkGarbage wants a settled cluster to keep no more than its jobs' present size calls for, however
// long their history. The jobs themselves stay, as they do if they are submitted often enough.
func (w *world) checkGarbage() {
	w.operator.ask("let the retention times pass", func(leader *nomad.Server) error {
		return leader.Core.ApplyAll(control.Garbage(leader.Store().View(), control.Retention{Jobs: time.Hour, Nodes: time.Hour}, time.Now()))
	})
	w.await("the collection", 0, w.unsettled)
	w.mu.Lock()
	defer w.mu.Unlock()
	view := w.ledger.latest
	for _, j := range w.operator.all() {
		allocs := view.AllocsByJob(j.key())
		for _, a := range allocs {
			if release, _ := releaseOf(a.Job); a.Released() && (release != j.Release || j.Stopped) {
				w.broke(staysBounded, "%s of release %d is kept, and the job is at release %d", describeAlloc(a), release, j.Release)
			}
		}
		if evals, deployments := view.EvalsByJob(j.key()), view.DeploymentsByJob(j.key()); max(len(evals), len(deployments)) > len(allocs)+1 {
			w.broke(staysBounded, "%s keeps %d evaluations and %d deployments for %d allocations", j.Name, len(evals), len(deployments), len(allocs))
		}
	}
}

// checkNothingIsLeft follows the purge of every job.
func (w *world) checkNothingIsLeft() {
	w.operator.collectGarbage()
	w.awaitOr(staysBounded, "nothing to be left", 0, func() string {
		view := w.ledger.latest
		counts := []int{
			len(slices.Collect(view.JobsByPrefix(api.DefaultNamespace, ""))), len(slices.Collect(view.AllocsByPrefix(""))),
			len(slices.Collect(view.EvalsByPrefix(""))), len(slices.Collect(view.DeploymentsByPrefix(""))),
		}
		if slices.Max(counts) > 0 {
			// An evaluation of a purge may have been open during the last collection.
			if w.operator.unanswered.Load() == 0 {
				w.operator.collectGarbage()
			}
			return fmt.Sprint("the numbers of jobs, allocations, evaluations and deployments are ", counts)
		}
		for _, m := range w.machines {
			left, _ := os.ReadDir(filepath.Join(w.dir, m.name, "alloc"))
			for _, dir := range left {
				// A sticky disk that a restore has displaced waits longer for a successor than a history lasts.
				if a := w.ledger.allocs[dir.Name()]; a == nil || !w.record(a.JobID).Sticky || !w.restoredSince(a.CreateTime) {
					return fmt.Sprintf("%s keeps the directory %s", m.name, dir.Name())
				}
			}
		}
		return ""
	})
}
