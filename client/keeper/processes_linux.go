package keeper

import (
	"context"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover/drover/client/internal/proc"
)

// slowProcess is how long a scan waits for one process before it goes on to the next, and
// hungProcess how long it waits in the end for those that it has left behind.
const slowProcess, hungProcess = 100 * time.Millisecond, 2 * time.Second

// processFacts is what /proc says of a live process.
type processFacts struct {
	id       proc.ID
	parent   int
	isKeeper bool
	// named is the task that its environment names.
	named taskOwner
}

// processRead is one goroutine's reading of one process.
type processRead struct {
	facts atomic.Pointer[processFacts]
	done  chan struct{}
}

type processKey struct {
	dir string
	pid int
}

// openReads lets scans share a processRead that has not ended, so that a process that hangs costs one thread in all.
var openReads sync.Map

func startRead(key processKey) *processRead {
	read := &processRead{done: make(chan struct{})}
	if earlier, open := openReads.LoadOrStore(key, read); open {
		return earlier.(*processRead)
	}
	go func() {
		defer close(read.done)
		defer openReads.Delete(key)
		readProcess(key.dir, key.pid, func(facts processFacts) { read.facts.Store(&facts) })
	}()
	return read
}

// readProcesses has only the ID and the parent of a process whose memory cannot be read, as when it
// waits for a hung mount, and nothing of one that is stuck in an exec.
func readProcesses(ctx context.Context, dir string, pids []int) map[int]processFacts {
	reads := map[int]*processRead{}
	for _, pid := range pids {
		reads[pid] = startRead(processKey{dir, pid})
		select {
		case <-reads[pid].done:
		case <-time.After(slowProcess):
		case <-ctx.Done():
			return nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, hungProcess)
	defer cancel()
	all := map[int]processFacts{}
	for pid, read := range reads {
		select {
		case <-read.done:
		case <-ctx.Done():
		}
		if facts := read.facts.Load(); facts != nil {
			all[pid] = *facts
		}
	}
	return all
}

// readProcess reports what it knows before each read that may hang.
func readProcess(dir string, pid int, report func(processFacts)) {
	stat, err := proc.ReadStat(pid)
	if err != nil || stat.Dead {
		return
	}
	facts := processFacts{id: proc.ID{PID: pid, Start: stat.Start}, parent: stat.Parent}
	report(facts)
	facts.isKeeper = isKeeperOf(dir, pid)
	for _, variable := range facts.id.Environment() {
		switch name, value, _ := strings.Cut(variable, "="); name {
		case "NOMAD_ALLOC_ID":
			facts.named.allocID = value
		case "NOMAD_TASK_NAME":
			facts.named.task = value
		}
	}
	report(facts)
}

// isKeeperOf also checks where the path leads for that process: in a container it may be another agent's.
func isKeeperOf(dir string, pid int) bool {
	at := "/proc/" + strconv.Itoa(pid)
	command, _ := os.ReadFile(at + "/cmdline")
	if _, args, _ := strings.Cut(string(command), "\x00"); args != Mode+"\x00"+dir+"\x00" {
		return false
	}
	return fileID(at+"/root"+dir) == fileID(dir)
}
