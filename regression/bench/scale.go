package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/regression/harness"
)

const (
	allocsPerNode = 10
	allocsPerJob  = 100
	// minNodes leaves two jobs for the smaller run.
	minNodes     = 20 * allocsPerJob / allocsPerNode
	readInterval = 20 * time.Millisecond
)

// scaleOptions are the flags of a scale run.
type scaleOptions struct {
	nodes       int
	startDelay  time.Duration
	memoryLimit string
	profiles    string
}

// scaleRun is one durable server with a fleet of simulated clients.
type scaleRun struct {
	*round
	scaleOptions
	fleet   *fleet
	jobs    []*api.Job
	figures []figure
}

type figure struct{ title, value string }

// measureScale runs at a tenth of the size and at the whole, and prints both.
func measureScale(w io.Writer, binary string, options scaleOptions) error {
	var runs []*scaleRun
	for _, nodes := range []int{options.nodes / 10, options.nodes} {
		run := &scaleRun{scaleOptions: options}
		run.nodes = nodes
		if err := play(binary, run.take); err != nil {
			return fmt.Errorf("with %d nodes: %w", nodes, err)
		}
		runs = append(runs, run)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for i, small := range runs[0].figures {
		fmt.Fprintf(table, "%s\t%s\t%s\n", small.title, small.value, runs[1].figures[i].value)
	}
	return table.Flush()
}

func (s *scaleRun) note(title, format string, args ...any) {
	s.figures = append(s.figures, figure{title, fmt.Sprintf(format, args...)})
	s.Logf("%s: "+format, append([]any{title}, args...)...)
}

func (s *scaleRun) allocs() int { return len(s.jobs) * allocsPerJob }

func (s *scaleRun) take(r *round) {
	s.round = r
	r.Cluster = harness.New(r, harness.Layout{Servers: 1, Binary: r.binary, ServerConfig: "enable_debug = true"})
	r.Server().Env = []string{"GOMEMLIMIT=" + s.memoryLimit}
	r.Server().Start()
	r.AwaitReady()
	for i := range s.nodes * allocsPerNode / allocsPerJob {
		job := newJob(fmt.Sprint("service", i), api.JobTypeService, allocsPerJob, map[string]any{"command": "/bin/server"})
		job.TaskGroups[0].Networks = []*api.NetworkResource{{DynamicPorts: []api.Port{{Label: "http"}}}}
		s.jobs = append(s.jobs, job)
	}
	s.note("Nodes, allocations", "%d, %d", s.nodes, s.allocs())
	s.enlist()
	s.deploy()
	s.note("Peak memory (RSS)", "%.0f MB", s.peakMemory()/1e6)
	s.Server().AddConfig(`server { raft_snapshot_threshold = 1, raft_snapshot_interval = "5s" }`)
	s.restart("Restart from the log")
	s.snapshot()
	s.restart("Restart from a snapshot")
}

func (s *scaleRun) enlist() {
	ctx, cancel := context.WithCancel(context.Background())
	s.fleet = &fleet{ctx: ctx, startDelay: s.startDelay}
	s.Cleanup(func() {
		cancel()
		s.fleet.working.Wait()
	})
	began := time.Now()
	s.check(inParallel(64, s.nodes, func(i int) error { return s.fleet.add(i, s.Server().RPCAddress()) }))
	s.awaitFleet()
	s.note("Register all nodes", "%.1f s", time.Since(began).Seconds())
}

func (s *scaleRun) await(what string, done func() bool) {
	if !s.Within(roundLimit, done) {
		s.Fatalf("waited %s for %s", roundLimit, what)
	}
}

func (s *scaleRun) awaitFleet() {
	s.await("every node's stream", func() bool { return s.fleet.following.Load() == int64(s.nodes) })
}

// deploy counts an allocation as placed once its node has been sent it.
func (s *scaleRun) deploy() {
	time.Sleep(settleTime)
	s.register(s.jobs[0])
	stopReading := s.keepReading()
	placing := s.profile("place", "profile?seconds=10")
	began, cpuBefore := time.Now(), s.cpuTime()
	s.check(inParallel(4, len(s.jobs)-1, func(i int) error {
		_, _, err := s.API().Jobs().Register(s.jobs[i+1], nil)
		return err
	}))
	s.await("the placements", func() bool { return s.fleet.assigned.Load() == int64(s.allocs()) })
	elapsed, timed := time.Since(began).Seconds(), float64(s.allocs()-allocsPerJob)
	s.note("Placed and sent to their nodes", "%.1f s, %.0f a second", elapsed, timed/elapsed)
	s.note("Server CPU per placement", "%.0f µs", (s.cpuTime()-cpuBefore)/timed*1e6)

	go func() {
		<-placing
		s.profile("report", "profile?seconds=10")
	}()
	for _, job := range s.jobs {
		s.watch("the deployment of "+*job.ID, func(q *api.QueryOptions) (bool, *api.QueryMeta, error) {
			deployment, meta, err := s.API().Jobs().LatestDeployment(*job.ID, q)
			return deployment != nil && deployment.Status == api.DeploymentStatusSuccessful, meta, err
		})
	}
	s.note("Every deployment successful", "%.1f s", time.Since(began).Seconds())
	s.note("Server CPU per allocation until then", "%.0f µs", (s.cpuTime()-cpuBefore)/timed*1e6)
	times := stopReading()
	s.note("Reads meanwhile: median, 99%, worst", "%.0f, %.0f, %.0f ms", median(times)*1e3, times[len(times)*99/100]*1e3, slices.Max(times)*1e3)
	s.checkWhole()
	<-s.profile("heap", "heap?gc=1")
}

// keepReading asks for what `job status` and `node status` ask for. Its stop returns the times, sorted.
func (s *scaleRun) keepReading() (stop func() []float64) {
	client, job := s.API(), *s.jobs[0].ID
	nodes, _, err := client.Nodes().List(nil)
	s.check(err)
	ctx, cancel := context.WithCancel(context.Background())
	s.Cleanup(cancel)
	var reading sync.WaitGroup
	var times []float64
	reading.Go(func() {
		for err == nil && ctx.Err() == nil {
			node := nodes[rand.IntN(len(nodes))].ID
			paths := []string{"job/" + job, "job/" + job + "/summary", "job/" + job + "/allocations", "node/" + node, "node/" + node + "/allocations"}
			began := time.Now()
			err = download(io.Discard, s.Server().URL()+"/v1/"+paths[len(times)%len(paths)])
			times = append(times, time.Since(began).Seconds())
			time.Sleep(readInterval)
		}
	})
	return func() []float64 {
		cancel()
		reading.Wait()
		s.check(err)
		return slices.Sorted(slices.Values(times))
	}
}

// checkWhole fails unless every node is ready and every allocation runs, once.
func (s *scaleRun) checkWhole() {
	nodes, _, err := s.API().Nodes().List(&api.QueryOptions{Filter: `Status == "ready"`})
	s.check(err)
	jobs, _, err := s.API().Jobs().List(nil)
	s.check(err)
	running := 0
	for _, job := range jobs {
		running += job.JobSummary.Summary[groupName].Running
	}
	if sent := int(s.fleet.assigned.Load()); len(nodes) != s.nodes || running != s.allocs() || sent != running {
		s.Fatalf("%d nodes are ready and %d allocations run, of %d that were sent", len(nodes), running, sent)
	}
}

func (s *scaleRun) restart(title string) {
	s.Server().Kill()
	s.await("the streams to end", func() bool { return s.fleet.following.Load() == 0 })
	began := time.Now()
	s.Server().Launch()
	s.await("the server to lead", func() bool {
		_, _, err := s.API().Jobs().Summary(*s.jobs[0].ID, nil)
		return err == nil
	})
	leads := time.Since(began)
	s.awaitFleet()
	s.note(title+": answers, all nodes back", "%.1f, %.1f s", leads.Seconds(), time.Since(began).Seconds())
	s.checkWhole()
	s.note("  Peak memory (RSS)", "%.0f MB", s.peakMemory()/1e6)
}

// snapshot waits for one that holds the whole log, and then saves a backup.
func (s *scaleRun) snapshot() {
	s.await("a snapshot", func() bool {
		self, err := s.API().Agent().Self()
		return err == nil && self.Stats["raft"]["last_snapshot_index"] == self.Stats["raft"]["last_log_index"]
	})
	stored, err := filepath.Glob(filepath.Join(s.Server().DataDir(), "server/raft/snapshots/*/state.bin"))
	s.check(err)
	var size int64
	for _, file := range stored {
		size = max(size, s.sizeOf(file))
	}
	s.note("Snapshot on disk", "%.0f MB", float64(size)/1e6)
	backup := filepath.Join(s.Server().Dir, "backup.snap")
	began := time.Now()
	s.MustRun("operator", "snapshot", "save", backup)
	s.note("Save a backup", "%.1f s, %.0f MB", time.Since(began).Seconds(), float64(s.sizeOf(backup))/1e6)
}

func (s *scaleRun) sizeOf(file string) int64 {
	info, err := os.Stat(file)
	s.check(err)
	return info.Size()
}

// profile saves one of the server's profiles in the background, if they are asked for.
func (s *scaleRun) profile(name, query string) (saved <-chan struct{}) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if s.profiles == "" {
			return
		}
		file, err := os.Create(filepath.Join(s.profiles, fmt.Sprintf("%s-%d.pprof", name, s.nodes)))
		if err == nil {
			err = errors.Join(download(file, s.Server().URL()+"/debug/pprof/"+query), file.Close())
		}
		if err != nil {
			s.Logf("no %s profile: %v", name, err)
		}
	}()
	return done
}

func (s *scaleRun) peakMemory() (bytes float64) {
	_, err := fmt.Sscan(procValue(fmt.Sprintf("/proc/%d/status", s.Server().PID()), "VmHWM"), &bytes)
	s.check(err)
	return bytes * 1024
}

// cpuTime is the server's user and system time, in seconds.
func (s *scaleRun) cpuTime() (seconds float64) {
	const firstField, ticksPerSecond = 13, 100
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.Server().PID()))
	s.check(err)
	for _, field := range strings.Fields(string(stat))[firstField : firstField+2] {
		ticks, err := strconv.ParseFloat(field, 64)
		s.check(err)
		seconds += ticks / ticksPerSecond
	}
	return seconds
}

func download(w io.Writer, url string) error {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(w, response.Body)
	return err
}
