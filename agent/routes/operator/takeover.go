package operator

import (
	"cmp"
	"maps"
	"slices"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/internal/takeover"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// TakeoverRoutes serves "migrate status".
func TakeoverRoutes(d Deps) []httpapi.Route {
	return []httpapi.Route{
		// A server that waits for the others cannot check a token. It tells no more than status/peers does.
		httpapi.Get("status/takeover", httpapi.AnyServer, perm.Anyone, d.getTakeoverWait),
		httpapi.Get("operator/takeover", httpapi.LeaderOrStale, perm.NodeRead, d.getTakeover),
	}
}

// getTakeoverWait has no Stage unless this server waits.
func (d Deps) getTakeoverWait(*httpapi.Request) (any, error) {
	if d.Takeover != nil {
		if progress := d.Takeover.Progress(); progress.Waiting != "" {
			return &takeover.Status{Stage: takeover.Waiting, WaitingFor: progress.Waiting, Servers: progress.Unswapped()}, nil
		}
	}
	return struct{}{}, nil
}

func (d Deps) getTakeover(r *httpapi.Request) (any, error) {
	v := r.View()
	begun := v.Settings().Takeover
	if begun == nil {
		return &takeover.Status{Stage: takeover.None}, nil
	}
	status := &takeover.Status{Stage: takeover.Done, Time: begun.Time, Servers: d.unswappedServers(begun), Paused: v.Settings().Scheduler.PauseEvalBroker}
	for _, node := range v.UnswappedNodes() {
		allocs := int(v.Usage(node.ID).Amounts[model.AllocSlots])
		status.Nodes = append(status.Nodes, takeover.Node{ID: node.ID, Name: node.Name, Allocations: allocs, Draining: node.Drain != nil})
	}
	status.Jobs = slices.DeleteFunc(waitingJobs(v), func(job takeover.Job) bool { return !r.Caller.May(perm.ReadJob, job.Namespace) })
	if len(status.Servers)+len(status.Nodes) > 0 {
		status.Stage = takeover.Swapping
	}
	return status, nil
}

func (d Deps) unswappedServers(begun *model.Takeover) (names []string) {
	if d.Takeover != nil {
		return d.Takeover.Progress().Unswapped()
	}
	// This server was never upstream's, and cannot tell one that is not swapped from one that has been replaced.
	if len(d.Replica.Peers()) >= len(begun.Servers) {
		return nil
	}
	for id, name := range begun.Servers {
		if _, joined := d.Replica.Member(id); !joined {
			names = append(names, name)
		}
	}
	return names
}

// waitingJobs includes those with only a stop to confirm, which may have been purged.
func waitingJobs(v *state.View) []takeover.Job {
	stops := map[model.JobKey]string{}
	for _, node := range v.UnswappedNodes() {
		for _, alloc := range v.AllocsByNode(node.ID) {
			if key := alloc.JobKey(); !alloc.Wanted() && alloc.WaitsForSwap() {
				stops[key] = alloc.WaitingFor() + ", and to stop allocation " + model.ShortID(alloc.ID)
			} else if _, known := stops[key]; !known {
				stops[key] = ""
			}
		}
	}
	for _, eval := range v.BlockedEvals() {
		if _, known := stops[model.EvalJob(eval)]; !known {
			stops[model.EvalJob(eval)] = ""
		}
	}
	var jobs []takeover.Job
	for _, key := range slices.SortedFunc(maps.Keys(stops), func(a, b model.JobKey) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.ID, b.ID))
	}) {
		if reason := cmp.Or(stops[key], v.SwapAwaitedBy(key)); reason != "" {
			jobs = append(jobs, takeover.Job{Namespace: key.Namespace, ID: key.ID, WaitingFor: reason})
		}
	}
	return jobs
}
