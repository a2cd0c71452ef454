package telemetry

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad"
	"github.com/drover/drover/nomad/state"
)

// addServer reports cluster-wide metrics on the leader only, so that a sum over servers counts them once.
func (r *Reading) addServer(server *nomad.Server) {
	replica, view := server.Replica(), server.Store().View()
	stats := replica.Stats()
	for name, key := range map[string]string{"raft.appliedIndex": "applied_index", "raft.lastIndex": "last_log_index"} {
		if index, err := strconv.ParseUint(stats[key], 10, 64); err == nil {
			addGauge(r, name, index, nil)
		}
	}
	addGauge(r, "raft.peers", len(replica.Peers()), nil)
	addGauge(r, "state.snapshotIndex", view.AppliedIndex(), nil)
	if !replica.Leadership().Local {
		return
	}
	if health, err := replica.Health(); err == nil {
		healthy := 0
		if health.Healthy {
			healthy = 1
		}
		addGauge(r, "nomad.autopilot.healthy", healthy, nil)
		addGauge(r, "nomad.autopilot.failure_tolerance", health.FailureTolerance, nil)
	}
	// The leader holds a lease for each ready node.
	leases := 0
	for node := range view.NodesByPrefix("") {
		if node.Ready() {
			leases++
		}
	}
	addGauge(r, "nomad.heartbeat.active", leases, nil)
	r.addJobs(view)
	r.addQueue(view.PendingEvals())
	r.addBlocked(view.BlockedEvals())
}

func (r *Reading) addJobs(view *state.View) {
	byStatus := map[string]int{"pending": 0, "running": 0, "dead": 0}
	for job := range view.JobsByPrefix(api.AllNamespacesNamespace, "") {
		summary := view.JobSummary(job.JobKey)
		if summary == nil {
			continue
		}
		byStatus[summary.Status]++
		if r.config.DisableDispatchedSummaries && job.Spec.Dispatched {
			continue
		}
		for group, counts := range summary.Groups {
			l := labels{{"job", job.ID}, {"task_group", group}, {"namespace", job.Namespace}}.withParent(job)
			addGauge(r, "nomad.job_summary.queued", counts.Queued, l)
			addGauge(r, "nomad.job_summary.starting", counts.Starting, l)
			addGauge(r, "nomad.job_summary.running", counts.Running, l)
			addGauge(r, "nomad.job_summary.complete", counts.Complete, l)
			addGauge(r, "nomad.job_summary.failed", counts.Failed, l)
			addGauge(r, "nomad.job_summary.lost", counts.Lost, l)
			addGauge(r, "nomad.job_summary.unknown", counts.Unknown, l)
		}
	}
	for status, count := range byStatus {
		addGauge(r, "nomad.job_status."+status, count, nil)
	}
}

// withParent adds the labels of a dispatched or periodic child job.
func (l labels) withParent(job *model.Job) labels {
	parent, launched := job.Parent()
	if !launched {
		return l
	}
	l = l.with("parent_id", parent.ID)
	if id, found := strings.CutPrefix(job.ID, parent.ID+"/dispatch-"); found {
		return l.with("dispatch_id", id)
	} else if id, found := strings.CutPrefix(job.ID, parent.ID+"/periodic-"); found {
		return l.with("periodic_id", id)
	}
	return l
}

// addQueue counts as upstream's broker does: one evaluation of a job is ready, and the rest are pending behind it.
func (r *Reading) addQueue(evals []*model.Evaluation) {
	ready := map[model.JobKey]bool{}
	byType := map[string]int{api.JobTypeService: 0, api.JobTypeBatch: 0, api.JobTypeSystem: 0, api.JobTypeSysbatch: 0}
	var waiting, pending int
	for _, eval := range evals {
		switch job := model.EvalJob(eval); {
		case eval.WaitUntil.After(r.at):
			waiting++
		case ready[job]:
			pending++
		default:
			ready[job] = true
			byType[eval.Type]++
		}
	}
	addGauge(r, "nomad.broker.total_ready", len(ready), nil)
	addGauge(r, "nomad.broker.total_pending", pending, nil)
	addGauge(r, "nomad.broker.total_waiting", waiting, nil)
	for jobType, count := range byType {
		addGauge(r, "nomad.broker."+jobType+".ready", count, nil)
	}
}

// shortage is what blocked evaluations lack.
type shortage struct{ cpu, memory int }

func (s shortage) plus(more shortage) shortage {
	return shortage{s.cpu + more.cpu, s.memory + more.memory}
}

func shortageOf(failure *api.AllocationMetric) (lacking shortage) {
	for _, task := range failure.ResourcesExhausted {
		if task.CPU != nil && task.MemoryMB != nil {
			lacking = lacking.plus(shortage{*task.CPU, *task.MemoryMB})
		}
	}
	return lacking
}

// addBlocked counts a shortage in every datacenter and class of nodes that could have met it.
func (r *Reading) addBlocked(evals []*model.Evaluation) {
	type nodes struct{ datacenter, class, pool string }
	byJob, byNodes := map[model.JobKey]shortage{}, map[nodes]shortage{}
	for _, eval := range evals {
		for _, failure := range eval.FailedTGAllocs {
			job, lacking := model.EvalJob(eval), shortageOf(failure)
			byJob[job] = byJob[job].plus(lacking)
			classes := slices.Collect(maps.Keys(failure.ClassExhausted))
			if len(classes) == 0 {
				classes = []string{""}
			}
			for datacenter := range failure.NodesAvailable {
				for _, class := range classes {
					where := nodes{datacenter, class, failure.NodePool}
					byNodes[where] = byNodes[where].plus(lacking)
				}
			}
		}
	}
	addGauge(r, "nomad.blocked_evals.total_blocked", len(evals), nil)
	for job, lacking := range byJob {
		l := labels{{"namespace", job.Namespace}, {"job", job.ID}}
		addGauge(r, "nomad.blocked_evals.job.cpu", lacking.cpu, l)
		addGauge(r, "nomad.blocked_evals.job.memory", lacking.memory, l)
	}
	for where, lacking := range byNodes {
		l := labels{{"datacenter", where.datacenter}, {"node_class", where.class}, {"node_pool", where.pool}}
		addGauge(r, "nomad.blocked_evals.cpu", lacking.cpu, l)
		addGauge(r, "nomad.blocked_evals.memory", lacking.memory, l)
	}
}
