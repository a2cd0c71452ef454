package keeper

import (
	"context"
	"maps"
	"os"
	"strconv"
	"strings"
	"sync"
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

// beingRead holds the PIDs whose files a goroutine is reading, so that a process that hangs costs one thread in all.
var beingRead sync.Map

// readProcesses has only the ID and the parent of a process whose memory cannot be read, as when it
// waits for a hung mount, and nothing of one that is stuck in an exec.
func readProcesses(ctx context.Context, dir string, pids []int) map[int]processFacts {
	var mu sync.Mutex
	all, late := map[int]processFacts{}, []chan struct{}{}
	await := func(done chan struct{}, limit <-chan time.Time) bool {
		select {
		case <-done:
			return true
		case <-limit:
		case <-ctx.Done():
		}
		return false
	}
	for _, pid := range pids {
		done := make(chan struct{})
		if earlier, busy := beingRead.LoadOrStore(pid, done); busy {
			// Another scan is at it, or has given it up.
			if !await(earlier.(chan struct{}), time.After(slowProcess)) {
				continue
			}
			beingRead.Store(pid, done)
		}
		go func() {
			defer close(done)
			defer beingRead.CompareAndDelete(pid, done)
			readProcess(dir, pid, func(facts processFacts) {
				mu.Lock()
				defer mu.Unlock()
				all[pid] = facts
			})
		}()
		if !await(done, time.After(slowProcess)) {
			late = append(late, done)
		}
	}
	limit := time.After(hungProcess)
	for _, done := range late {
		if !await(done, limit) {
			break
		}
	}
	mu.Lock()
	defer mu.Unlock()
	return maps.Clone(all)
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
