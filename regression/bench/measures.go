package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/regression/harness"
)

const (
	probeName = "service"

	// settleTime lets start-up work end before an idle cluster is measured. It is never timed.
	settleTime = 3 * time.Second
)

// measure is something of which less is better.
type measure struct {
	name, title string
	target      float64 // upstream's figure over Drover's
	format      func(float64) string
	take        func(*round) float64
}

var measures = []measure{
	{"start", "Dev agent start to first task", 8, milliseconds, startToFirstTask},
	{"submit", "Submit to reported running", 20, milliseconds, submitToRunning},
	{"memory", "PSS added per task, at 50 tasks", 50, megabytes, memoryPerTask},
	{"place", "Place 2,000 allocations", 15, milliseconds, placeMany},
	{"batch", "Complete 100 batch tasks", 10, milliseconds, completeBatch},
	{"drain", "Drain five jobs", 8, milliseconds, drainFive},
	{"status", "Run job status", 3, milliseconds, jobStatus},
}

func measureNames() []string {
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	return names
}

func milliseconds(seconds float64) string { return fmt.Sprintf("%.1f ms", seconds*1e3) }

func megabytes(bytes float64) string { return fmt.Sprintf("%.2f MB", bytes/1e6) }

// startToFirstTask ends at the time that the task itself wrote down.
func startToFirstTask(r *round) float64 {
	r.Cluster = harness.New(r, r.layout(harness.Layout{Dev: true}))
	job := r.services(1, 1)[0]

	began := time.Now()
	r.Server().Launch()
	for {
		_, _, err := r.API().Jobs().Register(job, nil)
		if err == nil || time.Since(began) > harness.Patience {
			r.check(err)
			break
		}
		time.Sleep(2 * time.Millisecond)
	}
	return r.AwaitEvent(probeName, harness.Started).Time.Sub(began).Seconds()
}

// submitToRunning is the median of several jobs, each sent to an idle cluster.
func submitToRunning(r *round) float64 {
	r.start(1)
	var samples []float64
	for _, job := range r.services(5, 1) {
		time.Sleep(settleTime)
		began := time.Now()
		r.register(job)
		r.watchRunning(job)
		samples = append(samples, time.Since(began).Seconds())
	}
	return median(samples)
}

func memoryPerTask(r *round) float64 {
	const tasks = 50
	r.Cluster = harness.Start(r, r.layout(harness.Layout{Combined: 1}))
	idle := r.overhead()

	job := r.services(1, tasks)[0]
	r.register(job)
	r.watchRunning(job)
	r.AwaitEvents(tasks, probeName, harness.Started)
	return (r.overhead() - idle) / tasks
}

// overhead is the PSS of the agent and all its helper processes, without the tasks.
func (r *round) overhead() float64 {
	time.Sleep(settleTime)
	tasks := r.Journal().Alive().PIDs()
	var total int64
	for _, p := range r.Processes() {
		if !slices.Contains(tasks, p.PID) {
			pss, err := p.PSS()
			r.check(err)
			total += pss
		}
	}
	return float64(total)
}

// placeMany pauses the clients, so that only the server works.
func placeMany(r *round) float64 {
	const clients, jobCount, allocsEach, submitters = 10, 100, 20, 4
	r.start(clients)
	time.Sleep(settleTime)
	for _, client := range r.Clients() {
		client.Pause()
	}
	jobs := r.services(jobCount, allocsEach)

	began := time.Now()
	r.check(inParallel(submitters, jobCount, func(i int) error {
		_, _, err := r.API().Jobs().Register(jobs[i], nil)
		return err
	}))
	for _, job := range jobs {
		r.watchSummary(job, func(s api.TaskGroupSummary) bool { return s.Starting == allocsEach })
	}
	elapsed := time.Since(began)

	allocs, _, err := r.API().Allocations().List(nil)
	r.check(err)
	if len(allocs) != jobCount*allocsEach {
		r.Fatalf("%d allocations were placed, not %d", len(allocs), jobCount*allocsEach)
	}
	return elapsed.Seconds()
}

func completeBatch(r *round) float64 {
	const tasks = 100
	r.start(1)
	time.Sleep(settleTime)
	job := newJob("batch", api.JobTypeBatch, tasks, map[string]any{"command": "/bin/sh", "args": []string{"-c", ":"}})

	began := time.Now()
	r.register(job)
	r.watchSummary(job, func(s api.TaskGroupSummary) bool { return s.Complete == tasks })
	return time.Since(began).Seconds()
}

// drainFive ends when the drain is complete and every job has moved, since the
// binaries differ in how early they call a drain complete.
func drainFive(r *round) float64 {
	r.start(1)
	nodeID := r.Clients()[0].AwaitNode(api.NodeStatusReady).ID
	jobs := r.services(5, 1)
	for _, job := range jobs {
		r.register(job)
	}
	for _, job := range jobs {
		r.Await("the deployment of "+*job.ID, func() bool {
			deployment, _, _ := r.API().Jobs().LatestDeployment(*job.ID, nil)
			return deployment != nil && deployment.Status == api.DeploymentStatusSuccessful
		})
	}
	r.AddClient("")
	time.Sleep(settleTime)

	began := time.Now()
	_, err := r.API().Nodes().UpdateDrain(nodeID, &api.DrainSpec{Deadline: time.Hour}, false, nil)
	r.check(err)
	r.watch("the drain to complete", func(q *api.QueryOptions) (bool, *api.QueryMeta, error) {
		node, meta, err := r.API().Nodes().Info(nodeID, q)
		return err == nil && node.LastDrain != nil && node.LastDrain.Status == api.DrainStatusComplete, meta, err
	})
	for _, job := range jobs {
		r.watchSummary(job, func(s api.TaskGroupSummary) bool { return s.Complete == 1 && s.Running == 1 })
	}
	return time.Since(began).Seconds()
}

// jobStatus is the median of several runs of the binary's own CLI, on a job of five allocations.
func jobStatus(r *round) float64 {
	r.start(1)
	job := r.services(1, 5)[0]
	r.register(job)
	r.watchRunning(job)
	time.Sleep(settleTime)
	var samples []float64
	for range 21 {
		began := time.Now()
		r.MustRun("job", "status", *job.ID)
		samples = append(samples, time.Since(began).Seconds())
	}
	return median(samples)
}
