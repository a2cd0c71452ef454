package sim

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/shoenig/test/must"
)

var (
	seeds     = flag.Uint64("seeds", 8, "how many histories to simulate")
	firstSeed = flag.Uint64("first", 1, "the seed of the first history")
	showTrace = flag.Bool("trace", false, "print the trace of a history that passes too")
)

const (
	// These tell the test binary to be one history.
	envSeed = "DROVER_SIM_SEED"
	envDir  = "DROVER_SIM_DIR"
	// realTimeLimit is for a history whose clock stands still: a loop spins, or a mutex is held across a wait.
	realTimeLimit = 3 * time.Minute
)

// Each history has a process, so that a panic or a hang also comes with its seed and
// trace. That process runs the same test, which gets no further than this.
func playIfChild(t *testing.T, play func(*history)) (self string) {
	if text := os.Getenv(envSeed); text != "" {
		seed, err := strconv.ParseUint(text, 10, 64)
		must.NoError(t, err)
		cryptotest.SetGlobalRandom(t, seed)
		synctest.Test(t, func(*testing.T) {
			simulate(seed, os.Getenv(envDir), play)
			os.Exit(0)
		})
	}
	self, err := os.Executable()
	must.NoError(t, err)
	return self
}

func TestSeeds(t *testing.T) {
	self := playIfChild(t, (*history).playAtRandom)
	var total totals
	eachHistory(t, self, *firstSeed, *seeds, func(seed uint64, trace string, err error) bool {
		if total.add(trace); err != nil {
			t.Errorf("seed %d: %v\n%s\nSeed %d failed. It fixes the workload and the faults but not the order of goroutines, so try it many times:\n"+
				"  go test ./regression/sim -run TestSeeds -first=%d -seeds=1 -count=50 -failfast", seed, err, trace, seed, seed)
		} else if *showTrace {
			t.Logf("seed %d:\n%s", seed, trace)
		}
		return true
	})
	t.Log(total)
}

// eachHistory runs as many at once as there are cores, and hands each to judge, in turn, until that returns false.
func eachHistory(t *testing.T, binary string, first, count uint64, judge func(seed uint64, trace string, err error) bool) {
	var begun atomic.Uint64
	var judging sync.Mutex
	var workers sync.WaitGroup
	goOn := true
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for nth := begun.Add(1); nth <= count; nth = begun.Add(1) {
				seed := first + nth - 1
				trace, err := runHistory(t.Context(), binary, "TestSeeds", seed)
				judging.Lock()
				if goOn = goOn && judge(seed, trace, err); !goOn {
					begun.Store(count)
				}
				judging.Unlock()
			}
		})
	}
	workers.Wait()
}

func runHistory(ctx context.Context, binary, test string, seed uint64) (trace string, err error) {
	// On a disk, most of the time would go to raft's syncs.
	dir, err := os.MkdirTemp("/dev/shm", "sim")
	if err != nil {
		if dir, err = os.MkdirTemp("", "sim"); err != nil {
			return "", err
		}
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, realTimeLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, "-test.run=^"+test+"$")
	cmd.Env = append(os.Environ(), fmt.Sprint(envSeed, "=", seed), envDir+"="+dir, "GOMAXPROCS=1", "GOGC=400", "GODEBUG=asyncpreemptoff=1")
	// It then prints its goroutines.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// totals adds traces up.
type totals struct {
	histories int
	simulated time.Duration
	lines     map[string]int
}

func (t *totals) add(trace string) {
	if t.histories++; t.lines == nil {
		t.lines = map[string]int{}
	}
	for line := range strings.Lines(trace) {
		var seconds float64
		var kind string
		if _, err := fmt.Sscan(line, &seconds, &kind); err != nil {
			continue
		}
		if t.lines[kind]++; kind == "end" {
			t.simulated += time.Duration(seconds) * sec
		} else if strings.HasSuffix(line, " starts\n") {
			t.lines["start"]++
		}
	}
}

func (t totals) String() string {
	return fmt.Sprintf("%d histories, %s of virtual time: %d requests, %d faults, %d task starts, %d calls about volumes, %d replicas compared",
		t.histories, t.simulated, t.lines["request"], t.lines["fault"], t.lines["start"], t.lines["volume"], t.lines["replica"])
}
