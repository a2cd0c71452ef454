package transfer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
	"github.com/drover/drover/model"
)

// schedulerTimeout bounds the wait for an evaluation, which never ends while scheduling is paused.
const schedulerTimeout = 30 * time.Second

func isOnEveryNode(job *api.Job) bool {
	return slices.Contains([]string{api.JobTypeSystem, api.JobTypeSysbatch}, ptr.Deref(job.Type))
}

// plan says why the target could not place all of a job if it were started, or "" if it could.
func (t *target) plan(ctx context.Context, namespace string, job *api.Job) (string, error) {
	job = model.Copy(job)
	job.Stop = new(false)
	var answer api.JobPlanResponse
	if _, err := t.put(ctx, namespace, jobPath(*job.ID)+"/plan", api.JobPlanRequest{Job: job}, &answer); err != nil {
		return "", err
	}
	if len(answer.FailedTGAllocs) > 0 || !isOnEveryNode(job) {
		return describeFailures(answer.FailedTGAllocs), nil
	}
	// With no node to consider, nothing counts as having failed.
	for _, group := range job.TaskGroups {
		updates := ptr.Deref(ptr.Deref(answer.Annotations).DesiredTGUpdates[*group.Name])
		if ptr.Deref(group.Count) > 0 && updates.Place+updates.Canary+updates.Ignore+updates.InPlaceUpdate+updates.DestructiveUpdate == 0 {
			return describeFailures(map[string]*api.AllocationMetric{*group.Name: {}}), nil
		}
	}
	return "", nil
}

func describeFailures(failures map[string]*api.AllocationMetric) string {
	var groups []string
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		reasons := strings.ReplaceAll(strings.TrimPrefix(show.PlacementReasons(failures[name], ""), "* "), "\n* ", "; ")
		groups = append(groups, fmt.Sprintf("group %q (%s)", name, reasons))
	}
	if groups == nil {
		return ""
	}
	return "the target cannot place " + strings.Join(groups, ", ")
}

// awaitPlacement says what an evaluation could not place. Waiting for it also lets the plan
// of the next job see the room that this one took.
func (t *target) awaitPlacement(ctx context.Context, namespace, evalID string) (string, error) {
	if evalID == "" { // a periodic or parameterized job
		return "", nil
	}
	query := api.QueryOptions{Namespace: namespace}
	for deadline := time.Now().Add(schedulerTimeout); time.Now().Before(deadline); {
		var eval api.Evaluation
		query.WaitTime = max(time.Until(deadline), time.Millisecond)
		meta, err := t.request(ctx, "evaluation/"+evalID, &eval, query)
		switch {
		case err != nil:
			return "", err
		case eval.Status == api.EvalStatusFailed:
			return "its evaluation failed: " + eval.StatusDescription, nil
		case eval.Status != api.EvalStatusPending:
			return describeFailures(eval.FailedTGAllocs), nil
		}
		query.WaitIndex = meta.LastIndex
	}
	return "the target's scheduler has not taken it up yet", nil
}

// planTogether finds jobs of a dry run that fit only one at a time. A plan is of one job,
// so it makes one out of the groups of all the jobs in a node pool.
func (r *releaser) planTogether(ctx context.Context) (entries []Entry, err error) {
	pools := map[string][]*api.Job{}
	for _, job := range r.planned {
		if !isOnEveryNode(job) && job.Periodic == nil && job.ParameterizedJob == nil {
			pools[ptr.Deref(job.NodePool)] = append(pools[ptr.Deref(job.NodePool)], job)
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(pools)) {
		if len(pools[pool]) < 2 {
			continue
		}
		ref := Ref{Kind: kindPool, Name: pool}
		if lacking, err := r.target.plan(ctx, ledgerNamespace, combine(pools[pool])); isFatal(err) {
			return entries, err
		} else if err != nil {
			entries = append(entries, ref.entry(Warning, "its jobs could only be planned one at a time: %v", err))
		} else if lacking != "" {
			entries = append(entries, ref.entry(Waiting, "its jobs fit one at a time, but not all together: %s", lacking))
		}
	}
	return entries, nil
}

// combine returns a job that needs the room of all these. It is no more choosy about nodes than they are.
func combine(jobs []*api.Job) *api.Job {
	all := &api.Job{ID: new("together"), NodePool: jobs[0].NodePool}
	for _, job := range jobs {
		all.Datacenters = append(all.Datacenters, job.Datacenters...)
		all.Priority = new(max(ptr.Deref(all.Priority), ptr.Deref(job.Priority)))
		for _, group := range job.TaskGroups {
			room := &api.TaskGroup{
				Name: new(fmt.Sprintf("%s of %s in %s", *group.Name, *job.ID, *job.Namespace)), Count: group.Count,
				Constraints: slices.Concat(job.Constraints, group.Constraints), Networks: group.Networks, EphemeralDisk: group.EphemeralDisk,
			}
			for _, task := range group.Tasks {
				room.Tasks = append(room.Tasks, &api.Task{
					Name: task.Name, Driver: task.Driver, Config: task.Config, Constraints: task.Constraints,
					Resources: task.Resources, Lifecycle: task.Lifecycle, LogConfig: task.LogConfig,
				})
			}
			all.TaskGroups = append(all.TaskGroups, room)
		}
	}
	all.Datacenters = slices.Compact(slices.Sorted(slices.Values(all.Datacenters)))
	return all
}
