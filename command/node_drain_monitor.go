package command

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

// drainAlloc is what a drain's monitor reads of an allocation.
type drainAlloc struct {
	allocStub
	Job               struct{ Type string }
	DesiredTransition api.DesiredTransition
	DrainWave         int
}

var waveNames = []string{"service and batch jobs", "system jobs", "storage plugins"}

// wave counts from 1. Upstream's servers name none.
func (a *drainAlloc) wave() int {
	if a.DrainWave == 0 && a.system() {
		return 2
	}
	return min(max(a.DrainWave, 1), len(waveNames))
}

func (a *drainAlloc) system() bool  { return a.Job.Type == api.JobTypeSystem }
func (a *drainAlloc) marked() bool  { return deref(a.DesiredTransition.Migrate) }
func (a *drainAlloc) leaving() bool { return a.marked() || !a.wanted() }

// waitsFor says what keeps an allocation of the current wave on the node.
func (a *drainAlloc) waitsFor() string {
	switch {
	case !a.wanted() || a.outOfReach():
		return stoppingText(&a.allocStub)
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
func (c *call) followDrain(nodeID string, spec api.DrainSpec, opening string) error {
	defer c.catchInterrupt()()
	m := &drainMonitor{call: c, nodeID: nodeID, spec: spec, said: map[string]string{}}
	m.say("Ctrl-C to stop monitoring: will not cancel the node drain")
	m.say("Node %q %s", nodeID, opening)

	node, err := m.awaitEnd()
	if err == nil && deref(node.LastDrain).Status == api.DrainStatusCanceled {
		return failf("The drain of node %q was cancelled.", nodeID)
	}
	if err == nil {
		// Upstream's servers call a drain complete while tasks are still stopping.
		err = m.watchAllocs(c.ctx, func(left []*drainAlloc) bool {
			return !slices.ContainsFunc(left, (*drainAlloc).leaving)
		})
	}
	switch {
	case err != nil && c.ctx.Err() != nil:
		return failf("Stopped monitoring. The drain of node %q stays in force.", nodeID)
	case err != nil:
		return failf("Error monitoring the drain of node %q: %w", nodeID, err)
	}
	m.say("Drain complete for node %s", nodeID)
	if node.Status != api.NodeStatusReady {
		c.warnf("Node %q is %s, so its tasks may still run.", nodeID, node.Status)
	} else {
		m.say("All allocations on node %q have stopped%s", nodeID, inBrackets(m.exception()))
	}
	return nil
}

type drainMonitor struct {
	*call
	nodeID string

	mu   sync.Mutex
	spec api.DrainSpec
	wave string
	said map[string]string // the last word on each allocation that is left
}

func (m *drainMonitor) say(format string, args ...any) {
	m.println(now() + ": " + fmt.Sprintf(format, args...))
}

func (m *drainMonitor) exception() string {
	if m.spec.IgnoreSystemJobs {
		return "except those of system jobs"
	}
	return ""
}

// awaitEnd returns the node once it has no drain.
func (m *drainMonitor) awaitEnd() (node *api.Node, err error) {
	ctx, cancel := context.WithCancelCause(m.ctx)
	var reporter sync.WaitGroup
	defer reporter.Wait()
	defer cancel(nil)
	reporter.Go(func() { cancel(m.watchAllocs(ctx, func([]*drainAlloc) bool { return false })) })

	err = watch(ctx, m.call, "", "/v1/node/"+m.nodeID, func(n api.Node) bool {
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
	return watch(ctx, m.call, api.AllNamespacesNamespace, "/v1/node/"+m.nodeID+"/allocations", func(allocs []*drainAlloc) bool {
		return done(m.report(allocs))
	})
}

func (m *drainMonitor) report(allocs []*drainAlloc) (left []*drainAlloc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	slices.SortFunc(allocs, func(a, b *drainAlloc) int { return strings.Compare(a.Name+a.ID, b.Name+b.ID) })
	for _, a := range allocs {
		switch {
		case !a.released() && (!a.system() || !m.spec.IgnoreSystemJobs):
			left = append(left, a)
		case a.released() && m.said[a.ID] != "":
			m.sayOf(a, "ended as "+a.ClientStatus)
			delete(m.said, a.ID)
		}
	}

	turn := len(waveNames)
	for _, a := range left {
		turn = min(turn, a.wave())
	}
	name := fmt.Sprintf("Wave %d, %s", turn, waveNames[turn-1])
	wave := slices.DeleteFunc(slices.Clone(left), func(a *drainAlloc) bool { return a.wave() != turn })
	if len(wave) > 0 && name != m.wave {
		m.wave = name
		m.say("%s: %s to go", name, format.Count(len(wave), "allocation"))
	}
	for _, a := range wave {
		if text := a.waitsFor(); text != m.said[a.ID] {
			m.said[a.ID] = text
			m.sayOf(a, text)
		}
	}
	return left
}

func (m *drainMonitor) sayOf(a *drainAlloc, text string) {
	m.say("Alloc %q (%s): %s", a.ID, format.Text(a.Name), text)
}
