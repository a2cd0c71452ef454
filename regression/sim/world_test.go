package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

// An invariant is named in the last line of a failed history.
type invariant string

const (
	oneHolder      invariant = "no port, core or claim has two holders"
	oneCopy        invariant = "no task runs twice on reachable nodes"
	onlyForward    invariant = "states never go back"
	mountsInOrder  invariant = "a volume is attached, mounted and used in order"
	pluginsLast    invariant = "no plugin stops under a live mount before the bound"
	exitsNoticed   invariant = "an exit is noticed without the driver's word"
	countsMatch    invariant = "counts match their objects"
	replicasAlike  invariant = "replicas hash alike"
	settles        invariant = "once faults end, all that is wanted runs and the rest is released"
	agentsKeepWell invariant = "agents start, stop and never panic"
	keepsServing   invariant = "no more instances are taken out of service than max_parallel allows"
	goodIsKept     invariant = "a good version never fails its deployment"
	dataSurvives   invariant = "sticky data survives"
	withinPolicy   invariant = "work runs no more often than its policy allows"
	tasksInOrder   invariant = "lifecycle tasks run in order"
	waitsEnd       invariant = "no deployment waits for what cannot come"
	staysBounded   invariant = "what has ended is collected"
)

const brokenMark = "BROKEN: "

// world is one history. It has a process to itself, and ends it at the first broken invariant.
type world struct {
	dir      string
	began    time.Time
	network  *network
	servers  []*server
	machines []*machine
	operator *operator
	// noise is for latencies, of which the number drawn differs from run to run.
	noise dice

	// mu guards the ground truth, here and in all the fakes. Nobody sleeps with it.
	mu      sync.Mutex
	volumes map[string]*volume
	ledger  ledger
	records map[string]*record
	// faults is when anything was done that may take an instance out of service.
	faults spells
	// restoredAt is when the last restore of a snapshot was over.
	restoredAt time.Time
	restoring  bool
	// changed is closed and replaced when a hang begins or ends, or checks fail or recover.
	changed chan struct{}
}

// note adds a line to the trace.
func (w *world) note(kind, format string, args ...any) {
	fmt.Printf("%8.3f %-8s %s\n", time.Since(w.began).Seconds(), kind, fmt.Sprintf(format, args...))
}

// broke ends the history. It needs the lock.
func (w *world) broke(which invariant, format string, args ...any) {
	fmt.Printf("\n%s\n%s%s\nAt %.3f: %s\n", w.describe(), brokenMark, which, time.Since(w.began).Seconds(), fmt.Sprintf(format, args...))
	os.Exit(1)
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) mustWork(what string, err error) {
	if err != nil {
		w.locked(func() { w.broke(agentsKeepWell, "%s: %v", what, err) })
	}
}

// change edits the truth, and wakes the calls that hang.
func (w *world) change(edit func()) {
	w.locked(func() {
		edit()
		close(w.changed)
		w.changed = make(chan struct{})
	})
}

// stall waits while hung is set, and then for the latency.
func (w *world) stall(ctx context.Context, hung *bool, latency time.Duration) error {
	for ctx.Err() == nil {
		w.mu.Lock()
		stuck, changed := *hung, w.changed
		w.mu.Unlock()
		if !stuck {
			break
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
	if latency > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(latency):
		}
	}
	return ctx.Err()
}

func (w *world) logger(name string) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Name: name, Output: logSink{w}, Level: hclog.Warn, DisableTime: true})
}

// logSink puts the agents' warnings into the trace, except those that repeat with each call to a silent peer.
type logSink struct{ *world }

func (s logSink) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	if strings.Contains(text, "panic") {
		s.locked(func() { s.broke(agentsKeepWell, "%s", text) })
	}
	if !strings.Contains(text, ".raft: ") && !strings.Contains(text, ".autopilot: ") && !strings.Contains(text, "refused a connection") {
		s.note("log", "%s", text)
	}
	return len(line), nil
}

// dice is a source of choices that goroutines may share.
type dice struct {
	mu     *sync.Mutex
	random *rand.Rand
}

func newDice(seed, stream uint64) dice {
	return dice{new(sync.Mutex), rand.New(rand.NewPCG(seed, stream))}
}

func (d dice) below(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.random.IntN(n)
}

func (d dice) oneIn(n int) bool { return d.below(n) == 0 }

// pick draws as much from one choice as from many, so that later draws do not depend on their number.
func pick[T any](d dice, from ...T) T { return from[d.below(1<<30)%len(from)] }
