package csi

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
	"github.com/drover/drover/rpc"
)

// stopWindow is how far apart the stops of several jobs may arrive and still count as
// simultaneous. They are separate requests, in no particular order.
const stopWindow = 2 * time.Second

// withdraw is the first step of a plugin's stop.
func (p *plugin) withdraw(ctx context.Context) {
	m, attempt := p.manager, p.alloc.Look().Tasks[p.task].Attempt
	var answered bool
	m.change(func() { p.stopping, answered = attempt, p.answered == attempt })
	// A plugin that has never answered has no consumers.
	if answered {
		p.awaitConsumers(ctx)
	}
	if ctx.Err() == nil {
		m.changePlugins(func() { p.withdrawn = attempt })
	}
}

// awaitConsumers keeps a plugin running until the consumers that are also stopping have released their
// volumes. Consumers that keep running do not count, or no plugin could ever be upgraded.
func (p *plugin) awaitConsumers(ctx context.Context) {
	h := &consumerWait{plugin: p, since: time.Now(), waiter: waiter{show: p.showWait}}
	isNode, isController := p.config.Type != api.CSIPluginTypeController, p.config.Type != api.CSIPluginTypeNode
	// No other stops accompany a restart. A drain has already ordered the stops,
	// except those of consumers that it counted as lost.
	if view := p.alloc.Look(); view.Ending {
		if consumers, _ := p.consumers(); isController && !view.Alloc.Transition.Migrate || len(consumers) > 0 {
			h.waitFor("the stops of any allocations that use CSI plugin %q", p.config.ID)
			retry.Sleep(ctx, stopWindow)
		}
	}
	unmounted := func() bool { return !isNode || h.awaitUnmounts(ctx) }
	// More consumers may begin to stop during the wait for detaches.
	inTime := unmounted() && (!isController || h.awaitDetaches(ctx) && unmounted())
	if !inTime && ctx.Err() == nil {
		message := fmt.Sprintf("Stopping CSI plugin %q after waiting %s for %s; the claim is kept", p.config.ID, time.Since(h.since).Round(time.Second), h.reason)
		p.alloc.Note(p.task, eventVolume, message)
		p.manager.emitNodeEvent(ctx, message)
	}
}

// showWait gives the reason also for the tasks that stay for as long as the plugin.
func (p *plugin) showWait(reason string) {
	view := p.alloc.Look()
	for name, task := range view.Tasks {
		if name == p.task || view.Ending && task.Stopping {
			p.alloc.WaitFor(name, reason)
		}
	}
}

// consumerWait is one wait of a stopping plugin for its consumers.
type consumerWait struct {
	*plugin
	waiter
	since time.Time
	// longestStop is the longest stop sequence among the consumers that were awaited.
	longestStop time.Duration
}

func (h *consumerWait) left() time.Duration {
	return time.Until(h.since.Add(stopWindow + h.longestStop + h.manager.config.UnmountGrace))
}

// consumers lists the other allocations on this node that use the plugin.
func (p *plugin) consumers() (list []*consumer, changed <-chan struct{}) {
	m := p.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, c := range m.consumers {
		if id != p.allocID && c.plugins[p.config.ID] {
			list = append(list, c)
		}
	}
	return list, m.changed.Changed()
}

func (h *consumerWait) awaitUnmounts(ctx context.Context) (inTime bool) {
	for {
		consumers, changed := h.consumers()
		awaited := ""
		for _, c := range consumers {
			if view := c.alloc.Look(); view.Ending || !view.Alloc.Wanted() {
				awaited, h.longestStop = max(awaited, c.id), max(h.longestStop, h.manager.stopTime(view.Alloc))
			}
		}
		if awaited == "" {
			return true
		}
		h.waitFor("allocation %s to release its volumes", model.ShortID(awaited))
		if left := h.left(); left <= 0 || !retry.SleepOr(ctx, left, changed) {
			return false
		}
	}
}

// awaitDetaches asks the leader, since a controller's consumers may be on any node. While the leader
// does not answer it keeps waiting, because stopping the plugin cannot be undone.
func (h *consumerWait) awaitDetaches(ctx context.Context) (inTime bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	bound := time.AfterFunc(h.left(), cancel)
	defer bound.Stop()
	err := askLeader(ctx, &h.waiter, "say whether a volume is still to be detached", func(ctx context.Context, shown rpc.CSIWait) (rpc.CSIWait, error) {
		answer, err := rpc.AwaitDetaches.Call(ctx, h.manager.node.Servers, &rpc.CSIDrainRequest{PluginID: h.config.ID, AllocID: h.allocID, CSIWait: shown})
		if err != nil {
			return rpc.CSIWait{}, err
		}
		h.longestStop = max(h.longestStop, answer.Patience)
		bound.Reset(h.left())
		return answer.CSIWait, nil
	})
	return err == nil || ctx.Err() == nil
}

// stopTime is the longest that an allocation's tasks take to stop. A leader goes
// first, then the other main tasks, then the sidecars.
func (m *Manager) stopTime(alloc *model.Allocation) time.Duration {
	group := alloc.TaskGroup()
	var delay, leader, main, sidecars time.Duration
	if group.ShutdownDelay != nil {
		delay = *group.ShutdownDelay
	}
	for _, task := range group.Tasks {
		switch own := task.ShutdownDelay + min(*task.KillTimeout, m.config.MaxKillTimeout); {
		case task.Leader:
			leader = own
		case task.Lifecycle != nil && task.Lifecycle.Sidecar:
			sidecars = max(sidecars, own)
		default:
			main = max(main, own)
		}
	}
	return delay + leader + main + sidecars
}
