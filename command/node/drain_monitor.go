package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
)

// drainAlloc is what a drain's monitor reads of an allocation.
type drainAlloc struct {
	lookup.AllocStub
	Job               struct{ Type string }
	DesiredTransition api.DesiredTransition
	DrainWave         int
}

var waveNames = []string{"service and batch jobs", "system jobs", "storage plugins"}

// wave is the allocation's drain wave, counted from 1. Upstream's servers give none, so
// it is then derived from the job's type.
func (a *drainAlloc) wave() int {
	if a.DrainWave == 0 && a.system() {
		return 2
	}
	return min(max(a.DrainWave, 1), len(waveNames))
}

func (a *drainAlloc) system() bool { return a.Job.Type == api.JobTypeSystem }

func (a *drainAlloc) marked() bool { return ptr.Deref(a.DesiredTransition.Migrate) }

func (a *drainAlloc) leaving() bool { return a.marked() || !a.Wanted() }

// waitsFor says what keeps an allocation of the current wave on the node.
func (a *drainAlloc) waitsFor() string {
	switch {
	case !a.Wanted() || a.Unreachable():
		return follow.StoppingText(&a.AllocStub)
	case a.marked():
		return "marked for migration"
	case a.Job.Type == api.JobTypeService:
		return "waiting for more of its group to be healthy (see the migrate block), or for the deadline"
	case a.system():
		return "about to stop"
	default:
		return "may finish until the deadline"
	}
}

// followDrain reports on a node's drain until its last allocation is released.
func followDrain(c *cli.Call, nodeID string, spec api.DrainSpec, opening string) error {
	defer c.CatchInterrupt()()
	m := &drainMonitor{Call: c, nodeID: nodeID, spec: spec, lastStatus: map[string]string{}}
	m.logf("Ctrl-C to stop monitoring: will not cancel the node drain")
	m.logf("Node %q %s", nodeID, opening)

	node, err := m.awaitEnd()
	if err == nil && ptr.Deref(node.LastDrain).Status == api.DrainStatusCanceled {
		return cli.Failf("The drain of node %q was cancelled.", nodeID)
	}
	if err == nil {
		// Upstream's servers call a drain complete while tasks are still stopping.
		err = m.watchAllocs(c.Ctx, func(left []*drainAlloc) bool {
			return !slices.ContainsFunc(left, (*drainAlloc).leaving)
		})
	}
	switch {
	case err != nil && c.Ctx.Err() != nil:
		return cli.Failf("Stopped monitoring. The drain of node %q stays in force.", nodeID)
	case err != nil:
		return cli.Failf("Error monitoring the drain of node %q: %w", nodeID, err)
	}
	m.logf("Drain complete for node %s", nodeID)
	if node.Status != api.NodeStatusReady {
		c.Warnf("Node %q is %s, so its tasks may still run.", nodeID, node.Status)
	} else {
		m.logf("All allocations on node %q have stopped%s", nodeID, format.InParens(m.systemJobsNote()))
	}
	return nil
}

type drainMonitor struct {
	*cli.Call
	nodeID string

	mu         sync.Mutex
	spec       api.DrainSpec
	wave       string
	lastStatus map[string]string // the last text printed for each remaining allocation
}

func (m *drainMonitor) logf(message string, args ...any) {
	m.Println(format.Now() + ": " + fmt.Sprintf(message, args...))
}

func (m *drainMonitor) systemJobsNote() string {
	if m.spec.IgnoreSystemJobs {
		return "except those of system jobs"
	}
	return ""
}

// awaitEnd returns the node once it has no drain.
func (m *drainMonitor) awaitEnd() (node *api.Node, err error) {
	ctx, cancel := context.WithCancelCause(m.Ctx)
	var reporter sync.WaitGroup
	defer reporter.Wait()
	defer cancel(nil)
	reporter.Go(func() { cancel(m.watchAllocs(ctx, func([]*drainAlloc) bool { return false })) })

	err = follow.Watch(ctx, m.Call, "", "/v1/node/"+m.nodeID, func(n api.Node) bool {
		if n.DrainStrategy != nil && n.StatusDescription != "" && (node == nil || node.StatusDescription == "") {
			m.logf("Node %q: %s", m.nodeID, format.Text(n.StatusDescription))
		}
		node = &n
		if n.DrainStrategy != nil {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.spec = n.DrainStrategy.DrainSpec
		}
		return n.DrainStrategy == nil
	})
	return node, err
}

// watchAllocs reports each change, until done accepts the allocations that are left.
func (m *drainMonitor) watchAllocs(ctx context.Context, done func(left []*drainAlloc) bool) error {
	return follow.Watch(ctx, m.Call, api.AllNamespacesNamespace, "/v1/node/"+m.nodeID+"/allocations", func(allocs []*drainAlloc) bool {
		return done(m.report(allocs))
	})
}

func (m *drainMonitor) report(allocs []*drainAlloc) (left []*drainAlloc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	slices.SortFunc(allocs, func(a, b *drainAlloc) int { return strings.Compare(a.Name+a.ID, b.Name+b.ID) })
	for _, a := range allocs {
		switch {
		case !a.IsReleased() && (!a.system() || !m.spec.IgnoreSystemJobs):
			left = append(left, a)
		case a.IsReleased() && m.lastStatus[a.ID] != "":
			m.logAlloc(a, "ended as "+a.ClientStatus)
			delete(m.lastStatus, a.ID)
		}
	}

	current := len(waveNames)
	for _, a := range left {
		current = min(current, a.wave())
	}
	name := fmt.Sprintf("Wave %d, %s", current, waveNames[current-1])
	wave := slices.DeleteFunc(slices.Clone(left), func(a *drainAlloc) bool { return a.wave() != current })
	if len(wave) > 0 && name != m.wave {
		m.wave = name
		m.logf("%s: %s to go", name, format.Count(len(wave), "allocation"))
	}
	for _, a := range wave {
		if text := a.waitsFor(); text != m.lastStatus[a.ID] {
			m.lastStatus[a.ID] = text
			m.logAlloc(a, text)
		}
	}
	return left
}

func (m *drainMonitor) logAlloc(a *drainAlloc, text string) {
	m.logf("Alloc %q (%s): %s", a.ID, format.Text(a.Name), text)
}
