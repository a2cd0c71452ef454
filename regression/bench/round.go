package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/regression/harness"
)

const (
	// Capacity and heartbeats must not depend on the machine, or end a measure.
	clientConfig = `client { memory_total_mb = 100000 }`
	serverConfig = `server { heartbeat_grace = "1h" }`

	roundLimit = 10 * time.Minute
)

// round is one measurement of one binary. It stands in for a test to the harness.
type round struct {
	*harness.Cluster
	binary   string
	cleanups []func()
	err      error
}

func play(binary string, take func(*round)) error {
	r := &round{binary: binary}
	contain(func() { take(r) })
	for _, cleanup := range slices.Backward(r.cleanups) {
		contain(cleanup)
	}
	return r.err
}

// contain gives f a goroutine of its own, which Fatalf may end.
func contain(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

func (r *round) Helper()                          {}
func (r *round) Cleanup(f func())                 { r.cleanups = append(r.cleanups, f) }
func (r *round) Failed() bool                     { return r.err != nil }
func (r *round) Logf(format string, args ...any)  { fmt.Fprintf(os.Stderr, format+"\n", args...) }
func (r *round) Skipf(format string, args ...any) { r.Fatalf(format, args...) }

func (r *round) Fatalf(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf(format, args...))
	runtime.Goexit()
}

func (r *round) check(err error) {
	if err != nil {
		r.Fatalf("%v", err)
	}
}

func (r *round) layout(l harness.Layout) harness.Layout {
	l.Binary, l.ServerConfig, l.ClientConfig = r.binary, serverConfig, clientConfig
	return l
}

// start brings up one durable server, and clients as processes of their own.
func (r *round) start(clients int) {
	r.Cluster = harness.Start(r, r.layout(harness.Layout{Servers: 1, Clients: clients}))
}

func (r *round) register(job *api.Job) {
	_, _, err := r.API().Jobs().Register(job, nil)
	r.check(err)
}

// watch repeats a blocking query until it reports done.
func (r *round) watch(what string, query func(*api.QueryOptions) (done bool, meta *api.QueryMeta, err error)) {
	options := &api.QueryOptions{WaitTime: 10 * time.Second}
	for began := time.Now(); time.Since(began) < roundLimit; {
		done, meta, err := query(options)
		r.check(err)
		if done {
			return
		}
		options.WaitIndex = meta.LastIndex
	}
	r.Fatalf("waited %s for %s", roundLimit, what)
}

// watchSummary waits until the counts of the job's allocations satisfy done.
func (r *round) watchSummary(job *api.Job, done func(api.TaskGroupSummary) bool) {
	r.watch("the allocations of "+*job.ID, func(q *api.QueryOptions) (bool, *api.QueryMeta, error) {
		summary, meta, err := r.API().Jobs().Summary(*job.ID, q)
		if err != nil {
			return false, nil, err
		}
		counts := summary.Summary[groupName]
		if counts.Failed+counts.Lost > 0 {
			return false, nil, fmt.Errorf("allocations of %s failed or were lost: %+v", *job.ID, counts)
		}
		return done(counts), meta, nil
	})
}

func (r *round) watchRunning(job *api.Job) {
	r.watchSummary(job, func(s api.TaskGroupSummary) bool { return s.Running == *job.TaskGroups[0].Count })
}

// inParallel calls do for each number below n, on several goroutines.
func inParallel(goroutines, n int, do func(i int) error) error {
	var working sync.WaitGroup
	errs := make([]error, goroutines)
	for first := range goroutines {
		working.Go(func() {
			for i := first; i < n && errs[first] == nil; i += goroutines {
				errs[first] = do(i)
			}
		})
	}
	working.Wait()
	return cmp.Or(errs...)
}

const (
	groupName, taskName = "group", "task"
	taskCPU, taskMemory = 20, 32
)

// newJob is a job of small raw_exec tasks. The config is a task's driver config.
func newJob(id, kind string, count int, config map[string]any) *api.Job {
	const healthyTime = 10 * time.Millisecond
	group := &api.TaskGroup{
		Name:          new(groupName),
		Count:         new(count),
		EphemeralDisk: &api.EphemeralDisk{SizeMB: new(10)},
		Tasks: []*api.Task{{
			Name:      taskName,
			Driver:    "raw_exec",
			Config:    config,
			Resources: &api.Resources{CPU: new(taskCPU), MemoryMB: new(taskMemory)},
			LogConfig: &api.LogConfig{MaxFiles: new(1), MaxFileSizeMB: new(1)},
		}},
	}
	if kind == api.JobTypeService {
		group.Update = &api.UpdateStrategy{MinHealthyTime: new(healthyTime)}
		group.Migrate = &api.MigrateStrategy{MinHealthyTime: new(healthyTime)}
	}
	return &api.Job{ID: new(id), Type: new(kind), TaskGroups: []*api.TaskGroup{group}}
}

// services returns n jobs of count probes each.
func (r *round) services(n, count int) []*api.Job {
	jobs := make([]*api.Job, n)
	for i := range jobs {
		jobs[i] = newJob(fmt.Sprint("service", i), api.JobTypeService, count, r.ProbeConfig(harness.Probe{Name: probeName}))
	}
	return jobs
}
