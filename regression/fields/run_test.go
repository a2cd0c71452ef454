package fields

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// A world is a cluster that many proofs share, with the peers that they need.
type world struct {
	*harness.Cluster
	// names holds more names that begin with @, each followed by its value.
	names []string

	consul *consulSpy
	vault  *vaultMock
	csi    *harness.CSI
	engine *harness.Engine

	// requests has the latest request of a check for each path.
	requests sync.Map
	// duringOutage is all allocations at a time when a node was away.
	duringOutage []*api.AllocationListStub
}

// roomy lets a client hold all of a world's jobs, and keeps its own timers from deciding a proof.
const roomy = `client {
	memory_total_mb  = 1000000
	disk_total_mb    = 1000000
	disk_free_mb     = 1000000
	gc_max_allocs    = 10000
	max_kill_timeout = "1h"
	template {
		wait {
			min = "10ms"
			max = "50ms"
		}
	}
}
`

// A run is one job of a proof.
type run struct {
	*world
	t        *testing.T
	id, dir  string
	port     int
	job      *api.Job
	refusal  error
	answered string // what a step was told
}

var runs atomic.Int64

func (w *world) newRun(t *testing.T) *run {
	r := &run{world: w, t: t, id: fmt.Sprintf("job%04d", runs.Add(1)), port: harness.Port()}
	r.dir = filepath.Join(w.Dir, r.id)
	must.NoError(t, os.Mkdir(r.dir, 0o755))
	// A task may run as any user.
	r.write("out", "")
	must.NoError(t, os.Chmod(filepath.Join(r.dir, "out"), 0o666))
	return r
}

func (r *run) fill(text string) string {
	text = strings.NewReplacer(r.names...).Replace(text)
	return strings.NewReplacer("@ID", r.id, "@DIR", r.dir, "@PORT", fmt.Sprint(r.port)).Replace(text)
}

// unfill also puts an observation on one line.
func (r *run) unfill(text string) string {
	return strings.NewReplacer(r.id, "@ID", fmt.Sprint(r.port), "@PORT").Replace(strings.Join(strings.Fields(text), " "))
}

func (r *run) write(name, text string) {
	must.NoError(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o644))
}

func (r *run) query() *api.QueryOptions {
	if r.job.Namespace == nil {
		return nil
	}
	return &api.QueryOptions{Namespace: *r.job.Namespace}
}

func (r *run) submit() { _, _, r.refusal = r.API().Jobs().Register(r.job, nil) }

func (r *run) stop() { _, _, _ = r.API().Jobs().Deregister(*r.job.ID, false, nil) } // it may have been refused

// allocs lists the job's allocations, the oldest first.
func (r *run) allocs() []*api.AllocationListStub {
	allocs, _, _ := r.API().Jobs().Allocations(*r.job.ID, true, r.query())
	slices.SortFunc(allocs, func(a, b *api.AllocationListStub) int { return cmp.Compare(a.CreateIndex, b.CreateIndex) })
	return allocs
}

func (r *run) describe() string {
	if r.refusal != nil {
		return r.refusal.Error()
	}
	var failures []string
	evals, _, _ := r.API().Jobs().Evaluations(*r.job.ID, r.query())
	for _, eval := range evals {
		for _, m := range eval.FailedTGAllocs {
			failures = append(failures, fmt.Sprint(m.ConstraintFiltered, m.DimensionExhausted))
		}
	}
	return fmt.Sprintf("allocations %q, placement failures %q, events %q", statuses(r), failures, events(r))
}

// eachAlloc joins what say has to say about the allocations, the oldest first.
func eachAlloc(say func(*api.AllocationListStub) string) observer {
	return func(r *run) string {
		var words []string
		for _, alloc := range r.allocs() {
			words = append(words, say(alloc))
		}
		return strings.Join(words, " ")
	}
}

func sorted(see observer) observer {
	return func(r *run) string { return strings.Join(slices.Sorted(strings.FieldsSeq(see(r))), " ") }
}

var (
	statuses = eachAlloc(func(a *api.AllocationListStub) string { return a.ClientStatus })
	nodes    = sorted(eachAlloc(func(a *api.AllocationListStub) string { return a.NodeName }))
	events   = eachAlloc(func(a *api.AllocationListStub) (text string) {
		if main := a.TaskStates["main"]; main != nil {
			for _, event := range main.Events {
				text += event.Type + ": " + event.DisplayMessage + "; "
			}
		}
		return text
	})
)

// placement is the nodes of the job's allocations, and "blocked" if any has found none.
func placement(r *run) string {
	evals, _, _ := r.API().Jobs().Evaluations(*r.job.ID, r.query())
	if slices.ContainsFunc(evals, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusBlocked }) {
		return nodes(r) + " blocked"
	}
	return nodes(r)
}

// printed is the output of the job's raw_exec tasks, over all their starts.
func printed(r *run) string {
	text, _ := os.ReadFile(filepath.Join(r.dir, "out"))
	return string(text)
}

// allocDir is the directory of the job's first allocation.
func (r *run) allocDir() string {
	allocs := r.allocs()
	if len(allocs) == 0 {
		return r.dir
	}
	return filepath.Join(r.Agent(allocs[0].NodeName).DataDir(), "alloc", allocs[0].ID)
}

func allocFile(name string) observer {
	return func(r *run) string {
		text, _ := os.ReadFile(filepath.Join(r.allocDir(), name))
		return string(text)
	}
}

// logged is printed for a task that has a root of its own.
var logged = allocFile("alloc/logs/main.stdout.0")

func both(first, second observer) observer {
	return func(r *run) string { return first(r) + " " + second(r) }
}

func answer(r *run) string { return r.answered }

func (r *run) note(err error) {
	r.answered = "accepted"
	if err != nil {
		r.answered = err.Error()
	}
}

// await is a step that waits for an observation to contain a text.
func await(see observer, text string) step {
	return func(r *run) {
		must.NoError(r.t, r.refusal)
		if !poll(*patience, func() bool { return strings.Contains(see(r), text) }) {
			r.t.Fatalf("waited for %q, and saw %q: %s", text, see(r), r.describe())
		}
	}
}

func steps(all ...step) step {
	return func(r *run) {
		for _, do := range all {
			do(r)
		}
	}
}

var started = await(printed, "started")

// update submits a version that replaces the job's allocations.
func update(r *run) {
	r.job.SetMeta("version", "1")
	r.submit()
	must.NoError(r.t, r.refusal)
}

// Scripts.
const (
	sleeps = "exec sleep 600"
	starts = "echo started; " + sleeps
	fails  = "echo started; exit 1"
	// listens prints the signals that it gets.
	listens = `trap "echo HUP" HUP; trap "echo USR1" USR1; echo started; while :; do sleep 600 & wait; done`
	// inherits tells whether it has got the disk of its predecessor.
	inherits = `cat ../alloc/data/heirloom; echo inherited > ../alloc/data/heirloom; ` + starts
)

// block writes an HCL block with one line for each argument.
func block(header string, lines ...string) string {
	return header + " {\n" + strings.Join(lines, "\n") + "\n}\n"
}
