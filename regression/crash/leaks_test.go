package crash

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const tasksPerJob = 50

// usage is what one process holds, by name.
type usage map[string]int

// slack is the growth that is not a leak. It does not depend on the number of
// tasks, so a longer run finds a smaller leak.
var slack = usage{"goroutines": 10, "descriptors": 10, "live heap KiB": 1 << 10, "resident KiB": 16 << 10}

// idleKeeperGoroutines bounds a dump of the keeper, which has the runtime's own goroutines too.
const idleKeeperGoroutines = 20

// Each 16 MiB of the raft log takes a descriptor and buffers, and by default the log reaches its full length only late.
const shortLog = `server {
  raft_snapshot_threshold = 256
  raft_snapshot_interval  = "5s"
  raft_trailing_logs      = 256
}`

func TestNothingLeaksAfterManyBatchTasks(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1, Config: "enable_debug = true", ServerConfig: shortLog})
	server, client := c.Server(), c.Clients()[0]
	jobs, jobsPerWave := 0, max(1, *tasks/tasksPerJob/10)
	wave := func() {
		for range jobsPerWave {
			jobs++
			runBatch(t, c, fmt.Sprint("batch", jobs))
		}
		c.Await("all to be collected", func() bool {
			must.NoError(t, c.API().System().GarbageCollect())
			left, _, err := c.API().Jobs().List(nil)
			must.NoError(t, err)
			dirs, err := os.ReadDir(filepath.Join(client.DataDir(), "alloc"))
			must.NoError(t, err)
			return len(left) == 0 && len(dirs) == 0
		})
	}

	wave()
	flushCaches(t, c)
	keeper, found := keeperOf(client)
	must.True(t, found)
	measure := func() map[string]usage {
		return map[string]usage{"server": agentUsage(t, server), "client": agentUsage(t, client), "keeper": processUsage(t, keeper)}
	}
	before, after := measure(), map[string]usage{}
	for (jobs-jobsPerWave)*tasksPerJob < *tasks {
		wave()
		t.Logf("%d jobs of %d tasks done", jobs, tasksPerJob)
	}
	flushCaches(t, c)
	defer func() { t.Logf("before %d tasks: %v\nafter: %v", *tasks, before, after) }()
	awaitNone(t, c, "usage to fall back", func() (grown []string) {
		after = measure()
		for process, now := range after {
			for what, n := range now {
				if n > before[process][what]+slack[what] {
					grown = append(grown, fmt.Sprintf("%s of the %s: %d, then %d", what, process, before[process][what], n))
				}
			}
		}
		return grown
	})

	// The keeper serves no profiles, but lists its goroutines as it quits.
	must.NoError(t, syscall.Kill(keeper, syscall.SIGQUIT))
	c.Await("the keeper to quit", func() bool {
		_, live := harness.FindProcess(keeper)
		return !live
	})
	dump, err := os.ReadFile(onlyFile(t, client.DataDir(), "client/*/keeper.log"))
	must.NoError(t, err)
	after["keeper"]["goroutines"] = strings.Count(string(dump), "\ngoroutine ") - strings.Count(string(dump), "[GC worker")
	must.Between(t, 1, after["keeper"]["goroutines"], idleKeeperGoroutines, must.Sprint(string(dump)))
}

func runBatch(t *testing.T, c *harness.Cluster, id string) {
	job := newJob(id, api.JobTypeBatch, shell("echo out; echo err >&2"))
	job.TaskGroups[0].Count = new(tasksPerJob)
	_, _, err := c.API().Jobs().Register(job, nil)
	must.NoError(t, err)
	c.Await(id+" to complete", func() bool {
		summary, _, err := c.API().Jobs().Summary(id, nil)
		must.NoError(t, err)
		return summary.Summary["g"].Complete == tasksPerJob
	})
}

// flushCaches replaces the latest raft entries and events, which a server keeps, with small ones.
func flushCaches(t *testing.T, c *harness.Cluster) {
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for range 72 {
				_, err := c.API().Namespaces().Register(&api.Namespace{Name: "flush", Description: rand.Text()}, nil)
				test.NoError(t, err)
			}
		})
	}
	writers.Wait()
}

func onlyFile(t *testing.T, dir, pattern string) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(dir, pattern))
	must.NoError(t, err)
	must.Len(t, 1, found)
	return found[0]
}

func processUsage(t *testing.T, pid int) usage {
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	must.NoError(t, err)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must.NoError(t, err)
	return usage{"descriptors": len(open), "resident KiB": numberAfter(t, `RssAnon:\s+`, status)}
}

func agentUsage(t *testing.T, agent *harness.Agent) usage {
	profile := func(query string) []byte {
		response, err := http.Get(agent.URL() + "/debug/pprof/" + query)
		must.NoError(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		must.NoError(t, err)
		return text
	}
	profile("heap?gc=1") // a pool is emptied by the second collection
	u := processUsage(t, agent.PID())
	u["live heap KiB"] = numberAfter(t, "# HeapAlloc = ", profile("heap?gc=1&debug=1")) >> 10
	u["goroutines"] = numberAfter(t, "goroutine profile: total ", profile("goroutine?debug=1"))
	return u
}

func numberAfter(t *testing.T, pattern string, text []byte) int {
	match := regexp.MustCompile(pattern + `(\d+)`).FindSubmatch(text)
	must.NotNil(t, match, must.Sprintf("no %q in %.300s", pattern, text))
	n, err := strconv.Atoi(string(match[1]))
	must.NoError(t, err)
	return n
}
