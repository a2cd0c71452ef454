package crash

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// A service is a job with one probe, of the same name.
type service struct {
	name string
	// sole asks that it never be replaced while its node is silent.
	sole bool
}

var services = []service{{"web1", false}, {"web2", false}, {"web3", false}, {"sole1", true}, {"sole2", true}}

// work is the jobs of a cluster. No task is ever restarted in place, so an
// allocation that starts twice is a fault.
type work struct {
	t          *testing.T
	cluster    *harness.Cluster
	configs    map[string]map[string]any
	deploys    atomic.Int64
	dispatched acknowledged
	// runs has a line for each start of a batch task: its job and its allocation.
	runs string
}

func startWork(t *testing.T, c *harness.Cluster) *work {
	w := &work{t: t, cluster: c, runs: c.File("runs", ""), configs: map[string]map[string]any{}}
	batch := newJob("batch", api.JobTypeBatch, shell("echo $NOMAD_JOB_ID $NOMAD_ALLOC_ID >>"+w.runs+"; sleep 0.3"))
	batch.ParameterizedJob = &api.ParameterizedJobConfig{}
	jobs := []*api.Job{batch}
	for _, s := range services {
		w.configs[s.name] = c.ProbeConfig(harness.Probe{Name: s.name, Linger: 300 * time.Millisecond})
		jobs = append(jobs, w.nextVersion(s))
	}
	for _, job := range jobs {
		c.Await("job "+*job.ID+" to be taken", func() bool {
			_, _, err := c.API().Jobs().Register(job, nil)
			return err == nil
		})
	}
	awaitNone(t, c, "the services to run", w.unsettled)
	return w
}

func shell(script string) map[string]any {
	return map[string]any{"command": "/bin/sh", "args": []string{"-c", script}}
}

func newJob(id, jobType string, config map[string]any) *api.Job {
	return &api.Job{ID: &id, Type: &jobType, TaskGroups: []*api.TaskGroup{{
		Name:             new("g"),
		RestartPolicy:    &api.RestartPolicy{Attempts: new(0), Mode: new("fail")},
		ReschedulePolicy: &api.ReschedulePolicy{Attempts: new(0), Unlimited: new(true), Delay: new(5 * time.Second), DelayFunction: new("constant")},
		EphemeralDisk:    &api.EphemeralDisk{SizeMB: new(10)},
		Tasks: []*api.Task{{
			Name: "main", Driver: "raw_exec", Config: config,
			Resources: &api.Resources{CPU: new(10), MemoryMB: new(64)},
			LogConfig: &api.LogConfig{MaxFiles: new(1), MaxFileSizeMB: new(1)},
		}},
	}}}
}

func (w *work) nextVersion(s service) *api.Job {
	job := newJob(s.name, api.JobTypeService, w.configs[s.name])
	group := job.TaskGroups[0]
	group.Tasks[0].Env = map[string]string{"VERSION": rand.Text()}
	group.Update = &api.UpdateStrategy{MinHealthyTime: new(100 * time.Millisecond)}
	if s.sole {
		group.Disconnect = &api.DisconnectStrategy{LostAfter: new(24 * time.Hour), Replace: new(false)}
	}
	return job
}

func (w *work) redeploy(ctx context.Context, agent *harness.Agent) {
	_, _, _ = agent.API().Jobs().Register(w.nextVersion(services[int(w.deploys.Add(1))%len(services)]), until(ctx))
}

func (w *work) dispatch(ctx context.Context, agent *harness.Agent) {
	if child, _, err := agent.API().Jobs().Dispatch("batch", nil, nil, "", until(ctx)); err == nil {
		w.dispatched.add(child.DispatchedJobID)
	}
}

func (w *work) batchRuns() (byJob, byAlloc map[string]int) {
	text, err := os.ReadFile(w.runs)
	must.NoError(w.t, err)
	byJob, byAlloc = map[string]int{}, map[string]int{}
	for line := range strings.Lines(string(text)) {
		job, alloc, _ := strings.Cut(strings.TrimSpace(line), " ")
		byJob[job]++
		byAlloc[alloc]++
	}
	return byJob, byAlloc
}

// unsettled lists how the processes differ from what was asked for.
func (w *work) unsettled() (problems []string) {
	return append(w.unsettledServices(), w.unsettledBatches()...)
}

func (w *work) unsettledServices() (problems []string) {
	jobs, alive := w.cluster.API().Jobs(), w.cluster.Journal().Alive()
	for _, s := range services {
		job, _, err := jobs.Info(s.name, nil)
		if err != nil {
			return []string{err.Error()}
		}
		allocs, _, err := jobs.Allocations(s.name, true, nil)
		if err != nil {
			return []string{err.Error()}
		}
		var active []string
		allocs = slices.DeleteFunc(allocs, func(a *api.AllocationListStub) bool {
			return slices.Contains([]string{api.AllocClientStatusComplete, api.AllocClientStatusFailed, api.AllocClientStatusLost}, a.ClientStatus)
		})
		for _, a := range allocs {
			active = append(active, fmt.Sprintf("%s %s/%s version %d", a.ID, a.DesiredStatus, a.ClientStatus, a.JobVersion))
		}
		processes := alive.Find(s.name, harness.Started)
		if len(processes) != 1 || !slices.Equal(active, []string{fmt.Sprintf("%s run/running version %d", processes[0].Alloc, *job.Version)}) {
			problems = append(problems, fmt.Sprintf("the processes of %s, version %d, are %v, and its allocations %v", s.name, *job.Version, processes, active))
		}
	}
	return problems
}

func (w *work) unsettledBatches() (problems []string) {
	children, _, err := w.cluster.API().Jobs().PrefixList("batch/")
	if err != nil {
		return []string{err.Error()}
	}
	stored := map[string]bool{}
	runs, _ := w.batchRuns()
	for _, job := range children {
		stored[job.ID] = true
		if job.Status != "dead" || runs[job.ID] == 0 {
			problems = append(problems, fmt.Sprintf("%s is %s and ran %d times: %+v", job.ID, job.Status, runs[job.ID], job.JobSummary.Summary))
		}
	}
	for _, id := range w.dispatched.list() {
		if !stored[id] {
			problems = append(problems, id+" is gone")
		}
	}
	return problems
}

// duplicates lists each allocation that ever started twice, and each service
// that ever ran twice at once without the excuse of a silent node.
func (w *work) duplicates() (problems []string) {
	_, starts := w.batchRuns()
	running := map[int]harness.Event{}
	for _, e := range w.cluster.Journal() {
		if e.Kind == harness.Exited {
			delete(running, e.PID)
		}
		if e.Kind != harness.Started {
			continue
		}
		starts[e.Alloc]++
		for _, pid := range e.Others {
			if other := running[pid]; other.Probe == e.Probe && !w.mayOverlap(other, e) {
				problems = append(problems, fmt.Sprintf("[%s] ran beside [%s]", e, other))
			}
		}
		running[e.PID] = e
	}
	for alloc, n := range starts {
		if n > 1 {
			problems = append(problems, "allocation "+alloc+" started twice")
		}
	}
	return problems
}

func (w *work) mayOverlap(first, second harness.Event) bool {
	return slices.Contains(services, service{name: first.Probe}) && first.Node != second.Node &&
		(w.nodeFellSilent(first.Alloc, second.Time) || w.nodeFellSilent(second.Alloc, second.Time))
}

// nodeFellSilent reports whether a leader missed the allocation's node between its placement and then.
func (w *work) nodeFellSilent(allocID string, then time.Time) bool {
	var alloc *api.Allocation
	w.cluster.Await("allocation "+allocID, func() bool {
		alloc, _, _ = w.cluster.API().Allocations().Info(allocID, nil)
		return alloc != nil
	})
	// The log line comes before the write, which may queue behind the placement.
	from := time.Unix(0, alloc.CreateTime).Add(-time.Second)
	for _, line := range w.serverLines("missed their heartbeat") {
		stamp, _, _ := strings.Cut(line, " ")
		at, err := time.Parse("2006-01-02T15:04:05.000Z0700", stamp)
		must.NoError(w.t, err)
		if strings.Contains(line, alloc.NodeID) && at.After(from) && at.Before(then) {
			return true
		}
	}
	return false
}

func (w *work) serverLines(containing string) (lines []string) {
	for _, server := range w.cluster.Servers() {
		for line := range strings.Lines(server.Log()) {
			if strings.Contains(line, containing) {
				lines = append(lines, strings.TrimSpace(line))
			}
		}
	}
	return lines
}

func (w *work) String() string {
	starts := slices.DeleteFunc(w.cluster.Journal(), func(e harness.Event) bool { return e.Kind != harness.Started })
	return fmt.Sprintf("%d dispatched jobs; %d starts of services; %d elections won; %d times nodes fell silent; %d snapshots sent to a follower",
		len(w.dispatched.list()), len(starts), len(w.serverLines("election won")),
		len(w.serverLines("missed their heartbeat")), len(w.serverLines("Installed remote snapshot")))
}
