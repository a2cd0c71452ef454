package lookup

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
)

// maxJobMatches bounds the listing for an ambiguous job prefix.
const maxJobMatches = 20

// Job returns the job with that ID, or else the only one with that prefix.
func Job(c *cli.Call, prefix string) (*JobInfo, error) {
	prefix = strings.TrimSpace(prefix)
	if prefix == "" {
		return nil, cli.Failf("The job ID must not be empty.")
	}
	missing := false
	if !c.AllNamespaces() {
		job, err := Get[JobInfo](c, JobPath(prefix), c.Query(""))
		if err == nil && job.JobID() == prefix {
			return &job, nil
		}
		missing = cli.IsNotFound(err)
	}
	stub, err := matchJob(c, prefix)
	if missing && cli.IsDenied(err) {
		return nil, cli.Failf("No job with ID %q found. To give only the start of an ID, the token needs list-jobs.", prefix)
	} else if err != nil {
		return nil, err
	}
	job, err := Get[JobInfo](c, JobPath(stub.ID), c.Query(stub.Namespace))
	if err != nil {
		return nil, cli.Failf("Error querying job %q: %w", stub.ID, err)
	}
	return &job, nil
}

// JobName is Job for a command that needs only the job's ID and namespace, so its token
// may lack read-job. If it lacks list-jobs, the prefix is taken for the whole ID.
func JobName(c *cli.Call, prefix string) (*api.JobListStub, error) {
	if prefix = strings.TrimSpace(prefix); prefix == "" {
		return nil, cli.Failf("The job ID must not be empty.")
	}
	stub, err := matchJob(c, prefix)
	if cli.IsDenied(err) && !c.AllNamespaces() {
		return &api.JobListStub{ID: prefix}, nil
	}
	return stub, err
}

func matchJob(c *cli.Call, prefix string) (*api.JobListStub, error) {
	q := c.Query("")
	q.Prefix = prefix
	if !c.AllNamespaces() {
		// Across namespaces an exact match may be on any page.
		q.PerPage = maxJobMatches
	}
	jobs, meta, err := c.Client.Jobs().List(q)
	if err != nil {
		return nil, cli.Failf("Error querying job prefix %q: %w", prefix, err)
	}
	exact := slices.DeleteFunc(slices.Clone(jobs), func(job *api.JobListStub) bool { return job.ID != prefix })
	switch {
	case len(jobs) == 0:
		return nil, cli.Failf("No job(s) with prefix or ID %q found", prefix)
	case len(jobs) == 1:
		return jobs[0], nil
	case len(exact) == 1:
		return exact[0], nil
	}
	table := show.JobTable(c, jobs[:min(len(jobs), maxJobMatches)])
	if meta.NextToken != "" || len(jobs) > maxJobMatches {
		table += "\n(more jobs match)"
	}
	return nil, cli.Failf("Prefix %q matched multiple jobs\n\n%s", prefix, table)
}

// AllocOfJob picks an allocation of a job, from one group if that is named. It
// prefers those that have the task, then any that runs, and then the newest.
func AllocOfJob(c *cli.Call, prefix, group, task string) (*AllocInfo, error) {
	job, err := Job(c, prefix)
	if err != nil {
		return nil, err
	}
	allocs, err := JobAllocs(c, job.JobNamespace(), job.JobID(), false)
	if err != nil {
		return nil, err
	}
	if len(allocs) == 0 {
		return nil, cli.Failf("Error fetching allocations: job %q doesn't exist or it has no allocations", job.JobID())
	}
	if group != "" {
		if allocs = slices.DeleteFunc(allocs, func(a *AllocStub) bool { return a.TaskGroup != group }); len(allocs) == 0 {
			return nil, cli.Failf("Error fetching allocations: task group %q doesn't exist or it has no allocations", group)
		}
	}
	allocs, _ = prefer(allocs, func(a *AllocStub) bool { return a.TaskStates[task] != nil })
	choice := allocs[0]
	if running, found := prefer(allocs, func(a *AllocStub) bool { return a.ClientStatus == api.AllocClientStatusRunning }); found {
		choice = running[rand.IntN(len(running))]
	}
	return readAlloc(c, &choice.AllocationListStub)
}

// prefer keeps the allocations that match, or all of them if none does.
func prefer(allocs []*AllocStub, match func(*AllocStub) bool) (kept []*AllocStub, found bool) {
	if !slices.ContainsFunc(allocs, match) {
		return allocs, false
	}
	return slices.DeleteFunc(allocs, func(a *AllocStub) bool { return !match(a) }), true
}

// ParentJob is like Job, but considers only the periodic or parameterized jobs for which
// is returns true. So their children, whose IDs start with the parent's, do not make a
// prefix ambiguous.
func ParentJob(c *cli.Call, prefix, kind string, is func(*api.JobListStub) bool) (*api.JobListStub, error) {
	q := c.Query("")
	if q.Prefix = strings.TrimSpace(prefix); q.Prefix == "" {
		return nil, cli.Failf("The job ID must not be empty.")
	}
	isExact := func(job *api.JobListStub) bool { return job.ID == q.Prefix }
	if !c.AllNamespaces() {
		// This spares a listing of what may be thousands of children.
		if job, _, err := c.Client.Jobs().Info(q.Prefix, c.Query("")); err == nil {
			stub := &api.JobListStub{
				ID: ptr.Deref(job.ID), Namespace: ptr.Deref(job.Namespace), Periodic: job.IsPeriodic(), ParameterizedJob: job.IsParameterized(),
			}
			if isExact(stub) && is(stub) {
				return stub, nil
			}
		}
	}
	jobs, _, err := c.Client.Jobs().List(q)
	if cli.IsDenied(err) && !c.AllNamespaces() {
		// The server refuses a job that is missing or of another kind.
		return &api.JobListStub{ID: q.Prefix}, nil
	} else if err != nil {
		return nil, cli.Failf("Error querying job prefix %q: %w", prefix, err)
	}
	if slices.ContainsFunc(jobs, isExact) {
		jobs = slices.DeleteFunc(jobs, func(job *api.JobListStub) bool { return !isExact(job) })
	}
	switch jobs = slices.DeleteFunc(jobs, func(job *api.JobListStub) bool { return !is(job) }); len(jobs) {
	case 0:
		return nil, cli.Failf("No %s job(s) with prefix or ID %q found", kind, prefix)
	case 1:
		return jobs[0], nil
	}
	return nil, cli.Failf("Prefix %q matched multiple %s jobs\n\n%s", prefix, kind, show.JobTable(c, jobs[:min(len(jobs), maxJobMatches)]))
}

// JobAllocs lists a job's allocations, newest first.
func JobAllocs(c *cli.Call, namespace, jobID string, all bool) ([]*AllocStub, error) {
	allocs, err := Get[[]*AllocStub](c, JobPath(jobID)+"/allocations?all="+strconv.FormatBool(all), c.Query(namespace))
	if err != nil {
		return nil, cli.Failf("Error querying job allocations: %w", err)
	}
	slices.SortStableFunc(allocs, NewestFirst)
	return allocs, nil
}
