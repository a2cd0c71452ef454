package csi

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/drover/drover/client/lifecycle"
	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

const (
	// probeEvery is for a healthy plugin. One that is not is asked more often.
	probeEvery    = 30 * time.Second
	quickestProbe = 5 * time.Millisecond
	slowestProbe  = time.Second

	eventHealthy   = "Plugin became healthy"
	eventUnhealthy = "Plugin became unhealthy"
)

// follow watches each attempt of the task for as long as it runs.
func (p *plugin) follow(ctx context.Context) {
	for ctx.Err() == nil {
		attempt := p.awaitAttempt(ctx, func(running int) bool { return running != 0 })
		if attempt == 0 {
			return
		}
		life, end := context.WithCancel(ctx)
		var watch sync.WaitGroup
		watch.Go(p.guard(func() { p.watch(life, attempt) }))
		p.awaitAttempt(ctx, func(running int) bool { return running != attempt })
		end()
		watch.Wait()
	}
}

// awaitAttempt waits until the attempt that runs, or 0 for none, is the wanted one.
func (p *plugin) awaitAttempt(ctx context.Context, wanted func(running int) bool) int {
	for {
		view, running := p.alloc.Look(), 0
		if task := view.Tasks[p.task]; task.Phase == lifecycle.Running {
			running = task.Attempt
		}
		if wanted(running) {
			return running
		}
		select {
		case <-ctx.Done():
			return 0
		case <-view.Changed:
		}
	}
}

func (p *plugin) watch(ctx context.Context, attempt int) {
	m := p.manager
	conn, err := m.connect(p.socket())
	if err != nil {
		p.alloc.Fail(p.task, "cannot connect to the CSI plugin: "+err.Error())
		return
	}
	defer conn.Close()
	facts := model.CSIPluginTask{
		PluginID: p.config.ID, AllocID: p.allocID, Task: p.task, Type: p.config.Type,
		HealthDescription: "the plugin has not answered yet", UpdateTime: time.Now().UTC(),
	}
	var answered bool
	m.changePlugins(func() {
		p.conn, p.attempt, p.facts, answered = conn, attempt, facts, p.answered == attempt
		m.plugins = append(m.plugins, p)
	})
	defer m.changePlugins(func() {
		p.conn, m.plugins = nil, slices.DeleteFunc(m.plugins, func(other *plugin) bool { return other == p })
	})

	if !answered {
		if facts, err = p.awaitFirstAnswer(ctx, conn, facts); err != nil {
			return
		}
		p.noteAnswer(attempt)
		facts = p.setHealth(facts, nil)
		p.alloc.Note(p.task, eventHealthy, "plugin: "+p.config.ID)
	}
	p.keepProbing(ctx, conn, facts)
}

// awaitFirstAnswer leaves a plugin that takes longer than its health_timeout to the restart policy.
func (p *plugin) awaitFirstAnswer(ctx context.Context, conn *grpc.ClientConn, facts model.CSIPluginTask) (model.CSIPluginTask, error) {
	bounded, cancel := context.WithTimeout(ctx, p.config.HealthTimeout)
	defer cancel()
	var failure error
	for since := time.Now(); ; {
		probed, err := probe(bounded, conn, facts)
		if err == nil {
			return probed, nil
		} else if failure == nil || bounded.Err() == nil {
			failure = err
		}
		if !retry.Sleep(bounded, probeDelay(since)) {
			break
		}
	}
	if ctx.Err() == nil {
		// It fails only if the task is stopping anyway.
		_ = p.alloc.Restart(p.task, fmt.Sprintf("CSI plugin %q was not healthy within its health_timeout of %s: %v", p.config.ID, p.config.HealthTimeout, failure), true)
	}
	return facts, failure
}

func (p *plugin) noteAnswer(attempt int) {
	p.manager.change(func() { p.answered = attempt })
	if err := p.alloc.Save(answeredKey(p.task), attempt); err != nil {
		p.manager.node.Logger.Warn("cannot record that a CSI plugin has answered", "alloc_id", p.allocID, "error", err)
	}
}

// keepProbing tracks the plugin's health. It never restarts the plugin, which may be serving mounts.
func (p *plugin) keepProbing(ctx context.Context, conn *grpc.ClientConn, facts model.CSIPluginTask) {
	var failingSince time.Time
	for ctx.Err() == nil {
		if facts.Healthy {
			bounded, cancel := context.WithTimeout(ctx, probeEvery)
			conn.WaitForStateChange(bounded, connectivity.Ready)
			cancel()
		}
		probed, err := probe(ctx, conn, facts)
		switch failing := !failingSince.IsZero(); {
		case ctx.Err() != nil:
		case err != nil && failing:
			retry.Sleep(ctx, probeDelay(failingSince))
		case err != nil:
			failingSince, facts = time.Now(), p.setHealth(facts, err)
			if p.alloc.Look().Tasks[p.task].Up() {
				p.alloc.Note(p.task, eventUnhealthy, fmt.Sprintf("plugin: %s: %v", p.config.ID, err))
			}
		case !facts.Healthy:
			failingSince, facts = time.Time{}, p.setHealth(probed, nil)
			if failing {
				p.alloc.Note(p.task, eventHealthy, "plugin: "+p.config.ID)
			}
		}
	}
}

// probeDelay is a tenth of the time that the plugin has taken so far, within bounds.
func probeDelay(since time.Time) time.Duration {
	return min(max(time.Since(since)/10, quickestProbe), slowestProbe)
}

func (p *plugin) setHealth(facts model.CSIPluginTask, failure error) model.CSIPluginTask {
	facts.Healthy, facts.HealthDescription, facts.UpdateTime = failure == nil, "healthy", time.Now().UTC()
	if failure != nil {
		facts.HealthDescription = failure.Error()
	}
	p.manager.changePlugins(func() { p.facts = facts })
	return facts
}
